//! Offset changes by key, through the real planner and journal.

use jiff::tz::TimeZone;
use lagtop_common::model::{Offset, Timestamp};
use lagtop_watch::{
    monitor::Control,
    reset::{Error, Guards, Mode, Progress},
    testing::cluster::orders,
};

use super::Desk;
use crate::{
    action::ACTIONS,
    update::{Effect, Event},
};

pub(super) const UNTOUCHED: [Option<Offset>; 3] = [Some(40), Some(60), None];

impl Desk {
    pub(super) fn commits(&self) -> [Option<Offset>; 3] {
        let cluster = self.cluster.state();
        [0, 1, 2].map(|partition| {
            Some(
                cluster
                    .snapshot
                    .group("billing")?
                    .commit(&orders(partition))?
                    .offset,
            )
        })
    }

    pub(super) fn running() -> Self {
        let mut desk = Self::new(Guards::default());
        desk.cluster.state().start("billing");
        desk.poll();
        desk
    }

    fn mode_applied(&self) -> Option<Mode> {
        self.effects.iter().find_map(|effect| match effect {
            Effect::Apply(_, consent) => Some(consent.mode),
            _ => None,
        })
    }
}

fn stopped() -> Desk {
    Desk::billing(Guards::default())
}

#[tokio::test]
async fn a_reset_is_previewed_applied_journalled_and_undone() {
    let mut desk = stopped();
    desk.work("R e")
        .await
        .shows("Replays 80 records on 2 partitions");
    assert_eq!(desk.commits(), UNTOUCHED);
    desk.work("(y)")
        .await
        .shows("2 partitions changed and read back");
    assert_eq!(desk.commits(), [Some(10), Some(10), None]);
    desk.work("6").await.shows("reset to earliest");
    assert_eq!(desk.work("1 u (y)").await.commits(), UNTOUCHED);
}

#[tokio::test]
async fn no_key_changes_an_offset_however_long_it_is_held() {
    for key in ACTIONS.iter().flat_map(|entry| entry.keys.split(' ')) {
        assert_eq!(
            stopped().work(&format!("{key} ").repeat(5)).await.commits(),
            UNTOUCHED,
            "{key}"
        );
    }
}

#[tokio::test]
async fn a_key_that_a_dialog_does_not_offer_closes_it() {
    stopped()
        .work("D e")
        .await
        .shows("e is not one of its keys; nothing was changed");
    assert_eq!(
        Desk::running()
            .work("R e (L) o")
            .await
            .press("(y)")
            .mode_applied(),
        None
    );
}

#[tokio::test]
async fn metadata_is_dropped_unless_its_key_keeps_it() {
    for (keys, words, kept) in [
        ("R e", "Drops the commit metadata", false),
        ("R e m l", "Keeps the commit metadata", true),
    ] {
        let mut desk = stopped();
        desk.work(keys).await.shows(words);
        desk.work("(y)").await;
        assert_eq!(
            desk.cluster.state().group("billing").commits[0]
                .metadata
                .is_some(),
            kept
        );
    }
}

#[tokio::test]
async fn a_copy_of_a_running_group_warns_and_can_wait_for_it() {
    let mut desk = stopped();
    desk.cluster.state().store("z", &orders(0), 50, None);
    desk.cluster.state().start("z");
    desk.work("R g z enter").await.shows("z is running");
    desk.look().shows("w apply when empty");
    assert!(matches!(
        desk.press("(w)").mode_applied(),
        Some(Mode::WhenEmpty { .. })
    ));
}

#[tokio::test]
async fn undo_is_offered_only_for_a_change_that_moved_something() {
    let mut desk = stopped();
    desk.work("R e (y)").await.shows("u undoes it");
    desk.work("R e (y)").await.shows("no offset moved");
    assert!(!desk.screen().contains("undoes it"));
    desk.work("u").await.shows("Passing over change 2");
    assert_eq!(desk.work("(y)").await.commits(), UNTOUCHED);
}

#[tokio::test]
async fn only_the_preview_on_screen_can_be_confirmed() {
    let mut desk = stopped();
    desk.press("R e (y)").answer().await;
    assert_eq!(desk.commits(), UNTOUCHED);
    desk.send(Event::Paste("y".to_owned()));
    // The answer for `earliest` comes late, after `latest` has been asked for.
    desk.press("e l").answer().await;
    assert_eq!(
        desk.work("(y)").await.commits(),
        [Some(100), Some(100), None]
    );
}

#[tokio::test]
async fn the_scope_follows_the_selection_and_the_marks() {
    assert_eq!(
        stopped().work("enter j R l (y)").await.commits(),
        [Some(40), Some(100), None]
    );
    assert_eq!(
        stopped().work("enter space R l (y)").await.commits(),
        [Some(100), Some(60), None]
    );
    assert_eq!(
        stopped().work("enter R l tab (y)").await.commits(),
        [Some(100); 3]
    );
}

#[tokio::test]
async fn a_mistyped_offset_is_explained_and_can_be_corrected() {
    let mut desk = stopped();
    desk.work("c").await.shows("offset  40");
    desk.work("5 o enter").await.shows("\"5o\" is not");
    desk.work("backspace 0 0 enter").await.shows("×");
    assert_eq!(desk.commits(), UNTOUCHED);
    assert_eq!(
        desk.work("backspace enter (y)").await.commits(),
        [Some(50), Some(60), None]
    );
}

#[tokio::test]
async fn a_time_is_read_in_the_zone_of_the_clock_on_screen() {
    let mut desk = stopped();
    desk.state.zone = TimeZone::posix("CET-1").unwrap();
    desk.state.now = Timestamp(120_000);
    desk.work("R t").await.shows("In CET, like the clock above");
    desk.work("0 1 : 0 0 : 2 0 enter")
        .await
        .shows("Replays 60 records");
    for target in ["t", "a"] {
        desk.work(&format!("esc esc R {target} 0 1 : 0 3 enter"))
            .await
            .shows("read as CET, that is in the future");
        desk.press("esc");
    }
}

#[tokio::test]
async fn a_commit_suggests_the_position_of_an_in_process_consumer() {
    let mut desk = Desk::new(Guards::default());
    desk.cluster.state().start("billing").positions = Some(vec![(orders(0), 55)]);
    desk.poll();
    assert_eq!(desk.work("c enter (y)").await.commits()[0], Some(55));
}

#[tokio::test]
async fn a_skip_shows_the_record_that_it_passes() {
    let mut desk = stopped();
    desk.work("x").await.shows("Record 40: value 40");
    assert_eq!(desk.work("(y)").await.commits()[0], Some(41));
    desk.poll();
    assert_eq!(desk.work("v j j c (y)").await.commits()[0], Some(44));
}

#[tokio::test]
async fn offsets_and_groups_can_be_deleted() {
    let mut desk = stopped();
    assert_eq!(
        desk.work("enter D (y)").await.commits(),
        [None, Some(60), None]
    );
    desk.work("esc D (y)").await;
    assert!(desk.cluster.state().snapshot.groups.is_empty());
}

#[tokio::test]
async fn a_preview_that_no_longer_holds_is_planned_again() {
    let mut desk = stopped();
    desk.work("R e")
        .await
        .cluster
        .state()
        .store("billing", &orders(0), 45, None);
    desk.work("(y)").await.shows("since the preview");
    desk.shows("Replays 85 records");
    assert_eq!(desk.commits()[0], Some(45));
}

#[tokio::test]
async fn a_partial_failure_stays_on_screen_partition_by_partition() {
    let mut desk = stopped();
    desk.cluster.state().denied = vec![orders(1)];
    desk.work("R e (y)")
        .await
        .shows("1 of 2 partitions changed");
    desk.shows("refused: needs Read on the topic");
}

#[tokio::test]
async fn guards_refuse_or_ask_for_the_name() {
    let mut desk = Desk::billing(Guards {
        read_only: Some("--read-only".to_owned()),
        protected: false,
    });
    desk.work("R")
        .await
        .shows("changes are turned off by --read-only");

    let mut desk = Desk::billing(Guards {
        read_only: None,
        protected: true,
    });
    assert_eq!(
        desk.work("R e (y) b i l l enter").await.commits(),
        UNTOUCHED
    );
    desk.shows("that is not the group's name");
    assert!(!desk.press("i").screen().contains("that is not"));
    assert_eq!(
        desk.work("n g enter").await.commits(),
        [Some(10), Some(10), None]
    );
}

#[tokio::test]
async fn a_running_group_is_named_and_a_change_can_wait_for_it() {
    let mut desk = Desk::running();
    desk.work("R e (y)").await.shows("worker-1 (10.0.0.7)");
    assert_eq!(desk.commits(), UNTOUCHED);
    assert!(matches!(
        desk.press("(w)").mode_applied(),
        Some(Mode::WhenEmpty { .. })
    ));

    let members = desk.cluster.state().group("billing").members.clone();
    desk.send(Event::Progress(Progress::WaitingForEmpty(members)));
    desk.press("enter")
        .shows("billing reset to earliest: waiting for the group to empty");
    desk.press("q").shows("still armed");
    assert_eq!(
        desk.press("esc R esc").effects.back(),
        Some(&Effect::CancelApply)
    );
    desk.send(Event::Applied(Err(Error::Cancelled)));
    desk.shows("cancelled; nothing was changed");
}

#[tokio::test]
async fn a_live_change_is_confirmed_after_its_warning() {
    let mut desk = Desk::running();
    desk.work("R e (L)").await.shows("Every member is evicted");
    assert!(matches!(
        desk.press("(y)").mode_applied(),
        Some(Mode::Live { force: false, .. })
    ));
    desk.send(Event::Progress(Progress::Watching(
        lagtop_watch::reset::DEFAULT_WATCH,
    )));
    assert!(
        desk.effects
            .contains(&Effect::Monitor(Control::OffsetsChanged("billing".into())))
    );

    let mut desk = Desk::running();
    desk.cluster.state().group("billing").kind = lagtop_common::model::GroupKind::Consumer;
    desk.work("R e (L)").await.shows("KIP-848");
    assert_eq!(desk.press("(y)").mode_applied(), None);
    assert!(matches!(
        desk.press("(F)").mode_applied(),
        Some(Mode::Live { force: true, .. })
    ));
}
