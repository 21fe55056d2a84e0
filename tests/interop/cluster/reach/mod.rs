//! One broker that takes a tunnel, Kerberos or IAM to reach. One test takes it through all, to start it once.

mod iam;
mod kdc;
mod kerberos;
mod tunnels;

use std::{
    io::{BufRead, BufReader},
    net::TcpStream,
    process::{Command, Stdio},
};

use tokio::net::TcpSocket;

use self::kdc::Kdc;
use super::scene::{Scene, find};
use crate::{
    kafka::{Cluster, Kafka, Setup, finish, reserve_port},
    support::{Home, Process, Ran, wait_until},
};

/// Advertises an address on which nothing listens.
const HIDDEN: &str = "HIDDEN";
/// Advertises `localhost`, so that there is a name to resolve.
const NAMED: &str = "NAMED";

#[test]
fn a_broker_that_is_hard_to_reach() {
    let (kdc, home) = (Kdc::start(), Home::new());
    // Keeps the advertised port ours, and closed.
    let closed = TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let dead = &closed.local_addr().unwrap().to_string();
    let setup = Setup::new(Kafka::Latest)
        .listener_advertised_as(HIDDEN, "PLAINTEXT", dead)
        .listener_advertised_as(NAMED, "PLAINTEXT", "localhost:{port}")
        .property("num.network.threads", 1)
        .property("connections.max.reauth.ms", 2_000);
    let kafka = iam::listening(kerberos::listening(setup, &kdc), &home).start();
    let scene = Scene::new(kafka.address());
    scene.topic("orders", 2);
    scene.produce("orders", &[4, 4]);
    scene.commit("billing", "orders", &[1, 1]);

    tunnels::the_only_broker_needs_no_flag_or_a_map(&kafka, dead);
    tunnels::each_kind_of_proxy_carries_every_connection(&kafka, dead);
    tunnels::the_recipe_for_ssh_works(&kafka, dead);
    iam::both_spellings_sign_as_the_plug_in_does(&kafka);
    iam::credentials_come_from_each_source_in_order(&kafka);
    iam::credentials_are_renewed(&kafka);
    kerberos::a_keytab_or_a_ticket_logs_in(&kafka, &kdc);
    kerberos::each_failure_names_its_hop(&kafka, kdc);
}

/// Someone with a home and an environment of their own, in which no real credential or tool can be found.
struct User {
    home: Home,
    variables: Vec<(&'static str, String)>,
}

impl User {
    fn new() -> Self {
        let user = Self {
            home: Home::new(),
            variables: Vec::new(),
        };
        std::fs::create_dir(user.path("bin")).unwrap();
        std::os::unix::fs::symlink("/bin/sh", user.path("bin/sh")).unwrap();
        user
    }

    fn with(mut self, name: &'static str, value: impl ToString) -> Self {
        self.variables.push((name, value.to_string()));
        self
    }

    fn path(&self, file: &str) -> String {
        self.home.path().join(file).display().to_string()
    }

    fn write(&self, file: &str, text: &str) -> &Self {
        let path = self.home.path().join(file);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
        self
    }

    fn command(&self, line: &str) -> Command {
        let mut command = self.home.command(&Vec::from_iter(line.split(' ')));
        (command.env_clear().envs(self.home.environment()))
            .env("PATH", self.path("bin"))
            .envs(self.variables.clone());
        command
    }

    /// Reports the lag, and checks that even the verbose log shows no secret.
    fn lag(&self, flags: &str) -> Ran {
        let ran = finish(
            self.command(&format!("lag --verbose --format json {flags}")),
            "",
        );
        assert!(!format!("{ran:?}").contains("-secret"), "{ran:#?}");
        ran
    }

    /// Returns the log.
    #[track_caller]
    fn gets_in(&self, flags: &str) -> String {
        let ran = self.lag(flags);
        let log = ran.stderr.clone();
        assert_eq!(find(&ran.json(), "billing").unwrap()["lag"], 6, "{log}");
        log
    }

    #[track_caller]
    fn is_told(&self, flags: &str, words: &[&str]) {
        let ran = self.lag(flags);
        let error = ran.stderr.lines().last().unwrap_or_default();
        println!("{error}");
        let has_all = words.iter().all(|words| error.contains(words));
        assert!(ran.code == Some(1) && has_all, "{words:?}: {ran:#?}");
    }

    /// Keeps polling until its log is `enough`, on connections that last.
    fn watches(&self, flags: &str, enough: impl Fn(&str) -> bool) -> String {
        const MOST_CONNECTIONS: usize = 6;
        let line = format!("export --verbose --interval=100ms --metrics=127.0.0.1:0 {flags}");
        let mut command = self.command(&line);
        let command = command.stdout(Stdio::null()).stderr(Stdio::piped());
        let mut exporter = Process(command.spawn().unwrap());
        let mut lines = BufReader::new(exporter.0.stderr.take().unwrap()).lines();
        let mut log = String::new();
        while !enough(&log) {
            log += &(lines.next().unwrap().unwrap() + "\n");
            assert!(
                connections(&log) <= MOST_CONNECTIONS && polls(&log) < 900,
                "{log}"
            );
        }
        log
    }
}

fn connections(log: &str) -> usize {
    log.matches(": connected in ").count()
}

fn polls(log: &str) -> usize {
    log.matches(": ListGroups ").count()
}

fn port_of(kafka: &Cluster, listener: &str) -> String {
    kafka.address_of(listener).replace("127.0.0.1:", "")
}

fn free_port() -> u16 {
    reserve_port().local_addr().unwrap().port()
}

/// Starts a server, with its output in `log`, and waits until it listens.
fn serve(command: &mut Command, port: u16, log: &str) -> Process {
    let output = std::fs::File::create(log).unwrap();
    let started = (command.stdout(output.try_clone().unwrap()).stderr(output)).spawn();
    let name = command.get_program().display();
    let mut server = Process(started.unwrap_or_else(|error| panic!("install {name}: {error}")));
    wait_until(&format!("{name} to listen"), || {
        let has_ended = server.0.try_wait().unwrap().is_some();
        assert!(!has_ended, "{}", std::fs::read_to_string(log).unwrap());
        TcpStream::connect(("127.0.0.1", port)).is_ok()
    });
    server
}
