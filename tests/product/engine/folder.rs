//! The data folder on a real disk: its format, its privacy, damage, and running out of room.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use rdkafka::types::RDKafkaErrorCode;

use super::*;

/// Everything below the folder, parents first.
fn tree(folder: &Path) -> Vec<PathBuf> {
    let children = fs::read_dir(folder)
        .into_iter()
        .flatten()
        .map(|entry| entry.unwrap().path());
    children
        .flat_map(|child| [vec![child.clone()], tree(&child)].concat())
        .collect()
}

pub fn segment(home: &Home, topic: &str) -> PathBuf {
    let mut files = tree(&home.path().join("data/lagtop/topics")).into_iter();
    let is_its = |path: &PathBuf| path.to_string_lossy().contains(&format!("/{topic}-"));
    files
        .find(|path| is_its(path) && path.extension() == Some("log".as_ref()))
        .unwrap()
}

/// The fixture holds plain, aborted and committed records, and a group that has read them.
#[test]
fn a_folder_in_format_1_opens() {
    let home = Home::new();
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/product/engine/format-1");
    for path in tree(&fixture).iter().filter(|path| path.is_file()) {
        let copy = home
            .path()
            .join("data/lagtop")
            .join(path.strip_prefix(&fixture).unwrap());
        fs::create_dir_all(copy.parent().unwrap()).unwrap();
        fs::copy(path, copy).unwrap();
    }
    home.write_config("[engine]\nlog.retention.ms = -1\noffsets.retention.minutes = 2000000000\n");
    assert!(home.run(&["verify"]).ok().contains("no damage"));
    let server = home.serve();
    assert_eq!(consume(&server, "orders"), ["one", "two", "three"]);
    assert!(matches!(
        committed(&server, "orders"),
        Offset::Offset(665..=666)
    ));
}

#[test]
fn data_is_private_whatever_the_umask() {
    let home = Home::new();
    let server = serve_limited(&home, "umask 0");
    produce(&server, "orders", &["secret"], &[]).unwrap();
    stop(server);
    for path in tree(&home.path().join("data")) {
        assert_eq!(
            path.metadata().unwrap().permissions().mode() & 0o077,
            0,
            "{path:?}"
        );
    }
}

#[test]
fn a_flipped_byte_is_not_served_and_verify_finds_and_repairs_it() {
    let home = Home::new();
    let server = home.serve();
    produce(
        &server,
        "orders",
        &["one", "two", "three"],
        &[("batch.num.messages", "1")],
    )
    .unwrap();
    stop(server);
    let path = segment(&home, "orders");
    let mut bytes = fs::read(&path).unwrap();
    let position = bytes.windows(3).rposition(|bytes| bytes == b"two").unwrap();
    bytes[position] ^= 1;
    fs::write(&path, bytes).unwrap();

    let server = home.serve();
    let (records, failure) = try_consume(&server, "orders");
    assert_eq!(records, [(0, "one".to_owned())]);
    assert_eq!(
        failure,
        Some(KafkaError::MessageConsumption(
            RDKafkaErrorCode::InvalidMessage
        ))
    );
    stop(server);

    let verified = home.run(&["verify"]);
    let finding = format!("{} is damaged at byte 71", path.display());
    assert!(
        verified.stdout.contains(&finding)
            && verified.stdout.contains("Offsets 1 to 1 of orders/0"),
        "{verified:?}"
    );
    verified.fails_with(1, "--repair");
    home.run(&["verify", "--repair"]).ok();
    assert!(path.with_added_extension("damaged").exists());
    assert_eq!(consume(&home.serve(), "orders"), ["one", "three"]);
}

/// A limit on file size makes the kernel cut a write short and then fail it, as a full disk does.
#[test]
fn a_write_that_does_not_fit_is_refused_and_the_engine_carries_on() {
    let home = Home::new();
    let server = serve_limited(&home, "trap '' XFSZ && ulimit -f 64");
    produce(&server, "orders", &["before"], &[]).unwrap();
    let refused = produce(
        &server,
        "orders",
        &[&"x".repeat(100_000)],
        &[("retries", "0")],
    );
    assert_eq!(
        refused,
        Err(KafkaError::MessageProduction(
            RDKafkaErrorCode::KafkaStorageError
        ))
    );
    produce(&server, "orders", &["after"], &[]).unwrap();
    assert_eq!(consume(&server, "orders"), ["before", "after"]);
    stop(server);
    home.run(&["verify"]).ok();
}
