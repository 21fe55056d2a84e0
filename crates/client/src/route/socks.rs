//! The client's side of SOCKS5's CONNECT (RFC 1928), with a password or without (RFC 1929).
//!
//! tokio-socks panics at a proxy that demands a password unasked, and hyper's errors cannot be told apart.

use std::{io, net::IpAddr};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use super::Address;

const VERSION: u8 = 5;
const NO_LOGIN: u8 = 0;
const PASSWORD: u8 = 2;
const PASSWORD_VERSION: u8 = 1;
const CONNECT: u8 = 1;
const IPV4: u8 = 1;
const NAME: u8 = 3;
const IPV6: u8 = 4;

pub enum Failure {
    NotSocks,
    Login,
    /// Why the proxy got no further.
    Beyond(&'static str),
}

impl From<io::Error> for Failure {
    fn from(_: io::Error) -> Self {
        Self::NotSocks
    }
}

pub async fn connect(
    socket: &mut TcpStream,
    login: Option<&[String; 2]>,
    server: &Address,
) -> Result<(), Failure> {
    let greeting: &[u8] = match login {
        Some(_) => &[VERSION, 2, NO_LOGIN, PASSWORD],
        None => &[VERSION, 1, NO_LOGIN],
    };
    match (exchange(socket, greeting).await?, login) {
        ([VERSION, NO_LOGIN], _) => {}
        ([VERSION, PASSWORD], Some([user, password])) => {
            let (user, password) = counted(user).zip(counted(password)).ok_or(Failure::Login)?;
            let request = [vec![PASSWORD_VERSION], user, password].concat();
            let [_, 0] = exchange(socket, &request).await? else {
                return Err(Failure::Login);
            };
        }
        ([VERSION, _], _) => return Err(Failure::Login),
        _ => return Err(Failure::NotSocks),
    }

    let (kind, host) = match server.host.parse() {
        Ok(IpAddr::V4(ip)) => (IPV4, Some(ip.octets().into())),
        Ok(IpAddr::V6(ip)) => (IPV6, Some(ip.octets().into())),
        Err(_) => (NAME, counted(&server.host)),
    };
    let host = host.ok_or(Failure::Beyond("its name is too long"))?;
    let request = [
        &[VERSION, CONNECT, 0, kind],
        &host[..],
        &server.port.to_be_bytes(),
    ]
    .concat();
    // OpenSSH has no reply for a failure.
    let hung_up = |_| Failure::Beyond("it hung up; if it is ssh, its own output says why");
    let bound_host_bytes = match exchange(socket, &request).await.map_err(hung_up)? {
        [VERSION, 0, _, IPV4] => 4,
        [VERSION, 0, _, IPV6] => 16,
        [VERSION, 0, _, NAME] => socket.read_u8().await?.into(),
        [VERSION, 2, ..] => return Err(Failure::Beyond("its rules forbid that")),
        [VERSION, 3, ..] => return Err(Failure::Beyond("network unreachable")),
        [VERSION, 4, ..] => return Err(Failure::Beyond("host unknown or unreachable")),
        [VERSION, 5, ..] => return Err(Failure::Beyond("connection refused")),
        [VERSION, 6, ..] => return Err(Failure::Beyond("timed out")),
        [VERSION, 1..=u8::MAX, ..] => return Err(Failure::Beyond("it gave no reason")),
        _ => return Err(Failure::NotSocks),
    };
    let mut bound = vec![0; bound_host_bytes + size_of::<u16>()];
    socket.read_exact(&mut bound).await?;
    Ok(())
}

async fn exchange<const N: usize>(socket: &mut TcpStream, request: &[u8]) -> io::Result<[u8; N]> {
    let mut reply = [0; N];
    socket.write_all(request).await?;
    socket.read_exact(&mut reply).await.map(|_| reply)
}

/// The text behind its length, if that fits a byte.
fn counted(text: &str) -> Option<Vec<u8>> {
    Some([&[text.len().try_into().ok()?], text.as_bytes()].concat())
}
