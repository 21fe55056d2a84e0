//! `lagtop demo`, in a terminal.

use rustix::process::Signal;

use crate::support::{Home, terminal::Terminal};

fn files_in(folder: &std::path::Path) -> usize {
    folder.read_dir().unwrap().count()
}

#[test]
fn a_newcomer_resets_and_starts_a_group_and_a_signal_leaves_nothing_behind() {
    let (home, temporary) = (Home::new(), tempfile::tempdir().unwrap());
    let variables = [("TMPDIR", temporary.path().to_str().unwrap())];
    let mut terminal = Terminal::with_variables(&home, &["demo", "no-consumers"], &variables);
    terminal.sees(&["archive", "no consumers"]);
    terminal
        .press("/archive\r")
        .sees(&["archive", "Empty", "0 members"]);
    terminal
        .press("Re")
        .sees(&["Replays"])
        .answers("y apply")
        .sees(&["read back"]);

    let report = [
        "lag",
        "-b",
        &terminal.address(),
        "--group",
        "archive",
        "--format",
        "json",
    ];
    assert_eq!(
        home.run(&report).json()["groups"][0]["partitions"][0]["committed"],
        0
    );
    terminal
        .press("O")
        .sees(&["archive", "Stable", "2 members"]);
    terminal.press("a").sees(&["archive-3 joined"]);

    assert_eq!(files_in(temporary.path()), 1);
    terminal.signal(Signal::TERM).ends();
    assert_eq!(files_in(temporary.path()), 0);
    assert_eq!(files_in(home.path()), 0, "no journal and no data");
}

#[test]
fn a_wrong_scenario_or_a_real_cluster_is_refused() {
    let home = Home::new();
    home.run(&["demo", "stuck"])
        .fails_with(2, "stuck-partition");
    home.run(&["demo", "--data-dir", "data"])
        .fails_with(2, "unexpected argument '--data-dir'");
}
