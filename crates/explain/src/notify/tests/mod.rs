mod formats;
mod model;
mod scenes;
mod world;

use std::{path::PathBuf, sync::Arc, time::Duration};

use lagtop_common::{
    disk::Disk,
    model::{GroupSnapshot, Snapshot, Timestamp, Unknown},
    testing::disk::SimulatedDisk,
};
use lagtop_watch::{
    lag::{Began, GroupView, Verdict, View},
    monitor::{End, Ending, Incident},
};

use super::{
    mailbox::{MAX_QUEUED, Mailbox, Next},
    message::{Event, Notice},
    *,
};

const LULL: Option<Duration> = Some(Duration::from_secs(4));

fn at(second: i64) -> Timestamp {
    Timestamp(1_500_000_000_000 + second * 1_000)
}

fn incident(group: impl ToString, second: i64) -> Incident {
    let group = group.to_string();
    Incident {
        id: format!("{group}/{second}"),
        group: Some(group.as_str().into()),
        verdict: Verdict::Stalled,
        began: Began::exactly(at(second)),
        peak_lag: Some(2_499),
        peak_precision: lagtop_watch::lag::Bound::Exact,
        evidence: "orders/3 has not moved".into(),
        ..Incident::default()
    }
}

/// Delivers all that is due, and gives each message's event and number of incidents.
fn deliver(mailbox: &mut Mailbox, second: i64) -> Vec<(Event, usize)> {
    let mut sent = Vec::new();
    while let Next::Send(notices) = mailbox.next(at(second), LULL) {
        sent.push((notices[0].event, notices.len()));
        mailbox.settle(&notices, None, at(0), 0.0);
    }
    sent
}

/// The second and the size of each message, when so many incidents open in successive polls.
fn messages(polls: &[usize]) -> Vec<(i64, usize)> {
    let (mut mailbox, mut sent) = (Mailbox::default(), Vec::new());
    for (second, count) in (0..).step_by(2).zip(polls.iter().chain(&[0; 3])) {
        (0..*count).for_each(|it| mailbox.tell(incident(format!("{second}-{it}"), 0), at(second)));
        sent.extend(
            deliver(&mut mailbox, second)
                .into_iter()
                .map(|(_, size)| (second, size)),
        );
    }
    sent
}

#[test]
fn a_few_go_at_once_and_a_storm_goes_as_one() {
    assert_eq!(messages(&[1, 0, 2]), [(0, 1), (4, 1), (4, 1)]);
    assert_eq!(messages(&[30, 15, 1]), [(8, 46)]);
    let trickle = messages(&[1; 22]);
    assert_eq!(trickle, [(0, 1), (2, 1), (4, 1), (6, 1), (38, 16), (46, 2)]);
}

#[test]
fn a_backlog_is_gathered_with_each_groups_notices_in_order() {
    let mut mailbox = Mailbox::default();
    for (second, group) in (0..).step_by(60).zip([0, 1, 2, 3, 4, 0]) {
        mailbox.tell(incident(group, second), at(second));
        mailbox.resolve(&incident(group, second), at(second + 30));
    }
    mailbox.resolve(&incident("never told", 0), at(400));
    let (opened, resolved) = (Event::Opened, Event::Resolved);
    assert_eq!(
        deliver(&mut mailbox, 400),
        [(opened, 5), (resolved, 5), (opened, 1), (resolved, 1)]
    );
}

#[test]
fn a_full_queue_gives_up_what_is_over_first() {
    let mut mailbox = Mailbox::default();
    (0..MAX_QUEUED).for_each(|it| mailbox.tell(incident(it, 0), at(0)));
    mailbox.resolve(&incident(7, 0), at(1));
    assert_eq!(
        (mailbox.queued(), mailbox.tally.dropped),
        (MAX_QUEUED - 1, 2)
    );
    (0..9).for_each(|it| mailbox.tell(incident(it, 2), at(2)));
    assert_eq!((mailbox.queued(), mailbox.tally.dropped), (MAX_QUEUED, 10));
}

#[test]
fn retry_after_may_be_seconds_or_a_date() {
    let wait = |text: &str| {
        let header = (hyper::header::RETRY_AFTER, text.parse().unwrap());
        reply::retry_after(&[header].into_iter().collect()).map(|it| it.as_secs().div_ceil(60))
    };
    let date = httpdate::fmt_http_date(std::time::SystemTime::now() + Duration::from_secs(590));
    assert_eq!(
        ["120", &date, "soon", "-1"].map(wait),
        [Some(2), Some(10), None, None]
    );
}

#[test]
fn the_text_says_who_since_when_why_and_what_next() {
    let sender = Sender {
        cluster: "prod".into(),
        flags: [("--cluster", "prod".to_owned())].into(),
    };
    let mut notice = Notice::opening(incident("billing", 0), at(60));
    let head = "On prod, billing has been stalled since 2017-07-14 02:40:00 UTC; lag 2,499\norders/3 has not moved\n";
    let unexplained = "Next: no cause was found; see what was ruled out\n`lagtop why --group billing --cluster prod`";
    assert_eq!(
        words::chat(&sender, &[&notice]),
        format!("{head}{unexplained}")
    );

    notice.incident.causes = vec![serde_json::json!({
        "certainty": "likely", "summary": "a record at <@U1>", "advice": "skip it",
        "next": ["lagtop skip", "lagtop skip --group '`@all'"],
    })];
    let cause = "Likely cause: a record at &lt;@\u{200b}U1&gt;";
    assert_eq!(
        words::chat(&sender, &[&notice]),
        format!("{head}{cause}\nNext: skip it\n`lagtop skip`")
    );

    let (end, how) = (at(600), Ending::Recovered);
    (notice.event, notice.incident.end) = (Event::Resolved, Some(End { at: end, how }));
    let head = "Resolved on prod: billing was stalled for 10m, until 2017-07-14 02:50:00 UTC; peak lag 2,499";
    assert_eq!(words::chat(&sender, &[&notice]), format!("{head}\n{cause}"));
}

#[tokio::test]
async fn an_old_or_large_outbox_opens_a_damaged_one_is_replaced_and_a_newer_one_is_not() {
    let (disk, folder) = (Arc::new(SimulatedDisk::new()), PathBuf::from("/"));
    let path = folder.join("prod%20all.json");
    let receivers = [Receiver::standard_output(Lines::Text)];
    let heir = Heir {
        cluster: "prod",
        flags: &Default::default(),
        scope: &Default::default(),
        receivers: &receivers,
    };
    let after = async |contents: &str| {
        disk.replace(&path, contents.as_bytes()).unwrap();
        let outbox = Outbox::open(disk.clone(), &folder, &heir).unwrap();
        let queued = outbox.change(|state| state.mailbox(&receivers[0]).queued());
        outbox.save().await;
        (
            queued,
            disk.read(&path).unwrap().starts_with(b"{\"version\":2,"),
        )
    };
    assert_eq!(
        after(include_str!("../../../../../tests/fixtures/outbox-v1.json")).await,
        (1, true)
    );
    assert_eq!(after("{\"vers").await, (0, true));
    assert_eq!(after("{\"version\":3}").await, (0, false));

    disk.remove(&path).unwrap();
    let open = || Outbox::open(disk.clone(), &folder, &heir).unwrap();
    let outbox = open();
    outbox.change(|state| {
        state
            .open
            .extend((0..6_000).map(|it| incident(it, 0).into()))
    });
    outbox.save().await;
    let plain = serde_json::to_vec(&*outbox.look()).unwrap().len();
    drop(outbox);
    assert!(disk.read(&path).unwrap().len() < plain / 10);
    assert_eq!(open().look().open.len(), 6_000);
}

#[test]
fn a_worse_verdict_is_told_once_and_replaces_the_alert() {
    let with = |verdict| Incident {
        verdict,
        ..incident("billing", 0)
    };
    let (mut mailbox, mut alerts) = (Mailbox::default(), Vec::new());
    mailbox.tell(with(Verdict::NoConsumers), at(0));
    for verdict in [
        Verdict::Late,
        Verdict::Stalled,
        Verdict::Growing,
        Verdict::Stalled,
        Verdict::LosingData,
    ] {
        if mailbox.has_news_of(&with(verdict), true, true) {
            mailbox.tell(with(verdict), at(60));
        }
    }
    while let Next::Send(notices) = mailbox.next(at(60), None) {
        let body = alertmanager::body(&Sender::default(), &notices);
        for it in serde_json::from_slice::<Vec<serde_json::Value>>(&body).unwrap() {
            let (labels, is_over) = (&it["labels"], it["endsAt"] == at(60).to_string());
            alerts.push(serde_json::json!([
                notices[0].event,
                labels["verdict"],
                labels["severity"],
                is_over
            ]));
        }
        mailbox.settle(&notices, None, at(0), 0.0);
    }
    let expected = serde_json::json!([
        ["opened", "no_consumers", "warning", false],
        ["worsened", "no_consumers", "warning", true],
        ["worsened", "stalled", "critical", false],
        ["worsened", "stalled", "critical", true],
        ["worsened", "losing_data", "critical", false],
    ]);
    assert_eq!(serde_json::json!(alerts), expected);
}

#[test]
fn a_body_is_bounded() {
    let notices = Vec::from_iter((0..500).map(|it| Notice::opening(incident(it, 0), at(0))));
    let (hook, sender) = (
        target::Endpoint::new("http://127.0.0.1/", None).unwrap(),
        Sender::default(),
    );
    let count = target::Target::Post(hook.into()).fitting(&sender, &notices);
    assert!(count > 100 && sender.body(&notices[..count]).len() <= target::MAX_BODY_BYTES);
    assert!(sender.body(&notices).len() > target::MAX_BODY_BYTES);
}

#[test]
fn an_answer_is_read_for_a_failure_and_only_its_code_is_shown() {
    use target::Remedy::{Drop, GiveUp, Retry};
    let (url, retry) = (
        "http://127.0.0.1/top_secret".parse().unwrap(),
        Retry(Duration::ZERO),
    );
    let teams = "Microsoft Teams endpoint returned HTTP error 413 with ContextId 7";
    for (status, body, expected) in [
        (200_u16, "ok", None),
        (200, r#"{"ok":true}"#, None),
        (
            200,
            r#"{"ok":false,"error":"not_authed"}"#,
            Some((retry, "failed (not_authed)")),
        ),
        (
            200,
            teams,
            Some((Drop, "failed with 413 Payload Too Large")),
        ),
        (
            410,
            "channel_is_archived",
            Some((GiveUp, "410 Gone (channel_is_archived)")),
        ),
        (
            404,
            "Cannot POST /top_secret",
            Some((retry, "404 Not Found")),
        ),
        (
            404,
            r#"{"code":10015}"#,
            Some((GiveUp, "(unknown_webhook)")),
        ),
        (404, "top_secret", Some((retry, "404 Not Found"))),
    ] {
        let reply = hyper::Response::builder()
            .status(status)
            .body(bytes::Bytes::from(body));
        let failure = reply::judge(&url, &reply.unwrap()).err();
        assert_eq!(
            failure.as_ref().map(|it| it.remedy),
            expected.map(|it| it.0),
            "{body}"
        );
        assert!(
            failure
                .zip(expected)
                .is_none_or(|(it, (_, end))| it.why.ends_with(end)),
            "{body}"
        );
    }
}

#[test]
fn a_question_by_name_tells_what_is_withheld_from_what_is_gone() {
    let incident = Incident {
        topics: vec!["orders".into()],
        ..incident("billing", 0)
    };
    let why = |is_listed: bool, group: Option<Option<Unknown>>, topic: Unknown| {
        let (mut view, mut asked) = (View::default(), Snapshot::default());
        view.groups.extend(is_listed.then(|| GroupView {
            id: "billing".into(),
            ..GroupView::default()
        }));
        asked.groups.extend(group.map(|unknown| GroupSnapshot {
            id: "billing".into(),
            unknown,
            ..GroupSnapshot::default()
        }));
        asked.unknown_topics.insert("orders".into(), topic);
        withheld::reason(&"billing".into(), &incident, &view, &asked)
    };
    let denied = || Unknown::Denied("Describe".into());
    assert_eq!(why(false, None, Unknown::Missing), None);
    assert_eq!(why(true, Some(None), Unknown::Missing), None);
    assert_eq!(why(true, Some(None), denied()).unwrap(), "needs Describe");
    assert_eq!(
        why(false, Some(Some(denied())), Unknown::Missing).unwrap(),
        "needs Describe"
    );
    assert!(
        why(false, Some(None), Unknown::Missing)
            .unwrap()
            .contains("does not list it")
    );
}
