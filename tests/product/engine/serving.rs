//! Starting and stopping, and the mistakes that can be made there.

use std::{
    io::Write,
    net::{TcpListener, TcpStream},
};

use super::{limits::request, *};

#[test]
fn a_busy_port_suggests_watching_what_is_there() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    let home = Home::new();
    (home.run(&["serve", "--listen", &address])).fails_with(1, &format!("lagtop -b {address}"));
    assert!(!home.path().join("data").exists());
}

#[test]
fn a_folder_has_one_server_at_a_time_and_is_free_after_a_kill() {
    let home = Home::new();
    let first = home.serve();
    let again = home.run(&["serve", "--listen", &first.address]);
    again.fails_with(1, "another lagtop already serves");
    home.run(&["verify"]).fails_with(1, "Stop it first");
    drop(first);
    stop(home.serve());
    assert!(!home.path().join("data/lagtop/address").exists());
}

#[test]
fn wrong_addresses_and_settings_are_explained() {
    let home = Home::new();
    home.run(&["serve", "--listen", "0.0.0.0:0"])
        .fails_with(2, "--allow-remote");
    home.run(&["serve", "--listen", "9092"])
        .fails_with(2, "--listen takes HOST:PORT");
    let no_port = home.run(&[&SERVE[..], &["--advertise", "broker"]].concat());
    no_port.fails_with(2, "--advertise takes HOST:PORT");
    home.write_config("[engine]\nnum.partition = 3\n");
    home.run(&SERVE)
        .fails_with(1, "did you mean num.partitions?");
}

#[test]
fn clients_are_told_the_advertised_address() {
    let home = Home::new();
    let server =
        Server::start(home.command(&[&SERVE[..], &["--advertise", "engine.test:7"]].concat()));
    let mut stream = TcpStream::connect(&server.address).unwrap();
    let metadata = request(3, 0, &[0; 4]);
    stream.write_all(&metadata).unwrap();
    let reply = super::limits::reply(&mut stream).unwrap();
    assert!(
        reply
            .windows(15)
            .any(|bytes| bytes == b"engine.test\0\0\0\x07")
    );
}
