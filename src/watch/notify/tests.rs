use std::{path::PathBuf, sync::Arc, time::Duration};

use super::{
    mailbox::{MAX_QUEUED, Mailbox, Next},
    message::{Event, Notice},
    *,
};
use crate::{
    common::{disk::Disk, model::Timestamp},
    testing::disk::SimulatedDisk,
    watch::{
        lag::{Began, Verdict},
        monitor::{End, Ending, Incident},
    },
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
        evidence: "orders/3 has not moved".into(),
        ..Incident::default()
    }
}

/// Delivers all that is due, and gives each message's event and number of incidents.
fn deliver(mailbox: &mut Mailbox, second: i64) -> Vec<(Event, usize)> {
    let mut sent = Vec::new();
    while let Next::Send(notices) = mailbox.next(at(second), LULL) {
        sent.push((notices[0].event, notices.len()));
        mailbox.remove(&notices);
    }
    sent
}

/// The second and the size of each message, when so many incidents open in successive polls.
fn messages(polls: &[usize]) -> Vec<(i64, usize)> {
    let (mut mailbox, mut sent) = (Mailbox::default(), Vec::new());
    for (second, count) in (0..).step_by(2).zip(polls.iter().chain(&[0; 3])) {
        (0..*count).for_each(|it| mailbox.open(incident(format!("{second}-{it}"), 0), at(second)));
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
        mailbox.open(incident(group, second), at(second));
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
    (0..MAX_QUEUED).for_each(|it| mailbox.open(incident(it, 0), at(0)));
    mailbox.resolve(&incident(7, 0), at(1));
    assert_eq!(
        (mailbox.queued(), mailbox.tally.dropped),
        (MAX_QUEUED - 1, 2)
    );
    (0..9).for_each(|it| mailbox.open(incident(it, 2), at(2)));
    assert_eq!((mailbox.queued(), mailbox.tally.dropped), (MAX_QUEUED, 10));
}

#[test]
fn retry_after_may_be_seconds_or_a_date() {
    let wait = |text: &str| {
        let header = (hyper::header::RETRY_AFTER, text.parse().unwrap());
        target::retry_after(&[header].into_iter().collect()).map(|it| it.as_secs().div_ceil(60))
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
async fn an_outbox_of_version_1_opens_a_damaged_one_is_replaced_and_a_newer_one_is_not() {
    let (disk, path) = (
        Arc::new(SimulatedDisk::new()),
        PathBuf::from("/outbox.json"),
    );
    let receivers = [Receiver::standard_output(Lines::Text)];
    let after = async |contents: &str| {
        disk.replace(&path, contents.as_bytes()).unwrap();
        let outbox = Outbox::open(disk.clone(), path.clone(), &receivers).unwrap();
        let queued = outbox.change(|ledger| ledger.mailbox(&receivers[0]).queued());
        outbox.save().await;
        (
            queued,
            disk.read(&path).unwrap().starts_with(b"{\"version\":1,"),
        )
    };
    assert_eq!(
        after(include_str!("../../../tests/fixtures/outbox-v1.json")).await,
        (1, true)
    );
    assert_eq!(after("{\"vers").await, (0, true));
    assert_eq!(after("{\"version\":2}").await, (0, false));
}
