//! The cause on the evidence line, the explanation, and the way from there to a fix.

use lagtop_common::model::TopicPartition;
use lagtop_watch::reset::Action;

use super::*;
use crate::state::{Dialog, Question};

/// On `billing`, which is stuck on orders/3, two records before a tombstone.
async fn explained() -> Desk {
    let mut desk = Desk::incidents();
    let commit = desk.state.group().unwrap().partitions[3].committed.unwrap();
    desk.cluster.state().tombstones = vec![commit + 2];
    desk.send(Event::Tick(0));
    desk.answer().await;
    desk
}

#[tokio::test]
async fn the_first_cause_joins_the_evidence_and_one_key_tells_the_rest() {
    let mut desk = explained().await;
    for (width, height) in [(80, 24), (120, 36)] {
        desk.resize(width, height);
        desk.shows("Likely cause: billing-2 on 10.0.4.2 cannot get");
        desk.press("e")
            .shows("x  lagtop skip --group billing --topic orders:3");
        desk.shows("v view  x skip");
        desk.press("esc");
    }
    assert_eq!(desk.press("e y").effects, [Effect::CopyExplanation]);
    for size in [(40, 10), (41, 13), (300, 80)] {
        desk.resize(size.0, size.1);
        desk.press("G").shows("skip");
    }
}

#[tokio::test]
async fn the_cause_gets_the_rows_that_the_partitions_leave_empty() {
    let mut desk = explained().await;
    let billing = desk.state.group().unwrap();
    let summary = &desk.state.answer_for(billing).unwrap().diagnosis.causes[0].summary;
    let last_word = summary.rsplit(' ').next().unwrap().to_owned();
    desk.resize(60, 60);
    desk.shows(&last_word);
}

#[tokio::test]
async fn the_fix_is_one_more_key_and_only_a_preview() {
    let mut desk = explained().await;
    let offset = desk.state.group().unwrap().partitions[3].committed.unwrap();
    let [Effect::Plan(Question::Request(request))] = desk.press("e x").effects.make_contiguous()
    else {
        panic!("no plan was asked for");
    };
    assert_eq!(
        request.action,
        Action::SkipPast(TopicPartition::new("orders", 3), offset + 2)
    );
    assert_eq!(
        request.dead_letters.file,
        Some("orders-skipped.jsonl".into())
    );
    let mut desk = explained().await;
    let screen = desk.work("e x").await.screen();
    let shown = format!("Record {}:", lagtop_common::model::human::exact(offset + 2));
    for words in [
        &shown,
        "also skips 2 records before",
        "First copies them to",
    ] {
        assert!(screen.contains(words), "{words}: {screen}");
    }

    let mut desk = explained().await;
    desk.state.source.guards.as_mut().unwrap().read_only = Some("--read-only".into());
    assert!(!desk.press("e").screen().contains("x skip"));
    assert!(desk.press("x").effects.is_empty());
    assert!(!matches!(desk.state.dialog, Some(Dialog::Change(_))));
}

#[tokio::test]
async fn no_key_skips_a_sound_record() {
    let mut desk = Desk::incidents();
    desk.send(Event::Tick(0));
    desk.answer().await;
    desk.press("e").shows("nothing singles out a record");
    assert!(!desk.screen().contains("skip") && desk.press("x").effects.is_empty());
}

#[tokio::test]
async fn only_a_troubled_group_that_the_selection_rests_on_is_asked_about() {
    let asked = |desk: &mut Desk| {
        desk.send(Event::Tick(0));
        let effects = desk.effects.drain(..);
        effects
            .filter(|it| matches!(it, Effect::Explain(_)))
            .count()
    };
    let mut desk = explained().await;
    assert_eq!(asked(&mut desk), 0, "the answer is fresh");
    assert_eq!(asked(desk.press("j j")), 1);
    assert_eq!(asked(&mut desk), 0, "it is under way");
    assert_eq!(asked(desk.press("G")), 0, "it is healthy");
    desk.work("e")
        .await
        .shows("It shows no trouble to explain.");
}
