//! Plays a new seed of each set of workloads on Kafka, and has the crate's tests judge its capture. That
//! takes half an hour, so only with `LAGTOP_LONG`. See `docs/workloads.md`.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::Value;

use crate::kafka::{Kafka, Setup, from_runner};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Gives the capture. It is kept, so that a failure can be looked into without playing again.
fn play(set: &str, options: &[&str]) -> PathBuf {
    let seed = std::env::var("LAGTOP_SEED").unwrap_or_else(|_| fastrand::u32(4..).to_string());
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"))
        .join("workloads")
        .join(set);
    let cluster = Setup::new(Kafka::Latest).start();
    let played = Command::new(format!("{}/python/bin/python", from_runner("LAGTOP_CACHE")))
        .arg("-B")
        .arg(format!("{ROOT}/tests/interop/workloads/play.py"))
        .args([&cluster.address(), &seed])
        .arg(&folder)
        .args(["--set", set])
        .args(options)
        .status();
    assert!(played.unwrap().success(), "seed {seed} was not played");
    let capture = folder.join(format!("{set}-{seed}.json.gz"));
    println!("LAGTOP_CAPTURE={}", capture.display());
    capture
}

fn passes(capture: &Path, filters: &[&str]) -> bool {
    let judged = Command::new(env!("CARGO"))
        .args(["test", "--lib", "--"])
        .args(filters)
        .current_dir(ROOT)
        .env("LAGTOP_CAPTURE", capture)
        .status();
    judged.unwrap().success()
}

/// Each scene with lag and known causes whose first cause in `why.json` is none of them.
fn wrong_causes(capture: &Path) -> Vec<String> {
    let text = io::read_to_string(flate2::read::GzDecoder::new(File::open(capture).unwrap()));
    let body: Value = serde_json::from_str(text.unwrap().split_once('\n').unwrap().1).unwrap();
    let why = fs::read(capture.with_file_name("why.json")).unwrap();
    let why: Value = serde_json::from_slice(&why).expect("lagtop why gave no answer");
    let mut wrong = Vec::new();
    for scene in body["scenes"].as_array().unwrap() {
        let causes = scene["truth"]["causes"].as_array().unwrap();
        if causes.is_empty() || scene["truth"]["leaves_no_lag"] == true {
            continue;
        }
        let mut groups = why["groups"].as_array().unwrap().iter();
        let group = groups.find(|group| group["group"] == scene["group"]);
        let first = group.map_or(&Value::Null, |group| &group["causes"][0]["kind"]);
        if !causes.contains(first) {
            wrong.push(format!(
                "{}: {first}, not {}",
                scene["name"], scene["truth"]["causes"]
            ));
        }
    }
    wrong
}

#[test]
#[ignore = "20 minutes; tests/interop/run starts it if LAGTOP_LONG is set"]
fn a_new_seed_is_judged_as_well_as_the_captured_ones() {
    let capture = play("seed", &[]);
    let filters = ["workloads", "testing::capture", "--skip", "::applications"];
    assert!(passes(&capture, &filters), "the seed was misjudged");
}

#[test]
#[ignore = "9 minutes; tests/interop/run starts it if LAGTOP_LONG is set"]
fn real_applications_are_explained_live_and_from_their_capture() {
    let capture = play("applications", &["--lagtop", env!("CARGO_BIN_EXE_lagtop")]);
    let is_judged_well = passes(
        &capture,
        &["workloads::applications", "capture::tests::applications"],
    );
    let wrong = wrong_causes(&capture);
    assert!(
        wrong.is_empty(),
        "on the live cluster:\n{}",
        wrong.join("\n")
    );
    // The cluster's past has no quotas.
    let report = fs::read_to_string(capture.with_file_name("post-mortem.md")).unwrap();
    assert!(report.contains("cause:** a quota lets"), "{report}");
    assert!(is_judged_well, "the capture was misjudged");
}
