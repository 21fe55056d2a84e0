//! Starting, looking about, and leaving the terminal as it was found.

use rustix::process::Signal;

use super::{ON_A_FREE_PORT, billing_is_behind};
use crate::support::{Home, terminal::Terminal, wait_until};

#[test]
fn without_a_terminal_it_points_to_the_report() {
    Home::new()
        .run(&ON_A_FREE_PORT)
        .fails_with(1, "`lagtop lag` prints the same rows");
}

#[test]
fn mistakes_in_the_settings_get_one_clear_message() {
    let home = Home::new();
    for (config, message) in [
        ("[dashboard]\ntheme = 'mine'", "there is no theme \"mine\""),
        (
            "[dashboard]\ninterval = '1ms'",
            "line 2, dashboard.interval",
        ),
        ("[keys]\nreset = 'q'", "\"q\" is also bound to reset"),
    ] {
        home.write_config(config);
        home.run(&ON_A_FREE_PORT).fails_with(1, message);
    }
    home.write_config("[dashboard]\ntheme = 'mine'");
    let themes = home.path().join("config/lagtop/themes");
    std::fs::create_dir(&themes).unwrap();
    std::fs::write(themes.join("mine.toml"), "surface = '#12'").unwrap();
    home.run(&ON_A_FREE_PORT)
        .fails_with(1, "mine.toml: line 1, surface: \"#12\" is not a colour");
    assert!(!home.path().join("data").exists());
}

#[test]
fn the_terminal_is_restored_however_it_is_asked_to_stop() {
    let home = Home::new();
    for signal in [
        None,
        Some(Signal::TERM),
        Some(Signal::INT),
        Some(Signal::HUP),
    ] {
        let mut terminal = Terminal::start(&home, &ON_A_FREE_PORT);
        let address = terminal.address();
        terminal.sees(&["bootstrap.servers=", &address]);
        match signal {
            Some(signal) => terminal.signal(signal),
            None => terminal.press("\x03"),
        };
        assert_eq!(terminal.ends(), 0, "{signal:?}");
    }
}

#[test]
fn quitting_asks_while_another_program_is_connected() {
    let home = Home::new();
    let mut terminal = Terminal::start(&home, &ON_A_FREE_PORT);
    let mut attached = Terminal::start(&home, &["-b", &terminal.address(), "--interval", "200ms"]);
    attached.sees(&["No consumer groups yet"]);
    terminal.sees(&["connection"]).press("q").sees(&["Quit?"]);
    assert_eq!(terminal.press("y").ends(), 0);
    attached.sees(&["offline", "old"]);
    assert_eq!(attached.press("q").ends(), 0);
}

#[test]
fn it_follows_the_size_the_mouse_and_rebound_keys() {
    let home = Home::new();
    let _server = billing_is_behind(&home);
    home.write_config("[keys]\nrecords = 'ctrl+o'");
    let mut terminal = Terminal::start(&home, &[]);
    terminal
        .sees(&["orders/0", "40", "100", "60"])
        .sees(&["ctrl+o records"]);
    terminal.resize(30, 8).sees(&["lagtop needs"]);
    terminal.resize(80, 24).sees(&["orders/0", "60"]);
    terminal.press("\x1b[<0;16;2M").sees(&["WORST LAG"]);
    terminal.press("1\x0f").sees(&["\"order\": 40"]);
    terminal.press("y").sees(&["Copied"]);
    // The value, indented, in base 64.
    assert!(
        terminal
            .output()
            .contains("\x1b]52;c;ewogICJvcmRlciI6IDQwCn0=\x07")
    );
}

#[test]
fn no_color_and_a_plain_locale_are_honoured() {
    let home = Home::new();
    let _server = billing_is_behind(&home);
    let variables = [("NO_COLOR", "1"), ("LC_ALL", "C")];
    let mut terminal = Terminal::with_variables(&home, &[], &variables);
    let output = terminal.sees(&["orders/0", "60"]).output();
    assert!(output.is_ascii() && !output.contains("38;5;") && !output.contains("38;2;"));
}

#[test]
fn saved_history_replays() {
    let home = Home::new();
    let _server = billing_is_behind(&home);
    let mut live = Terminal::start(&home, &["--interval", "100ms"]);
    let screen = live
        .sees(&["orders/0"])
        .press("w")
        .sees(&["lagtop replay", ".lagrec"])
        .screen();
    let file = screen
        .split_whitespace()
        .find(|word| word.ends_with(".lagrec"))
        .unwrap();

    let mut replay = Terminal::start(&home, &["replay", file]);
    replay.sees(&["orders/0", "40", "100", "60"]);
    replay.press("R").sees(&["A recording cannot be changed"]);
    assert_eq!(replay.press("q").ends(), 0);
}

#[test]
fn named_clusters_can_be_switched_between() {
    let (home, elsewhere) = (Home::new(), Home::new());
    let server = billing_is_behind(&elsewhere);
    home.write_config(&format!(
        "[clusters.production]\nbootstrap_servers = '{}'\ncolour = 'red'\nread_only = true",
        server.address
    ));
    let mut terminal = Terminal::start(&home, &ON_A_FREE_PORT);
    terminal.sees(&["No consumer groups yet"]).press("Cj\r");
    terminal
        .sees(&["production", "read-only"])
        .sees(&["orders/0", "60"]);
    terminal.press("R").sees(&["changes are turned off"]);
    terminal.press("Ck\r").sees(&["No consumer groups yet"]);
    wait_until("the header to change", || {
        !terminal.screen().contains("read-only")
    });
}

#[test]
fn clusters_off_screen_stay_watched_and_one_that_is_down_holds_up_no_other() {
    let (home, calm, troubled) = (Home::new(), Home::new(), Home::new());
    let (calm, troubled) = (calm.serve(), billing_is_behind(&troubled));
    // It takes connections, and never answers.
    let frozen = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let frozen = frozen.local_addr().unwrap().to_string();
    let clusters = [
        ("down", &frozen),
        ("eu", &calm.address),
        ("spare", &frozen),
        ("us", &troubled.address),
    ];
    let tables = clusters
        .map(|(name, address)| format!("[clusters.{name}]\nbootstrap_servers = '{address}'\n"));
    home.write_config(&format!(
        "{}[verdicts]\ngroup_stalled_after = '1s'",
        tables.concat()
    ));
    let flags = "--cluster down --cluster eu --cluster us --request-timeout 5m --interval 200ms";
    let mut terminal = Terminal::start(&home, &flags.split(' ').collect::<Vec<_>>());
    terminal
        .sees(&["Connecting to down"])
        .sees(&["trouble on us"])
        .press("C");
    terminal
        .sees(&["down", "connecting", "on screen"])
        .sees(&["eu", "no problems"]);
    terminal
        .sees(&["spare", "not opened"])
        .sees(&["us", "1 problem"]);
    terminal.press("jjj\r").sees(&["billing", "no consumers"]);
    terminal.press("Ckk\r").sees(&["No consumer groups"]);

    // Only a monitor that was kept can still show its figures.
    drop(troubled);
    terminal
        .press("Cjj\r")
        .sees(&["offline"])
        .sees(&["orders/0", "60"]);
    home.run(&["lag", "--cluster", "eu", "--cluster", "us"])
        .fails_with(2, "takes one --cluster");
    home.run(&["--cluster", "eu", "--cluster", "uk"])
        .fails_with(1, "no cluster uk");
}
