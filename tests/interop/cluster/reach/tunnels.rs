//! `--map`, and `--proxy` through microsocks, tinyproxy and OpenSSH.

use std::process::Command;

use super::{HIDDEN, NAMED, User, connections, free_port, polls, port_of, serve};
use crate::{
    kafka::{Cluster, finish},
    support::wait_until,
};

pub fn the_only_broker_needs_no_flag_or_a_map(kafka: &Cluster, dead: &str) {
    let (user, live) = (User::new(), kafka.address_of(HIDDEN));
    let log = user.gets_in(&format!("-b {live}"));
    let notice =
        format!("going on through {live}, since the cluster's only broker 0 at {dead} refused");
    assert_eq!(log.matches(&notice).count(), 1, "{log}");

    user.home.write_config(&format!(
        "[clusters.prod]\nbootstrap_servers = '{dead}'\nmap = ['{dead}={live}']\nread_only = true"
    ));
    for flags in [&format!("-b {dead} --map {dead}={live}"), "--cluster prod"] {
        assert!(!user.gets_in(flags).contains("going on"));
    }
    user.write(
        "slip.properties",
        &format!("bootstrap.servers={live}\nsecurity.protocl=SSL"),
    );
    let log = user.gets_in("--command-config slip.properties");
    assert!(
        log.contains("plaintext; did you mean security.protocol?"),
        "{log}"
    );
    let alias = format!("-b alias.invalid:1 --map alias.invalid:1={live}");
    let delete = user.command(&format!("delete-group --group billing --execute {alias}"));
    finish(delete, "").fails_with(1, "read_only in [clusters.prod]");
}

pub fn each_kind_of_proxy_carries_every_connection(kafka: &Cluster, dead: &str) {
    let (user, port) = (User::new(), port_of(kafka, NAMED));
    let (socks, http) = (free_port(), free_port());
    let mut command = Command::new("microsocks");
    command.args([
        "-i",
        "127.0.0.1",
        "-p",
        &socks.to_string(),
        "-u",
        "me",
        "-P",
        "socks-secret",
    ]);
    let microsocks = serve(&mut command, socks, &user.path("socks.log"));
    let settings = format!(
        "Listen 127.0.0.1\nPort {http}\nBasicAuth me http-secret\nConnectPort {port}\nLogLevel Connect\n"
    );
    user.write("tinyproxy.conf", &settings);
    let mut command = Command::new("tinyproxy");
    command.args(["-d", "-c", &user.path("tinyproxy.conf")]);
    let _tinyproxy = serve(&mut command, http, &user.path("http.log"));

    let through = |proxy: &str| format!("-b localhost:{port} --proxy {proxy}");
    let [socks, http] = [socks, http].map(|port| format!("127.0.0.1:{port}"));
    for (proxy, log, asked) in [
        (
            format!("socks5h://me:socks-secret@{socks}"),
            "socks.log",
            "connected to localhost",
        ),
        (
            format!("socks5://me:socks-secret@{socks}"),
            "socks.log",
            "connected to 127.0.0.1",
        ),
        (
            format!("http://me:http-secret@{http}"),
            "http.log",
            "CONNECT localhost",
        ),
    ] {
        let opened = connections(&user.gets_in(&through(&proxy)));
        wait_until(&format!("{opened} connections in {log}"), || {
            let log = std::fs::read_to_string(user.path(log)).unwrap();
            log.matches(&format!("{asked}:{port}")).count() >= opened
        });
    }
    let proxy = format!("socks5h://me:socks-secret@{socks}");
    let config =
        format!("[clusters.prod]\nbootstrap_servers = 'localhost:{port}'\nproxy = '{proxy}'");
    user.home.write_config(&config);
    user.watches("--cluster prod", |log| polls(log) >= 10);

    for (proxy, cause) in [
        (format!("socks5h://{socks}"), "wants a login"),
        (format!("http://{http}"), "wants a login"),
        (
            format!("socks5h://me:bad-secret@{socks}"),
            "refused the login",
        ),
        (format!("http://me:bad-secret@{http}"), "refused the login"),
        (format!("http://{socks}"), "does not speak HTTP"),
    ] {
        user.is_told(&through(&proxy), &["the proxy at 127.0.0.1:", cause]);
    }
    let dead = format!("-b {dead}");
    let beyond = "could not connect to it (connection refused)";
    user.is_told(&format!("{dead} --proxy {proxy}"), &[beyond]);
    let flags = format!("{dead} --proxy http://me:http-secret@{http}");
    user.is_told(&flags, &["403 Forbidden; have it allow CONNECT"]);
    (user.lag(&through("socks4://me:bad-secret@a:1"))).fails_with(2, "--proxy must start with");
    drop(microsocks);
    user.is_told(
        "--cluster prod",
        &[&format!("the proxy at {socks} refused the connection")],
    );
}

/// The server runs on the client's pipes, so only the client listens.
pub fn the_recipe_for_ssh_works(kafka: &Cluster, dead: &str) {
    let (user, port) = (User::new(), free_port());
    let key = user.path("key");
    let mut keygen = Command::new("ssh-keygen");
    keygen.args(["-q", "-t", "ed25519", "-N", "", "-f", &key]);
    finish(keygen, "").ok();
    // sshd needs it when it runs as root, and otherwise not.
    let _ = std::fs::create_dir("/run/sshd");
    let server = format!("HostKey {key}\nAuthorizedKeysFile {key}.pub\nStrictModes no\n");
    let client = format!(
        "ProxyCommand /usr/sbin/sshd -i -e -f {}\nIdentityFile {key}\nIdentitiesOnly yes\nIdentityAgent none\n\
         BatchMode yes\nStrictHostKeyChecking no\nUserKnownHostsFile {key}.hosts\n",
        user.path("sshd.conf")
    );
    user.write("sshd.conf", &server).write("ssh.conf", &client);

    let manual = include_str!("../../../../docs/tunnels.md").replace("1080", &port.to_string());
    let mut recipe = manual
        .lines()
        .skip_while(|line| !line.starts_with("ssh -N -D"));
    let [ssh, lagtop] = [(); 2].map(|()| recipe.next().unwrap().split_once(' ').unwrap().1);
    let mut command = Command::new("ssh");
    command
        .args(["-F", &user.path("ssh.conf")])
        .args(ssh.trim_end_matches(" &").split(' '));
    let _ssh = serve(&mut command, port, &user.path("ssh.log"));
    let at = |address: String| lagtop.replace("kafka-1.internal:9092", &address);
    user.gets_in(&at(format!("localhost:{}", port_of(kafka, NAMED))));
    let dead = at(dead.into());
    user.is_told(&dead, &["could not connect to it (it hung up"]);
}
