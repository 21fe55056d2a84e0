//! Single requests, for what librdkafka will not send.

use std::{
    io::{Read, Write},
    net::TcpStream,
};

use bytes::{Bytes, BytesMut};
use kacrab_protocol::{
    KafkaString,
    generated::{ApiKey, RequestHeaderData, ResponseHeaderData},
    version::{request_header_version, response_header_version},
};

use super::scene::Scene;

pub fn text(text: &str) -> KafkaString {
    text.to_owned().into()
}

/// Sends one request, and returns the body of its reply.
pub fn ask(
    scene: &Scene,
    key: ApiKey,
    version: i16,
    write: impl FnOnce(&mut BytesMut, i16) -> kacrab_protocol::Result<()>,
) -> Bytes {
    let key = key as i16;
    let mut frame = BytesMut::new();
    let header = RequestHeaderData::default()
        .with_request_api_key(key)
        .with_request_api_version(version);
    header
        .with_client_id(Some(text("by-hand")))
        .write(&mut frame, request_header_version(key, version))
        .unwrap();
    write(&mut frame, version).unwrap();
    let mut socket = TcpStream::connect(&scene.address).unwrap();
    socket
        .write_all(&[&(frame.len() as u32).to_be_bytes()[..], &frame].concat())
        .unwrap();
    let mut length = [0; 4];
    socket.read_exact(&mut length).unwrap();
    let mut reply = vec![0; u32::from_be_bytes(length) as usize];
    socket.read_exact(&mut reply).unwrap();
    let mut reply = Bytes::from(reply);
    ResponseHeaderData::read(&mut reply, response_header_version(key, version)).unwrap();
    reply
}
