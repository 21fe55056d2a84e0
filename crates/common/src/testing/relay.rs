//! Stands in front of one broker on loopback, and makes it look as old as a test wants.

use tokio::{
    io::{self, AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};

use crate::wire::ApiKey;

/// The newest version to advertise of each request named.
pub type Ceilings = &'static [(ApiKey, i16)];

/// Returns the address to use in place of `broker`. It serves until the test's runtime ends.
pub async fn start(broker: &str, ceilings: Ceilings) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (address, broker) = (listener.local_addr().unwrap(), broker.to_owned());
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(relay(client, broker.clone(), ceilings));
        }
    });
    address.to_string()
}

async fn relay(mut client: TcpStream, broker: String, ceilings: Ceilings) -> io::Result<()> {
    let mut broker = TcpStream::connect(broker).await?;
    client.set_nodelay(true)?;
    broker.set_nodelay(true)?;
    let [theirs, ours] = [broker.peer_addr()?, client.local_addr()?]
        .map(|address| [&b"127.0.0.1\0\0"[..], &address.port().to_be_bytes()].concat());
    let ((mut requests, mut to_client), (mut replies, mut to_broker)) =
        (client.split(), broker.split());
    let answer = async {
        let mut is_greeting = true;
        loop {
            let length = replies.read_u32().await?;
            let mut frame = vec![0; length as usize];
            replies.read_exact(&mut frame).await?;
            if std::mem::take(&mut is_greeting) {
                cap(&mut frame, ceilings);
            }
            // The client would otherwise follow the metadata past the relay.
            while let Some(at) = frame.windows(theirs.len()).position(|it| it == theirs) {
                frame[at..at + ours.len()].copy_from_slice(&ours);
            }
            let frame = [&length.to_be_bytes()[..], &frame].concat();
            to_client.write_all(&frame).await?;
        }
    };
    tokio::select! {
        ended = answer => ended,
        ended = io::copy(&mut requests, &mut to_broker) => ended.map(drop),
    }
}

/// Version 0 of an ApiVersions reply has ten bytes, and then a key, a minimum and a maximum for each request.
fn cap(frame: &mut [u8], ceilings: Ceilings) {
    for entry in frame[10..].chunks_exact_mut(6) {
        let is_named = |(key, _): &&(ApiKey, i16)| entry[..2] == (*key as i16).to_be_bytes();
        if let Some((_, ceiling)) = ceilings.iter().find(is_named) {
            let newest = i16::from_be_bytes([entry[4], entry[5]]).min(*ceiling);
            entry[4..].copy_from_slice(&newest.to_be_bytes());
        }
    }
}
