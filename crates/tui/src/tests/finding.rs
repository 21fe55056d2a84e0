//! Finding a record, and setting it aside. The record at offset N holds `value N`.

use jiff::tz::{TimeZone, offset};
use lagtop_client::records::{Decoder, SchemaFiles};
use lagtop_common::model::Timestamp;
use lagtop_watch::{reset::Guards, testing::cluster::bounds};

use super::Desk;

/// In the viewer, at offset 40 of a log that ends at `end`.
async fn viewing(end: i64) -> Desk {
    let mut desk = Desk::new(Guards::default());
    desk.cluster.state().orders().partitions[0] = bounds(10, end);
    desk.poll();
    desk.work("enter g v").await;
    desk.shows("Offset 40 ");
    desk
}

fn typed(text: &str) -> String {
    let key = |it| {
        if it == ' ' {
            "space ".to_owned()
        } else {
            format!("{it} ")
        }
    };
    text.chars().map(key).collect()
}

#[tokio::test]
async fn a_search_goes_from_match_to_match_in_both_directions() {
    let mut desk = viewing(4_000).await;
    desk.work(&format!("/ {} enter", typed("UE 39")))
        .await
        .shows("Offset 390 ");
    desk.work("n").await.shows("Offset 391 ");
    desk.work("G N").await.shows("Offset 3,998 ");
    desk.work(&format!("/ tab {} enter", typed("390")))
        .await
        .shows("Offset 390 ");
    desk.work("N").await.shows("Offset 39 ");
    desk.work("N")
        .await
        .shows("No \"UE 39\" from here to the log's start; n searches forwards");
}

#[tokio::test]
async fn a_search_shows_its_progress_stops_and_reaches_only_so_far() {
    let mut desk = viewing(150_000).await;
    desk.press(&format!("/ {} enter", typed("100100")));
    desk.shows("searched 0 of 100,000; esc stops");
    desk.work("esc").await.shows("Search stopped");
    desk.shows("Offset 40 ");
    desk.work("n")
        .await
        .shows("from here to 100,039; n searches on");
    desk.work("n").await.shows("Offset 100,100 ");
}

#[tokio::test]
async fn the_viewer_goes_to_a_time_or_says_why_it_cannot() {
    let mut desk = viewing(4_000).await;
    desk.state.now = Timestamp(2 * 86_400_000);
    desk.state.zone = TimeZone::fixed(offset(1));
    let go_to = |place| format!("/ tab {} enter", typed(place));
    desk.work(&go_to("1970-01-01 01:50"))
        .await
        .shows("Offset 3,000 ");
    desk.work(&go_to("1970-01-02 00:00"))
        .await
        .shows("No record is that recent");
    desk.work(&go_to("5"))
        .await
        .shows("the log runs from 10 to 4,000");
}

#[tokio::test]
async fn the_skip_dialog_keeps_a_copy() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("bad.jsonl");
    let mut desk = viewing(100).await;
    desk.work("x d enter")
        .await
        .shows("there is no topic orders.dlq; create it with");
    desk.work(&format!(
        "ctrl+u enter s {} enter",
        typed(file.to_str().unwrap())
    ))
    .await;
    desk.shows("First copies them to");
    assert!(!file.exists());
    desk.work("(y)").await.shows("1 record set aside in");
    assert!(
        std::fs::read_to_string(file)
            .unwrap()
            .contains(r#""value":"value 40""#)
    );
}

#[tokio::test]
async fn a_record_that_does_not_decode_keeps_its_bytes_and_says_where() {
    let schema = tempfile::NamedTempFile::with_suffix(".avsc").unwrap();
    // As an index, the 4 of "value 40" is 26, and the 1 of "value 100" is negative.
    let symbols = Vec::from_iter((0..27).map(|index| format!("S{index}")));
    let text = serde_json::json!({"type": "record", "name": "Note", "fields": [
        {"name": "text", "type": {"type": "fixed", "name": "T", "size": 6}},
        {"name": "kind", "type": {"type": "enum", "name": "K", "symbols": symbols}},
        {"name": "last", "type": "int"},
    ]});
    std::fs::write(&schema, text.to_string()).unwrap();
    let files = SchemaFiles {
        key: None,
        value: Some(schema.path().to_owned()),
    };
    let mut desk = viewing(200).await;
    let decoder = Decoder::new(None, [("orders".to_owned(), files)].into());
    desk.changer = desk.changer.clone().decoding_with(decoder);
    desk.press("v v");
    let super::Effect::ReadPage(request) = desk.effects.pop_back().unwrap() else {
        panic!("no page was asked for");
    };
    let page = super::queries::page(&desk.cluster, desk.changer.decoder(), &request).await;
    desk.send(super::Event::Page(request, page));
    desk.shows("its schema has not come yet");
    desk.answer().await;
    desk.shows(r#""text": "dmFsdWUg""#);

    desk.work(&format!("/ tab {} enter", typed("100"))).await;
    desk.shows("the value (Avro Note) does not decode at kind, byte 6: it picks symbol -25");
    desk.shows("0000  76 61 6c 75 65 20 31 30 30");
    let buffer = desk.buffer();
    let marked = buffer
        .content
        .iter()
        .filter(|it| it.modifier.contains(ratatui::style::Modifier::REVERSED));
    assert_eq!(String::from_iter(marked.map(|it| it.symbol())), "31");
}
