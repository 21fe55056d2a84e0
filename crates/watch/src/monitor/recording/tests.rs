use std::path::{Path, PathBuf};

use lagtop_common::{
    disk::{Access, Disk, RealDisk},
    model::{Placement, Timestamp, TopicPartition},
};

use super::{
    Cursor, Entry, Recording, RecordingError, Tape,
    codec::Codec,
    frames::{Frame, Kind, Version, read_header},
    sample::every_variant,
};
use crate::{
    lag::{Analyzer, Applications, Connector, Failure, Probed, Proof, Thresholds, Verdict},
    testing::traffic::{Simulation, Workload, incidents},
};

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join(format!("../../tests/fixtures/recording-{name}.lagrec"))
}

fn entries() -> Vec<Entry> {
    let mut observations = incidents();
    let probed = Probed {
        unchecked_below: Some(4),
        markers_from: Some(9),
        times: [(5, Timestamp(77))].into(),
        due: [(5, Timestamp(99))].into(),
    };
    let connector = Connector {
        earlier: Vec::new(),
        name: "sink".into(),
        failures: vec![Failure {
            task: Some(1),
            exception: Some("a.B".into()),
            ..Failure::default()
        }],
        ..Connector::default()
    };
    for observation in &mut observations[6..8] {
        observation.applications = Applications {
            connectors: [("connect-sink".into(), connector.clone().into())].into(),
            writers: [("orders".into(), vec![("shop".into(), Proof::Streams)])].into(),
        };
    }
    observations[3]
        .probes
        .insert(TopicPartition::new("orders", 1), probed);
    let snapshot = &mut observations[5].snapshot;
    (snapshot.groups[0].share_lags).insert(TopicPartition::new("orders", 1), 609);
    snapshot.addresses.insert(1, "kafka-1:9092".into());
    let placement = Placement {
        leader: Some(2),
        replicas: vec![1, 2, 3],
        in_sync: vec![2, 3],
    };
    snapshot.topics.get_mut("orders").unwrap().placements =
        [placement, Placement::default()].into();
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
    let (_folder, path) = record(every_variant(), 1 << 20);
    assert_eq!(play(&path).unwrap(), every_variant());
}

#[test]
fn every_variant_opens_as_each_version_first_wrote_it() {
    for name in ["v1-variants", "v2-variants"] {
        assert_eq!(play(&fixture(name)).unwrap(), every_variant(), "{name}");
    }
    let thresholds = Recording::open(&fixture("v1-variants")).unwrap().thresholds;
    assert_eq!(
        (thresholds.min_growth, thresholds.stalled_after().as_secs()),
        (7, 33)
    );
}

#[test]
fn what_a_later_lagtop_adds_is_passed_over() {
    let entry = every_variant().remove(1);
    let mut poll = Codec::default().encode(entry.clone()).unwrap();
    let mut plain = zstd::decode_all(&poll.body[..]).unwrap();
    // A small map begins with its size. The poll's follows the numbers, and a group's comes before its id.
    let group = plain
        .windows(11)
        .position(|bytes| bytes == b"\xa2id\xa7group-3");
    let added = rmp_serde::to_vec(&("later", serde_json::json!({"a": [1.5, null, "b"]}))).unwrap();
    let (_, after_numbers) = postcard::take_from_bytes::<Vec<i64>>(&plain).unwrap();
    for map in [group.unwrap() - 1, plain.len() - after_numbers.len()] {
        plain[map] += 1;
        plain.splice(map + 1..map + 1, added[1..].iter().copied());
    }
    poll.body = zstd::bulk::compress(&plain, 1).unwrap();
    let frame = |kind, body: &str| {
        Frame {
            kind,
            time: Timestamp(i64::MAX),
            body: body.into(),
        }
        .encode()
    };
    let thresholds = frame(Kind::Thresholds, r#"{"min_growth": 7, "later": [1]}"#);
    let unknown = frame(Kind::Newer, "anything");
    let file = [
        &b"lagtop-rec\0\x02"[..],
        &thresholds,
        &unknown,
        &poll.encode(),
        &unknown,
    ];

    let (_folder, path) = record([], 1 << 20);
    std::fs::write(&path, file.concat()).unwrap();
    let recording = Recording::open(&path).unwrap();
    assert_eq!(
        (
            recording.polls,
            recording.end,
            recording.cut_off,
            recording.thresholds.min_growth
        ),
        (1, entry.time(), false, 7)
    );
    assert_eq!(play(&path).unwrap(), [entry]);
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
    let view = play(&fixture("v1"))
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
    let mut newer = std::fs::read(fixture("v1")).unwrap();
    newer[11] = 3;
    std::fs::write(&path, newer).unwrap();
    assert!(matches!(play(&path), Err(RecordingError::Newer(3))));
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
    let new = [
        &entries[21],
        &entries[22],
        &entries[90],
        &every_variant()[1],
    ]
    .map(|entry| {
        (
            Version::Two,
            Codec::default().encode(entry.clone()).unwrap(),
        )
    });
    let old = ["v1", "v1-variants"].map(|name| {
        let file = RealDisk.open(&fixture(name), Access::Read).unwrap();
        let size = file.size().unwrap();
        let (version, _, first) = read_header(&*file, size).unwrap();
        (
            version,
            Frame::read(&*file, first, size).unwrap().unwrap().0,
        )
    });
    let plain: Vec<_> = (new.into_iter().chain(old))
        .map(|(version, frame)| (version, zstd::decode_all(&frame.body[..]).unwrap()))
        .collect();
    let (mut random, mut decoded) = (fastrand::Rng::with_seed(1), 0);
    let mut analyzer = Analyzer::new(Thresholds::default());
    for round in 0..rounds {
        let (version, plain) = &plain[round % plain.len()];
        let mut body = plain.clone();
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
        if let Some(entry) = Codec::default().decode(
            &Frame {
                kind: Kind::Whole,
                time,
                body: zstd::bulk::compress(&body, 1).unwrap(),
            },
            *version,
        ) {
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
