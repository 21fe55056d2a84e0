//! The way from here to a server: straight, to another address than its own, or through a proxy.
//!
//! A route only decides where the socket goes. TLS and logins go on using the server's own name.

mod address;
mod proxy;
mod race;
mod socks;
mod tcp;
#[cfg(test)]
mod tests;

use std::{fmt, str::FromStr, time::Duration};

pub use address::Address;
use lagtop_common::model::human;
pub use proxy::Proxy;
pub use race::first_success;
use serde::Deserialize;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
};

/// A socket, with or without TLS.
pub trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}

impl<S: AsyncRead + AsyncWrite + Unpin + Send> Stream for S {}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Route {
    /// The first one for an address counts.
    maps: Vec<Mapping>,
    proxy: Option<Proxy>,
}

/// `ADVERTISED=REACHABLE`.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct Mapping {
    advertised: Address,
    reachable: Address,
}

/// Why there is no socket, as the rest of a sentence about the server.
#[derive(Debug, thiserror::Error)]
#[error("{words}")]
pub struct Unreached {
    pub hop: Hop,
    /// Whether the time ran out, as opposed to an answer coming.
    pub is_silence: bool,
    words: String,
}

/// Where the way ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hop {
    Proxy,
    ProxyLogin,
    Server,
}

impl Route {
    pub fn new(maps: Vec<Mapping>, proxy: Option<Proxy>) -> Result<Self, String> {
        let route = Self { maps, proxy };
        let is_overruled = |map: &&Mapping| !route.reachable(&map.advertised).is(&map.reachable);
        match route.maps.iter().find(is_overruled) {
            Some(map) => Err(format!(
                "{} is mapped to two addresses; keep one",
                map.advertised
            )),
            None => Ok(route),
        }
    }

    /// This route, and `other` for whatever it leaves open.
    pub fn or(mut self, other: Self) -> Self {
        self.maps.extend(other.maps);
        self.proxy = self.proxy.or(other.proxy);
        self
    }

    pub fn reachable<'a>(&'a self, address: &'a Address) -> &'a Address {
        let map = self.maps.iter().find(|map| map.advertised.is(address));
        map.map_or(address, |map| &map.reachable)
    }

    pub fn maps(&self, address: &Address) -> bool {
        self.reachable(address) != address
    }

    pub fn has_proxy(&self) -> bool {
        self.proxy.is_some()
    }

    /// The address for a message, with where it is dialled if that differs.
    pub fn name(&self, address: &Address) -> String {
        match self.maps(address) {
            true => format!("{address} (mapped to {})", self.reachable(address)),
            false => address.to_string(),
        }
    }

    pub async fn connect(
        &self,
        address: &Address,
        patience: Duration,
    ) -> Result<TcpStream, Unreached> {
        let address = self.reachable(address);
        match &self.proxy {
            Some(proxy) => proxy.connect(address, patience).await,
            None => tcp::connect(address, patience).await,
        }
    }
}

impl From<Proxy> for Route {
    fn from(proxy: Proxy) -> Self {
        Self {
            maps: Vec::new(),
            proxy: Some(proxy),
        }
    }
}

impl Unreached {
    fn at(hop: Hop, words: impl Into<String>) -> Self {
        Self {
            hop,
            is_silence: false,
            words: words.into(),
        }
    }

    fn silence(waited: Duration) -> Self {
        let words = format!("did not answer within {}", human::span(waited));
        Self {
            is_silence: true,
            ..Self::at(Hop::Server, words)
        }
    }
}

impl FromStr for Mapping {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let side = |side: &str| Address::parse(side.trim(), None);
        let sides = text.split_once('=');
        let (advertised, reachable) = sides
            .and_then(|(left, right)| side(left).zip(side(right)))
            .ok_or("write it as ADVERTISED=REACHABLE, like kafka-1:9092=localhost:19092")?;
        Ok(Self {
            advertised,
            reachable,
        })
    }
}

impl TryFrom<String> for Mapping {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl fmt::Display for Mapping {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.advertised, self.reachable)
    }
}
