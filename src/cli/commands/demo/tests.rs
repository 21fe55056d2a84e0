//! Each drill, played in real time, gets the diagnosis that it is there to show.

use std::{collections::BTreeSet, sync::Arc};

use lagtop_common::model::TopicPartition;
use lagtop_explain::cause::{Cause, Kind};
use lagtop_watch::{
    lag::{GroupView, Verdict, View},
    reset::{Action, Consent, Mode, Request, Tracker},
};
use parking_lot::Mutex;

use super::*;

const PATIENCE: Duration = Duration::from_secs(90);

struct Drill {
    inquirer: Inquirer,
    monitor: Monitor,
    demo: Demo,
    _folder: tempfile::TempDir,
    /// The evidence of each problem shown while the test was waiting.
    alarms: Mutex<BTreeSet<(GroupId, String)>>,
}

impl Drill {
    fn start(scenario: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let engine = folder.path().join("engine");
        let demo = Demo::start(Scenario::named(scenario).unwrap(), &engine).unwrap();
        let journal = Journal::at(folder.path().join("journal"));
        let (inquirer, monitor) = watch(&demo, INTERVAL, None, Guards::default(), journal);
        Self {
            inquirer,
            monitor,
            demo,
            _folder: folder,
            alarms: Mutex::default(),
        }
    }

    async fn until(&self, group: &str, holds: impl Fn(&GroupView) -> bool) -> Arc<View> {
        let mut feed = self.monitor.feed();
        let mut latest = Arc::<View>::default();
        let shown = feed.wait_for(|feed| {
            latest = feed.view.clone().unwrap_or_default();
            let problems = latest.groups.iter().filter(|group| group.is_problem());
            let alarms = problems.map(|group| (group.id.clone(), group.evidence.clone()));
            self.alarms.lock().extend(alarms);
            latest.group(group).is_some_and(&holds)
        });
        let in_time = matches!(tokio::time::timeout(PATIENCE, shown).await, Ok(Ok(_)));
        assert!(in_time, "gave up on {:#?}", latest.group(group));
        latest
    }

    async fn until_called(&self, group: &str, verdict: Verdict) {
        self.until(group, |group| group.verdict == verdict).await;
    }

    /// Until that is the first cause of the group's trouble.
    async fn until_blamed(&self, id: &str, kind: Kind) -> Cause {
        let deadline = tokio::time::Instant::now() + PATIENCE;
        loop {
            let view = self.until(id, GroupView::is_problem).await;
            let mut found = self
                .inquirer
                .explain(&view, Vec::from_iter(view.group(id)))
                .await;
            let mut diagnosis = found.remove(id).unwrap();
            if diagnosis.causes.first().is_some_and(|it| it.kind == kind) {
                return diagnosis.causes.remove(0);
            }
            assert!(
                tokio::time::Instant::now() < deadline,
                "{id}: {diagnosis:#?}"
            );
            tokio::time::sleep(INTERVAL).await;
        }
    }

    async fn change(&self, group: &str, action: Action, mode: Mode) {
        let changer = &self.inquirer.changer;
        let plan = changer.plan(&Request::new(group.into(), action)).await;
        let consent = Consent { mode, typed: None };
        changer
            .apply(&plan.unwrap(), &consent, &Tracker::default())
            .await
            .unwrap();
    }

    fn finish(self) {
        self.demo.finish().unwrap();
    }
}

#[tokio::test]
async fn the_tour_shows_each_problem_and_a_skip_cures_the_poison() {
    let drill = Drill::start("tour");
    drill.until_called("billing", Verdict::Stalled).await;
    drill.until_called("archive", Verdict::NoConsumers).await;
    drill.until_called("analytics", Verdict::Growing).await;
    drill.until_called("audit", Verdict::Stalled).await;
    drill
        .until_called("search-index", Verdict::Rebalancing)
        .await;
    drill
        .until("invoices", |group| {
            group.evidence.starts_with("runs about every 20s")
        })
        .await;
    let view = drill.until("checkout", |group| !group.is_problem()).await;
    let flapping = view.group("search-index").unwrap().flapping.as_ref();
    assert_eq!(flapping.unwrap().name(), "search-index-3");
    for (group, kind) in [
        ("billing", Kind::StuckRecord),
        ("archive", Kind::NoConsumers),
        ("analytics", Kind::TooFewConsumers),
        ("audit", Kind::UnreadPartitions),
        ("search-index", Kind::Rebalancing),
    ] {
        drill.until_blamed(group, kind).await;
    }

    let stuck = TopicPartition::new("payments", 3);
    let live = Mode::Live {
        force: false,
        watch: Duration::ZERO,
        timeout: None,
    };
    drill.change("billing", Action::Skip(stuck, 1), live).await;
    let is_cured = |group: &GroupView| !group.is_problem() && group.total.lag < Some(100);
    drill.until("billing", is_cured).await;
    drill.finish();
}

#[tokio::test]
async fn the_poison_record_is_decoded_as_far_as_it_goes() {
    let drill = Drill::start("stuck-partition");
    let cause = drill.until_blamed("billing", Kind::StuckRecord).await;
    assert!(
        cause
            .summary
            .ends_with("payments/3, a record that does not decode"),
        "{cause:#?}"
    );
    let findings = [
        "the value (Avro shop.Payment, schema id 8) does not decode at amount_cents, byte 28: it picks branch 9, and the union has 2",
        "the value has schema id 8, where the records before it have schema id 7",
    ];
    assert_eq!(cause.contents[1..], findings);
    let shared = format!("{:?}", cause.without_contents());
    assert!(
        !shared.contains("cus_") && !shared.contains("amount_cents"),
        "{shared}"
    );
    drill.finish();
}

#[tokio::test]
async fn a_hot_partition_is_called_skew() {
    let drill = Drill::start("hot-partition");
    let names_it = |group: &GroupView| group.notes.iter().any(|note| note.contains("page-views/5"));
    drill.until("analytics", names_it).await;
    let hot = drill.until_blamed("analytics", Kind::HotKey).await;
    assert!(hot.subject.key_share > Some(0.8), "{hot:#?}");
    drill.finish();
}

#[tokio::test]
async fn an_open_transaction_is_not_blamed_on_the_consumer() {
    let drill = Drill::start("open-transaction");
    let names_it = |group: &GroupView| group.evidence.contains("held back by an open transaction");
    let view = drill.until("billing", names_it).await;
    let held = &view.group("billing").unwrap().partitions[1];
    assert_eq!(held.lag.status(), "open_transaction");
    assert!(
        drill
            .until_blamed("billing", Kind::OpenTransaction)
            .await
            .is_proven
    );
    drill.finish();
}

#[tokio::test]
async fn a_starved_group_is_traced_to_its_writer_which_alone_is_paged_for() {
    let drill = Drill::start("starved");
    let cause = drill.until_blamed("billing", Kind::Upstream).await;
    assert_eq!(
        cause.summary,
        "pricing, which writes payments, has no consumers"
    );
    let view = drill
        .until("billing", |group| group.verdict == Verdict::Starved)
        .await;
    let (root, starved) = (
        view.group("pricing").unwrap(),
        view.group("billing").unwrap(),
    );
    assert!(
        root.evidence
            .ends_with("nothing reaches payments, which starves 1 group: billing"),
        "{}",
        root.evidence
    );
    assert!(root.conditions.is_due() && !starved.conditions.is_due());
    drill.demo.controls().steer("pricing", Crew::start).unwrap();
    drill.until("billing", |group| !group.is_problem()).await;
    drill.finish();
}

#[tokio::test]
async fn look_alikes_raise_no_alarm() {
    let drill = Drill::start("false-alarms");
    drill.until_called("archive", Verdict::Draining).await;
    // By the second burst, every threshold has had time to pass.
    let is_bursting = |group: &GroupView| group.total.lag > Some(1_000);
    let is_over = |group: &GroupView| group.total.lag == Some(0);
    for _ in 0..2 {
        drill.until("analytics", is_bursting).await;
        drill.until("analytics", is_over).await;
    }
    assert_eq!(*drill.alarms.lock(), BTreeSet::new());
    drill.finish();
}

#[tokio::test]
async fn data_loss_is_counted_down() {
    let drill = Drill::start("data-loss");
    drill
        .until("archive", |group| group.loses_data_in.is_some())
        .await;
    if std::env::var_os("LAGTOP_LONG").is_some() {
        drill.until_called("archive", Verdict::LosingData).await;
        drill.until_blamed("archive", Kind::LosingData).await;
    }
    drill.finish();
}
