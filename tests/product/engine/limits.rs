//! Clients that ask for too much, or do nothing, against an engine with 1 GiB and 1,024 descriptors.

use std::{
    io::{self, Read, Write},
    net::TcpStream,
};

use bytes::BufMut;

use super::*;
use crate::support::wait_for;

const MIB: usize = 1 << 20;
const PRODUCE: i16 = 0;
const FETCH: i16 = 1;
const API_VERSIONS: i16 = 18;
/// A list of one topic, `orders`, up to its list of partitions.
const ORDERS: &[u8] = b"\0\0\0\x01\0\x06orders";

fn confined(home: &Home) -> Server {
    serve_limited(home, "ulimit -d 1048576 && ulimit -n 1024")
}

fn connect(server: &Server) -> TcpStream {
    let stream = TcpStream::connect(&server.address).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream
}

pub fn request(key: i16, version: i16, body: &[u8]) -> Vec<u8> {
    let mut frame = Vec::new();
    frame.put_u32(10 + body.len() as u32);
    frame.put_i16(key);
    frame.put_i16(version);
    frame.put_bytes(0, 6);
    frame.put_slice(body);
    frame
}

/// `None` if the engine hung up.
pub fn reply(stream: &mut TcpStream) -> Option<Vec<u8>> {
    let mut length = [0; 4];
    if let Err(error) = stream.read_exact(&mut length) {
        assert_ne!(
            error.kind(),
            io::ErrorKind::WouldBlock,
            "neither answered nor closed"
        );
        return None;
    }
    let mut body = vec![0; u32::from_be_bytes(length) as usize];
    stream.read_exact(&mut body).unwrap();
    Some(body)
}

fn exchange(server: &Server, frame: &[u8]) -> Option<Vec<u8>> {
    let mut stream = connect(server);
    // The engine may hang up before all of it is sent.
    let _ = stream.write_all(frame);
    reply(&mut stream)
}

/// Version 3, to partition 0 of `orders`, which is named `times` times.
fn produce_request(batch: &[u8], times: usize) -> Vec<u8> {
    let entry = [&[0; 4][..], &(batch.len() as u32).to_be_bytes(), batch].concat();
    let no_transaction_acks_timeout = b"\xff\xff\0\x01\0\0\0\0";
    let count = (times as u32).to_be_bytes();
    request(
        PRODUCE,
        3,
        &[
            no_transaction_acks_timeout,
            ORDERS,
            &count,
            &entry.repeat(times),
        ]
        .concat(),
    )
}

/// A sound batch of 70 KiB whose zstd body expands to 2 GiB.
fn bomb() -> Vec<u8> {
    let body = zstd::bulk::compress(&vec![0; MIB], 1)
        .unwrap()
        .repeat(2_048);
    let (zstd_codec, no_producer, one_record) = ([0, 4], [0xff; 14], [0, 0, 0, 1]);
    let checked = [&zstd_codec[..], &[0; 20], &no_producer, &one_record, &body].concat();
    let mut batch = vec![0; 8];
    batch.put_u32(9 + checked.len() as u32);
    batch.put_slice(&[0, 0, 0, 0, 2]);
    batch.put_u32(crc32c::crc32c(&checked));
    batch.put_slice(&checked);
    batch
}

fn assert_serves(server: &Server) {
    produce(server, "alive", &[&"x".repeat(500_000)], &[]).unwrap();
    assert_eq!(consume(server, "alive").len(), 1);
}

#[test]
fn what_is_past_a_limit_is_refused_and_the_engine_lives() {
    let home = Home::new();
    let server = confined(&home);
    produce(&server, "orders", &["first"], &[]).unwrap();
    for (what, frame) in [
        ("a frame of 2 GiB", b"\x7f\xff\xff\xff\0\0".to_vec()),
        ("a negative length", b"\xff\xff\xff\xff\0\0".to_vec()),
        ("HTTP", b"GET / HTTP/1.1\r\n\r\n".to_vec()),
        (
            "a list of two billion topics",
            request(3, 1, b"\x7f\xff\xff\xff"),
        ),
        ("seven million partitions", produce_request(&[], 7 * MIB)),
    ] {
        assert_eq!(exchange(&server, &frame), None, "{what}");
    }

    let bomb = produce_request(&bomb(), 1);
    let mut streams: Vec<_> = (0..12).map(|_| connect(&server)).collect();
    streams
        .iter_mut()
        .for_each(|stream| stream.write_all(&bomb).unwrap());
    for stream in &mut streams {
        let message_too_large = [0, 10];
        assert_eq!(reply(stream).unwrap()[24..26], message_too_large);
    }

    let huge = home.run(&["topic", "create", "huge", "--partitions", "2000000000"]);
    huge.fails_with(1, "limit of 200000 partitions");
    assert_serves(&server);
}

#[test]
fn silent_slow_and_non_reading_clients_starve_nobody() {
    let home = Home::new();
    let server = confined(&home);
    produce(&server, "orders", &[&*"x".repeat(900_000); 2], &[]).unwrap();

    let mut fetch = vec![0xff; 4];
    [0, 0, i32::MAX]
        .into_iter()
        .for_each(|wait_min_max| fetch.put_i32(wait_min_max));
    fetch.put_slice(
        &[
            &[0],
            ORDERS,
            &[0, 0, 0, 1],
            &[0; 12],
            &i32::MAX.to_be_bytes(),
        ]
        .concat(),
    );
    let promises_60_mib = [&(60 * MIB as u32).to_be_bytes()[..], &[0; 100]].concat();
    let sends_half = [&promises_60_mib[..], &vec![0; 30 * MIB]].concat();
    let never_reads = request(FETCH, 4, &fetch).repeat(1_000);
    let mut idlers = Vec::new();
    for (count, bytes) in [
        (100, &[][..]),
        (100, &promises_60_mib),
        (40, &sends_half),
        (20, &never_reads),
    ] {
        for _ in 0..count {
            let mut stream = connect(&server);
            let _ = stream.write_all(bytes);
            idlers.push(stream);
        }
    }
    assert_serves(&server);
}

#[test]
fn connections_past_the_limit_are_closed_until_one_is_free() {
    let home = Home::new();
    home.write_config("[engine]\nmax.connections = 3\n");
    let server = home.serve();
    let greeting = request(API_VERSIONS, 0, &[]);
    let mut admitted: Vec<_> = (0..3).map(|_| connect(&server)).collect();
    assert_eq!(exchange(&server, &greeting), None);
    admitted.pop();
    wait_for("room", || exchange(&server, &greeting));
}

#[test]
fn more_partitions_than_descriptors_survive_a_kill() {
    const PARTITIONS: i32 = 1_200;
    let home = Home::new();
    home.write_config(&format!("[engine]\nnum.partitions = {PARTITIONS}\n"));
    let server = serve_limited(&home, "ulimit -n 256");
    let producer = producer(&server, &[]);
    let _idle: Vec<_> = (0..120).map(|_| connect(&server)).collect();
    for partition in 0..PARTITIONS {
        assert!(
            producer
                .send(
                    BaseRecord::<(), _>::to("wide")
                        .partition(partition)
                        .payload("x")
                )
                .is_ok()
        );
    }
    producer.flush(PATIENCE).unwrap();
    drop((producer, server));

    let server = serve_limited(&home, "ulimit -n 256");
    let (consumer, mut all) = (consumer(&server), TopicPartitionList::new());
    all.add_partition_range("wide", 0, PARTITIONS - 1);
    all.set_all_offsets(Offset::Offset(0)).unwrap();
    consumer.assign(&all).unwrap();
    let mut read = 0;
    wait_until("every partition's record", || {
        read += std::iter::from_fn(|| consumer.poll(MOMENT))
            .flatten()
            .count();
        read == PARTITIONS as usize
    });
}

#[test]
fn too_few_descriptors_are_named_at_the_start() {
    let home = Home::new();
    let script = r#"ulimit -n 100 && exec "$0" serve --listen 127.0.0.1:0"#;
    let mut command = assert_cmd::Command::new("bash");
    command
        .args(["-c", script, env!("CARGO_BIN_EXE_lagtop")])
        .envs(home.environment());
    let refused = command.timeout(PATIENCE).assert().code(1);
    let said = String::from_utf8_lossy(&refused.get_output().stderr);
    assert!(
        said.contains("only 100 files, and the engine needs 128"),
        "{said}"
    );
}
