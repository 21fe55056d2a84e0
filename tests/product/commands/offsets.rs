//! Changes to stopped groups, the journal and undo.

use std::{fs, os::unix::fs::PermissionsExt, process::Stdio};

use super::*;

#[test]
fn a_reset_is_a_dry_run_until_executed_and_can_be_taken_back() {
    let home = shop(100);
    let preview = run(&home, "reset --group billing --all-topics --shift-by -50");
    assert!(
        preview
            .stderr
            .contains("Replays 80 records on 2 partitions"),
        "{preview:#?}"
    );
    assert!(preview.ok().contains("[<<<<<<<<............]"));
    assert_eq!(commits(&home, "billing"), [40, 40]);

    run(
        &home,
        "reset --group billing --topic orders:1 --to-latest --execute",
    )
    .ok();
    assert_eq!(commits(&home, "billing"), [40, 100]);
    assert_eq!(run(&home, "journal 2 --export").ok(), "orders,1,40\n");
    assert_eq!(run(&home, "journal 2 --export new").ok(), "orders,1,100\n");
    run(&home, "undo --execute").ok();
    assert_eq!(commits(&home, "billing"), [40, 40]);
    let journal = run(&home, "journal").ok();
    assert!(
        journal.lines().nth(1).unwrap().ends_with("undo change 2"),
        "{journal}"
    );

    let mode = |path: &str| {
        fs::metadata(home.path().join(path))
            .unwrap()
            .permissions()
            .mode()
            & 0o777
    };
    assert_eq!(mode("state/lagtop/journal"), 0o700);
    assert_eq!(mode("state/lagtop/journal/000002.change"), 0o600);
}

#[test]
fn commit_skip_and_deletions_are_all_undone() {
    let home = shop(100);
    for (change, after) in [
        ("commit --topic orders:0 --offset 7", &[7, 40][..]),
        ("skip --topic orders:1 --count 3", &[40, 43]),
        ("skip --topic orders:1 --past 50", &[40, 51]),
        ("reset --all-topics --by-duration 1h", &[0, 0]),
        ("delete-offsets --topic orders:0", &[40]),
    ] {
        run(&home, &format!("{change} --group billing --execute")).ok();
        assert_eq!(commits(&home, "billing"), after, "{change}");
        run(&home, "undo --execute").ok();
    }
    run(&home, "delete-group --group billing --execute").ok();
    run(&home, "reset --group billing --all-topics --to-latest").fails_with(1, "no group billing");
    run(&home, "undo --execute").ok();
    assert_eq!(commits(&home, "billing"), [40, 40]);
}

#[test]
fn a_backup_of_all_groups_is_restored_from_a_spreadsheets_file_and_undone_as_one() {
    let home = shop(100);
    run(&home, "reset --group audit --from-group billing --execute").ok();
    let backup = run(
        &home,
        "reset --all-groups --all-topics --to-current --export",
    )
    .ok();
    assert_eq!(backup.lines().next(), Some("audit,orders,0,40"));
    run(
        &home,
        "reset --all-groups --all-topics --to-latest --execute",
    )
    .ok();

    let saved = format!("\u{feff}Group,Topic,Partition,Offset\n{backup}\n");
    let saved = saved.replace(',', ";").replace('\n', "\r\n");
    fs::write(home.path().join("backup.csv"), saved).unwrap();
    run(&home, "reset --all-groups --from-file backup.csv --execute").ok();
    let both = || [commits(&home, "audit"), commits(&home, "billing")].concat();
    assert_eq!(both(), [40; 4]);
    run(&home, "undo --execute").ok();
    assert_eq!(both(), [100; 4]);
}

#[test]
fn a_backup_restores_groups_of_any_name_and_only_those() {
    let home = shop(100);
    let rows = ",orders,0,9\n\"'=cmd%1B[2J\",orders,0,7\n";
    let import = |flags, rows| {
        home.run_with_input(
            &words(&format!("reset --from-file - --execute {flags}")),
            rows,
        )
    };
    import("--group billing", ",orders,0,9\n").fails_with(1, "the group named \"\"");
    import("--all-groups", rows).ok();
    assert_eq!(
        [commits(&home, ""), commits(&home, "=cmd\x1b[2J")],
        [[9], [7]]
    );
    let backup = run(
        &home,
        "reset --all-groups --all-topics --to-current --export",
    );
    assert_eq!(
        backup.ok(),
        format!("{rows}billing,orders,0,40\nbilling,orders,1,40\n")
    );
}

#[test]
fn the_same_reset_twice_is_undone_once() {
    let home = shop(100);
    let reset = "reset --group billing --all-topics --to-latest --execute";
    run(&home, reset).ok();
    let again = run(&home, reset).stderr;
    assert!(
        again.contains("no offset moved") && !again.contains("undo"),
        "{again}"
    );
    run(&home, "undo 3 --execute").fails_with(1, "change 3 moved no offset");
    assert!(
        run(&home, "undo --execute")
            .stderr
            .contains("Passing over change 3")
    );
    assert_eq!(commits(&home, "billing"), [40, 40]);
    let read_only = run(&home, "undo --read-only").stderr;
    assert!(
        read_only.contains("turned off") && !read_only.contains("--execute"),
        "{read_only}"
    );
}

#[test]
fn a_mistake_gets_one_message_and_changes_nothing() {
    let home = shop(100);
    fs::write(home.path().join("twice.csv"), "orders,0,1\norders,0,2\n").unwrap();
    fs::write(home.path().join("beyond.csv"), "orders,0,1\norders,2,2\n").unwrap();
    for (line, code, message) in [
        ("reset --topic oders --to-latest", 1, "did you mean orders?"),
        ("reset --to-latest", 2, "--topic or --all-topics"),
        (
            "reset --all-topics --to-latest --to-earliest",
            2,
            "cannot be used with",
        ),
        (
            "reset --all-topics --to-datetime 01/02/2026",
            2,
            "year first",
        ),
        ("reset --all-topics --to-latest --force", 2, "--live"),
        (
            "reset --from-file twice.csv",
            1,
            "line 2: line 1 gives orders/0",
        ),
        ("reset --from-file beyond.csv", 1, "no partition orders/2"),
        (
            "reset --group audit --all-topics --to-latest",
            1,
            "no group audit",
        ),
        (
            "reset --all-topics --to-latest --read-only",
            1,
            "turned off by --read-only",
        ),
        (
            "commit --topic orders:0 --offset 1O",
            2,
            "not a whole number",
        ),
        (
            "commit --topic orders:0 --offset 101",
            1,
            "runs from 0 to 100",
        ),
        ("commit --topic orders --offset 1", 2, "name one partition"),
        ("skip --topic orders:0 --past 39", 1, "already passed"),
    ] {
        run(&home, &format!("{line} --group billing --execute")).fails_with(code, message);
    }
    assert_eq!(commits(&home, "billing"), [40, 40]);
    assert_eq!(run(&home, "journal").ok().lines().count(), 2);
}

#[test]
fn nothing_changes_if_the_journal_cannot_be_written() {
    let home = shop(100);
    let journal = home.path().join("state/lagtop/journal");
    fs::remove_dir_all(&journal).unwrap();
    fs::write(&journal, "in the way").unwrap();
    run(
        &home,
        "reset --group billing --all-topics --to-latest --execute",
    )
    .fails_with(1, "cannot write the journal");
    assert_eq!(commits(&home, "billing"), [40, 40]);
}

#[test]
fn a_reader_that_has_left_does_not_stop_a_change() {
    let home = shop(100);
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut reset = home.command(&words(
        "reset --group billing --all-topics --to-latest --execute",
    ));
    assert!(
        reset
            .stdout(writer)
            .stderr(Stdio::null())
            .status()
            .unwrap()
            .success()
    );
    assert_eq!(commits(&home, "billing"), [100, 100]);
}

#[test]
fn processes_share_the_journal_and_the_data_folder() {
    let home = shop(100);
    std::thread::scope(|scope| {
        for number in 0..4 {
            let line = format!("commit --group g{number} --topic orders:0 --offset 5 --execute");
            let home = &home;
            scope.spawn(move || run(home, &line).ok());
        }
    });
    let _server = home.serve();
    std::thread::scope(|scope| {
        for number in 0..8 {
            let line = format!("commit --group h{number} --topic orders:0 --offset 5 --execute");
            let home = &home;
            scope.spawn(move || run(home, &line).ok());
        }
    });
    let journal = run(&home, "journal").ok();
    assert_eq!(
        journal
            .lines()
            .filter(|line| line.contains(" done "))
            .count(),
        13,
        "{journal}"
    );
}
