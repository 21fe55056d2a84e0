use std::path::{Path, PathBuf};

use super::{
    Cursor, Entry, Recording, RecordingError, Tape,
    codec::Codec,
    frames::{Frame, Kind},
};
use crate::{
    common::model::{Timestamp, TopicPartition},
    testing::traffic::{Simulation, Workload, incidents},
    watch::lag::{Analyzer, Probed, Thresholds, Verdict},
};

const FIXTURE: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/tests/fixtures/recording-v1.lagrec"
);

fn entries() -> Vec<Entry> {
    let mut observations = incidents();
    let probed = Probed {
        unchecked_below: None,
        markers_from: Some(9),
        times: [(5, Timestamp(77))].into(),
    };
    observations[3]
        .probes
        .insert(TopicPartition::new("orders", 1), probed);
    observations[4].offsets_changed.push("billing".into());
    let failure = Entry::Failed(
        Timestamp(observations[9].snapshot.taken_at.0 + 1),
        "broker 1 did not answer".into(),
    );
    let mut entries: Vec<_> = observations
        .into_iter()
        .map(|observation| Entry::Seen(observation.into()))
        .collect();
    entries.insert(10, failure);
    entries
}

fn record(
    entries: impl IntoIterator<Item = Entry>,
    max_bytes: u64,
) -> (tempfile::TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("drill.lagrec");
    let mut tape = Tape::create(&path, &Thresholds::default(), max_bytes).unwrap();
    for entry in entries {
        tape.append(entry).unwrap();
        assert!(path.metadata().unwrap().len() <= max_bytes);
    }
    (folder, path)
}

fn play(path: &Path) -> Result<Vec<Entry>, RecordingError> {
    let (recording, mut cursor) = (Recording::open(path)?, Cursor::default());
    std::iter::from_fn(|| recording.next(&mut cursor, Timestamp(i64::MAX)).transpose()).collect()
}

#[test]
fn every_poll_comes_back_as_it_was_seen() {
    let (_folder, path) = record(entries(), 1 << 20);
    assert_eq!(play(&path).unwrap(), entries());
}

#[test]
fn at_the_cap_the_oldest_polls_make_room_in_a_file_and_in_memory() {
    let (folder, path) = record(entries(), 12_000);
    let mut tape = Tape::in_memory(&Thresholds::default(), 12_000);
    entries()
        .into_iter()
        .for_each(|entry| tape.append(entry).unwrap());
    let saved = folder.path().join("saved.lagrec");
    tape.save(&saved).unwrap();
    for path in [&path, &saved] {
        let kept = play(path).unwrap();
        assert!(
            (10..100).contains(&kept.len()) && entries().ends_with(&kept),
            "{} polls",
            kept.len()
        );
    }
    assert!(tape.save(&path).unwrap_err().to_string().contains("exists"));
}

#[test]
fn a_file_cut_off_anywhere_plays_up_to_the_cut() {
    let (_folder, path) = record(entries().into_iter().take(12), 1 << 20);
    let (whole, all) = (std::fs::read(&path).unwrap(), entries());
    let mut played = 0;
    for length in (0..whole.len()).step_by(29) {
        std::fs::write(&path, &whole[..length]).unwrap();
        match play(&path) {
            Ok(entries) => {
                assert!(entries.len() >= played && all.starts_with(&entries));
                played = entries.len();
            }
            Err(error) => assert!(
                played == 0
                    && matches!(error, RecordingError::NotARecording | RecordingError::Empty)
            ),
        }
    }
    assert_eq!(played, 11);
}

#[test]
fn commit_metadata_is_left_out() {
    let mut observation = incidents().remove(0);
    observation.snapshot.groups[0].commits[0].metadata = Some("the application's own".into());
    let (_folder, path) = record([Entry::Seen(observation.into())], 1 << 20);
    assert_eq!(play(&path).unwrap(), entries()[..1]);
}

#[test]
fn version_1_opens_and_a_newer_version_is_refused() {
    let mut analyzer = Analyzer::new(Thresholds::default());
    let view = play(Path::new(FIXTURE))
        .unwrap()
        .iter()
        .filter_map(|entry| entry.view(&mut analyzer).ok())
        .last()
        .unwrap();
    let billing = view.group("billing").unwrap();
    assert_eq!(
        (
            view.groups.len(),
            billing.verdict,
            billing.partitions[3].verdict
        ),
        (6, Verdict::Stalled, Verdict::Stalled)
    );

    let (_folder, path) = record([], 1 << 20);
    let mut newer = std::fs::read(FIXTURE).unwrap();
    newer[11] = 2;
    std::fs::write(&path, newer).unwrap();
    assert!(matches!(play(&path), Err(RecordingError::Newer(2))));
}

/// Mutates frames beneath the checksum and the compression, then analyses whatever still decodes.
#[test]
fn nonsense_in_a_sound_frame_never_panics() {
    let rounds = if std::env::var_os("LAGTOP_LONG").is_some() {
        200_000
    } else {
        1_500
    };
    let entries = entries();
    let plain = [21, 22, 90].map(|index| {
        zstd::decode_all(
            &Codec::default()
                .encode(entries[index].clone())
                .unwrap()
                .body[..],
        )
        .unwrap()
    });
    let (mut random, mut decoded) = (fastrand::Rng::with_seed(1), 0);
    let mut analyzer = Analyzer::new(Thresholds::default());
    for round in 0..rounds {
        let mut body = plain[round % plain.len()].clone();
        let at = random.usize(..body.len());
        match random.u8(..3) {
            0 => body[at] = random.u8(..),
            1 => body[at] ^= 1,
            _ => drop(body.splice(
                at..at,
                [random.u8(0xfe..), 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff],
            )),
        }
        let time = Timestamp(if random.u8(..) == 0 {
            random.i64(..)
        } else {
            round as i64 * 2_000
        });
        if let Some(entry) = Codec::default().decode(&Frame {
            kind: Kind::Whole,
            time,
            body: zstd::bulk::compress(&body, 1).unwrap(),
        }) {
            decoded += usize::from(entry.view(&mut analyzer).is_ok());
        }
    }
    assert!(
        decoded > rounds / 10,
        "only {decoded} mutations reached the analyzer"
    );
}

#[test]
fn an_hour_of_100_busy_groups_fits_in_10_mib() {
    let polls = if std::env::var_os("LAGTOP_LONG").is_some() {
        1_800
    } else {
        90
    };
    let workloads = (0..100).map(|number| {
        Workload::new(
            &format!("group-{number}"),
            &format!("topic-{number}"),
            12,
            1_000.0,
        )
    });
    let mut simulation = Simulation::new(3, workloads.collect());
    simulation
        .workloads
        .iter_mut()
        .for_each(|workload| workload.commit_every = std::time::Duration::from_secs(1));
    let (_folder, path) = record(
        (0..polls).map(|_| Entry::Seen(simulation.poll().into())),
        1 << 30,
    );
    let bytes_per_hour = path.metadata().unwrap().len() * 1_800 / polls;
    println!("{bytes_per_hour} bytes an hour");
    assert!(bytes_per_hour <= 10 << 20, "{bytes_per_hour} bytes an hour");
}
