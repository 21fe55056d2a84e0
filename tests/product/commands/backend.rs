//! Which cluster a command reaches, and what `config.toml` lets it do there.

use super::*;
use crate::support::{Server, terminal::Terminal};

const FORWARD: &str = "reset --group billing --all-topics --to-latest --execute";

#[test]
fn a_report_on_a_missing_folder_suggests_a_cluster_and_creates_nothing() {
    let home = Home::new();
    run(&home, "lag").fails_with(1, "-b");
    run(&home, "topic create orders --read-only").fails_with(1, "--read-only");
    assert_eq!(home.path().read_dir().unwrap().count(), 0);
}

#[test]
fn flags_that_choose_two_clusters_are_wrong_usage() {
    let home = Home::new();
    run(&home, "--cluster prod lag --data-dir here").fails_with(2, "choose different clusters");
    run(&home, "lag --command-config a --cluster prod").fails_with(2, "choose different clusters");
    run(&home, "lag --map a:1=b:2").fails_with(2, "need --bootstrap-server");
}

#[test]
fn a_dashboard_flag_before_a_command_is_not_passed_over() {
    run(&Home::new(), "--theme light demo").fails_with(2, "go after the name");
}

#[test]
fn a_named_clusters_guards_hold_by_name_and_by_address() {
    let home = shop(100);
    let server = home.serve();
    let configure = |guard: &str| {
        let servers = format!("bootstrap_servers = \"{}\"", server.address);
        home.write_config(&format!(
            "\u{feff}[clusters.prod]\r\n{servers}\r\n{guard} = true\r\n"
        ));
    };
    configure("read_only");
    for way in [
        "--cluster prod".to_owned(),
        format!("-b {}", server.address),
    ] {
        for change in [
            FORWARD,
            "undo --execute",
            "produce --topic orders",
            "topic create more",
            "topic delete orders --execute",
        ] {
            run(&home, &format!("{change} {way}")).fails_with(1, "read_only in [clusters.prod]");
        }
    }
    configure("protected");
    run(&home, "lag --cluster prdo").fails_with(1, "did you mean prod?");
    run(&home, &format!("{FORWARD} --cluster prod")).fails_with(1, "--confirm");
    run(&home, &format!("{FORWARD} --cluster prod --confirm audit")).fails_with(1, "protected");
    assert_eq!(commits(&home, "billing"), [40, 40]);
    run(
        &home,
        &format!("{FORWARD} --cluster prod --confirm billing"),
    )
    .ok();
    assert_eq!(commits(&home, "billing"), [100, 100]);
}

#[test]
fn a_protected_cluster_asks_for_the_name_at_a_terminal() {
    let home = shop(100);
    let server = home.serve();
    home.write_config(&format!(
        "[clusters.prod]\nbootstrap_servers = '{}'\nprotected = true",
        server.address
    ));
    for (typed, answer, status, offset) in [
        ("biling\r", "\"biling\" is not \"billing\"", 1, 40),
        ("billing\r", "changed and read back", 0, 100),
    ] {
        let mut terminal = Terminal::start(&home, &words(&format!("{FORWARD} --cluster prod")));
        terminal
            .sees(&["Type billing"])
            .press(typed)
            .sees(&[answer]);
        assert_eq!(terminal.ends(), status);
        assert_eq!(commits(&home, "billing"), [offset; 2]);
    }
}

#[test]
fn guards_hold_however_the_address_is_spelt_and_wherever_it_is_written() {
    let home = shop(100);
    let server = home.serve();
    let address = &server.address;
    let line = format!("bootstrap.servers=PLAINTEXT://{address}");
    std::fs::write(home.path().join("prod.properties"), line).unwrap();
    for setting in [
        format!("bootstrap_servers = '{address}'"),
        format!("properties.bootstrap.servers = '{address}'"),
        "command_config = '~/prod.properties'".to_owned(),
    ] {
        home.write_config(&format!("[clusters.prod]\nread_only = true\n{setting}"));
        for hosts in [address.clone(), format!("plaintext://{address}/")] {
            run(&home, &format!("{FORWARD} -b {hosts}")).fails_with(1, "read_only in");
        }
    }
}

#[test]
fn a_folder_of_authorities_may_be_named_from_home() {
    let home = Home::new();
    let server = home.serve();
    std::fs::create_dir(home.path().join("certs")).unwrap();
    let settings = "security.protocol=SSL\nssl.ca.location=~/certs";
    std::fs::write(home.path().join("tls"), settings).unwrap();
    let report = format!("lag -b {} --command-config tls", server.address);
    run(&home, &report).fails_with(1, "found no certificate to trust");
}

#[test]
fn a_broken_configuration_names_the_setting() {
    let home = Home::new();
    for (text, message) in [
        (
            "[clusters.prod]\nreadonly = true",
            "line 2, clusters.prod.readonly: unknown field",
        ),
        (
            "[verdicts]\nstalled_after = \"soon\"",
            "line 2, verdicts.stalled_after",
        ),
        ("[engine]\nnum.partitions = \"many\"", "num.partitions"),
        ("version = 2\n[future]", "version 2 is for a newer lagtop"),
    ] {
        home.write_config(text);
        run(&home, "topic list").fails_with(1, message);
    }
}

#[test]
fn engine_settings_take_kafkas_names() {
    let home = Home::new();
    home.write_config("[engine]\nnum.partitions = 3\n\"auto.create.topics.enable\" = false");
    run(&home, "produce --topic orders").fails_with(1, "no topic orders");
    run(&home, "topic create orders").ok();
    assert!(run(&home, "topic list").ok().contains(" 3 "));
}

#[test]
fn an_advertised_address_that_leads_to_another_cluster_is_never_used() {
    let (home, elsewhere) = (shop(100), Home::new());
    let prod = home.serve();
    let serve = format!("serve --listen 127.0.0.1:0 --advertise {}", prod.address);
    let staging = Server::start(elsewhere.command(&words(&serve)));
    let on_staging = |command| run(&home, &format!("{command} -b {}", staging.address));
    let report = on_staging("lag");
    assert!(report.stderr.contains("not to cluster"), "{report:?}");
    assert_eq!(report.ok(), "");
    for command in ["delete-group --group billing --execute", FORWARD] {
        on_staging(command).fails_with(1, "not to cluster");
    }
    assert_eq!(commits(&home, "billing"), [40, 40]);
}

#[test]
fn guards_follow_a_cluster_that_was_opened_to_any_address() {
    let (home, elsewhere) = (shop(100), shop(100));
    let (server, other) = (home.serve(), elsewhere.serve());
    let (address, alias) = (
        &server.address,
        server.address.replace("127.0.0.1", "localhost"),
    );
    let configure = |guard: &str| {
        home.write_config(&format!(
            "[clusters.alias]\nbootstrap_servers = '{alias}'\n\
             [clusters.prod]\nbootstrap_servers = '{address}'\n{guard} = true"
        ));
    };
    configure("read_only");
    run(&home, "lag --cluster prod").ok();
    for (guard, words) in [("read_only", "[clusters.prod]"), ("protected", "--confirm")] {
        configure(guard);
        for way in [&format!(" -b {alias}"), " --cluster alias", ""] {
            run(&home, &format!("{FORWARD}{way}")).fails_with(1, words);
        }
    }
    run(&home, &format!("{FORWARD} -b {}", other.address)).ok();
    drop(server);
    run(&home, FORWARD).fails_with(1, "--confirm");

    let stored = home.path().join("state/lagtop/clusters.json");
    std::fs::write(stored, r#"{"version": 2}"#).unwrap();
    run(&home, FORWARD).fails_with(1, "from a newer lagtop");
    assert_eq!(commits(&home, "billing"), [40, 40]);
}

#[test]
fn help_fits_each_command_and_a_bare_address_gets_a_hint() {
    let home = Home::new();
    assert!(run(&home, "--help").ok().contains("lagtop -b localhost"));
    for (command, shown, hidden) in [
        ("lag", "--bootstrap-server", "--listen"),
        ("serve", "--listen", "--command-config"),
        ("topic create", "--read-only", "--advertise"),
        ("man", "--dir", "--cluster"),
    ] {
        let help = run(&home, &format!("{command} --help")).ok();
        assert!(help.contains(shown) && !help.contains(hidden), "{help}");
    }
    run(&home, "completions bash --cluster prod").fails_with(2, "unexpected argument '--cluster'");
    run(&home, "--sync always lag").fails_with(2, "no use for --sync");
    run(&home, "serve -b 127.0.0.1:1").fails_with(2, "unexpected argument");
    run(&home, "-b 127.0.0.1:1 serve").fails_with(2, "leave it out");
    run(&home, "localhost:9092").fails_with(2, "put -b before it");
    run(&home, "lag localhost:9092").fails_with(2, "put -b before it");
}

#[test]
fn verbose_logs_requests_and_no_records() {
    let home = shop(100);
    let server = home.serve();
    let log = run(&home, "consume --topic orders --verbose").stderr;
    for event in ["connected in", "Fetch v"] {
        assert!(
            log.contains(&format!("{}: {event}", server.address)),
            "{log}"
        );
    }
    assert!(!log.contains("order"), "{log}");

    let mut terminal = Terminal::start(&home, &["--verbose"]);
    terminal.sees(&["billing"]).press("q");
    assert_eq!(terminal.ends(), 0);
    let log = std::fs::read_to_string(home.path().join("state/lagtop/verbose.log")).unwrap();
    assert!(log.contains("OffsetFetch v"), "{log}");
}
