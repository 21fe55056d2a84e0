use lagtop_common::testing::disk::{Fault, SimulatedDisk};

use super::*;
use crate::{
    lag::{Began, Bound, GroupView, Total, Verdict, View},
    monitor::{Chronicle, Ending, Feed, Origin, Settings},
};

const CLUSTER: &str = "../one";
const MIDNIGHT: Timestamp = Timestamp(1_800_057_600_000);
const DAY: u64 = 86_400;

fn time(seconds: u64) -> Timestamp {
    MIDNIGHT + Duration::from_secs(seconds)
}

fn store_on(disk: &SimulatedDisk) -> Store {
    let disk = Arc::new(disk.clone());
    Store::new(disk, "/history".into(), Retention::default())
}

/// A group that is stalled if its lag is over 1,000.
fn view(second: u64, group: &str, lag: u64) -> View {
    let group = GroupView {
        id: group.into(),
        verdict: [Verdict::Steady, Verdict::Stalled][usize::from(lag > 1_000)],
        began: Began::exactly(time(second)),
        total: Total {
            lag: Some(lag),
            unknown_partitions: 0,
        },
        conditions: crate::testing::traffic::due(),
        ..GroupView::default()
    };
    View {
        taken_at: time(second),
        cluster_id: Some(CLUSTER.into()),
        groups: vec![group],
        ..View::default()
    }
}

fn write(store: &Store, second: u64, lag: u64) -> io::Result<()> {
    let mut block = Block::new(Tier::Minute.grid(time(second)));
    block.add_view(&view(second, "billing", lag), time(second));
    store.write(CLUSTER, second, &block, &[])
}

fn seen(store: &Store, group: &str, second: u64) -> Option<(u64, Bound)> {
    let grid = Grid::moment(time(second));
    let block = store.lag(CLUSTER, grid, |_| true);
    let seen = block.seen(group, grid.start..grid.end())?;
    Some((seen.lag, seen.precision))
}

fn files(store: &Store) -> Vec<Listed> {
    let mut files = store.list(&store.folder(CLUSTER)).unwrap();
    files.sort_by_key(|it| it.grid);
    files
}

/// Polls every ten seconds, and ends cleanly.
fn watch(store: &Store, group: &str, from: u64, lags: &[u64]) -> Chronicle {
    let chronicle = Chronicle::new(&Settings::default(), Some(store.clone()), Origin::Observed);
    for (second, lag) in (from..).step_by(10).zip(lags) {
        let view = Some(Arc::new(view(second, group, *lag)));
        let feed = Feed {
            view,
            ..Feed::default()
        };
        chronicle.take(&feed, time(second));
        chronicle.write();
    }
    chronicle
}

#[tokio::test]
async fn two_writers_are_read_as_one_history() {
    let store = store_on(&SimulatedDisk::new());
    let spell = [&[5, 2_000, 3_000][..], &[5; 14]].concat();
    watch(&store, "billing", 0, &spell);
    watch(&store, "billing", 20, &spell[2..]);
    watch(&store, "search", 0, &[7, 7, 4_000]);
    assert_eq!(seen(&store, "search", 5), Some((7, Bound::Exact)));
    assert_eq!(seen(&store, "billing", 25).unwrap().0, 3_000);
    assert_eq!(seen(&store, "search", 30), None);

    let incidents = store.incidents(CLUSTER, time(0), time(600));
    let facts = incidents.iter().map(|it| {
        let end = it.end.unwrap();
        (it.began.at, end.at, end.how, it.peak_lag)
    });
    assert_eq!(
        Vec::from_iter(facts),
        [
            (time(10), time(30), Ending::Recovered, Some(3_000)),
            (time(20), time(20), Ending::Unseen, Some(4_000))
        ]
    );
}

#[test]
fn age_makes_it_coarser_keeps_the_peaks_and_at_last_removes_it() {
    let store = store_on(&SimulatedDisk::new());
    for (second, lag) in [(0, 10), (30, 9_000), (70, 20), (4_000, 30)] {
        write(&store, second, lag).unwrap();
    }
    let at_age = |age| {
        store.tidy(time(age)).unwrap();
        let lags = [0, 70].map(|second| seen(&store, "billing", second));
        (files(&store).len(), lags)
    };
    let (exactly, peak) = (|lag| Some((lag, Bound::Exact)), (9_000, Bound::AtMost));
    assert_eq!(at_age(4_000), (4, [exactly(10), exactly(20)]));
    assert_eq!(at_age(7_200), (2, [Some(peak), exactly(20)]));
    assert_eq!(at_age(3 * DAY), (1, [Some(peak); 2]));
    // The clock steps a year ahead, and is set right.
    write(&store, 365 * DAY, 1).unwrap();
    assert_eq!(at_age(365 * DAY + 30), (2, [Some(peak); 2]));
    write(&store, 14 * DAY, 1).unwrap();
    // One minute is no day of history, but the day into which it is merged is.
    assert_eq!(at_age(15 * DAY).1, [Some(peak); 2]);
    store.tidy(time(17 * DAY)).unwrap();
    assert_eq!(at_age(15 * DAY - 1).1, [Some(peak); 2]);
    assert_eq!(at_age(15 * DAY), (2, [None; 2]));
}

#[test]
fn the_oldest_files_make_room() {
    let mut store = store_on(&SimulatedDisk::new());
    store.retention.max_mib = NonZeroU32::MIN;
    (0..300).for_each(|index| write(&store, index * 10, 1).unwrap());
    store.tidy(time(3_000)).unwrap();
    assert_eq!(files(&store).len(), 256);
    assert!(seen(&store, "billing", 0).is_none() && seen(&store, "billing", 2_990).is_some());
}

#[test]
fn a_crash_at_any_step_of_a_merge_loses_nothing() {
    for steps in 0.. {
        let disk = SimulatedDisk::new();
        let store = store_on(&disk);
        (disk.create_folder_durably(&store.folder(CLUSTER))).unwrap();
        (0..3).for_each(|index| write(&store, index * 60, index).unwrap());
        disk.fail_after(steps, Fault::Crash);
        let is_done = store.tidy(time(7_200)).is_ok();
        for disk in [disk.after_kill(), disk.after_power_cut(steps)] {
            let store = store_on(&disk);
            for _ in 0..2 {
                let lags = [0, 60, 120].map(|second| seen(&store, "billing", second).unwrap().0);
                assert_eq!(lags, [0, 1, 2], "after {steps} steps");
                store.tidy(time(7_200)).unwrap();
            }
            assert_eq!(files(&store).len(), 1);
        }
        if is_done {
            return assert!(steps > 3);
        }
    }
}

#[test]
fn damage_anywhere_costs_that_file_at_most_and_never_gives_a_wrong_figure() {
    let store = store_on(&SimulatedDisk::new());
    (0..2).for_each(|index| write(&store, index * 60, 77).unwrap());
    let path = &files(&store)[0].path;
    let sound = store.disk.read(path).unwrap();
    for place in 0..sound.len() {
        let mut flipped = sound.clone();
        flipped[place] ^= 0x10;
        for damaged in [&flipped[..], &sound[..place]] {
            store.disk.replace(path, damaged).unwrap();
            assert!(seen(&store, "billing", 0).is_none_or(|(lag, _)| lag == 77));
            assert_eq!(seen(&store, "billing", 60), Some((77, Bound::Exact)));
        }
    }
    assert!(store.has_warned.load(Ordering::Relaxed));
    store.tidy(time(7_200)).unwrap();
    assert_eq!(files(&store).len(), 1);
}

#[test]
fn a_newer_lagtops_file_is_left_alone() {
    let store = store_on(&SimulatedDisk::new());
    (0..2).for_each(|index| write(&store, index * 60, 1).unwrap());
    let (path, newer) = (&files(&store)[0].path, b"lagtop-his\0\x02 and so on");
    store.disk.replace(path, newer).unwrap();
    store.tidy(time(7_200)).unwrap();
    assert_eq!(store.disk.read(path).unwrap(), newer);
}

#[tokio::test]
async fn a_full_disk_costs_the_history_but_no_incident() {
    let disk = SimulatedDisk::new();
    disk.fail_after(0, Fault::Full);
    let chronicle = watch(&store_on(&disk), "billing", 0, &[2_000]);
    assert_eq!(chronicle.is_kept(), Some(false));
    assert_eq!(chronicle.incidents(time(0)).len(), 1);
    disk.repair();
    chronicle.write();
    assert_eq!(chronicle.is_kept(), Some(true));
}

#[test]
fn a_file_of_version_1_still_opens() {
    let store = store_on(&SimulatedDisk::new());
    write(&store, 0, 0).unwrap();
    let fixture = include_bytes!("../../../../../tests/fixtures/history-v1");
    store.disk.replace(&files(&store)[0].path, fixture).unwrap();
    assert_eq!(seen(&store, "billing", 25), Some((3_000, Bound::Exact)));
    let [incident] = (store.incidents(CLUSTER, time(0), time(20)).try_into()).unwrap();
    assert_eq!(
        (incident.verdict, incident.began, incident.end),
        (Verdict::Stalled, Began::exactly(time(10)), None)
    );
}

#[tokio::test]
async fn history_goes_on_when_the_clock_is_set_back_and_replaces_nothing() {
    let store = store_on(&SimulatedDisk::new());
    let chronicle = watch(&store, "billing", 0, &[5; 20]);
    for second in [10, 20] {
        let view = Some(Arc::new(view(second, "billing", 700)));
        chronicle.take(
            &Feed {
                view,
                ..Feed::default()
            },
            time(second),
        );
        chronicle.write();
    }
    assert_eq!(
        [15, 45].map(|it| seen(&store, "billing", it).unwrap().0),
        [700, 5]
    );
}
