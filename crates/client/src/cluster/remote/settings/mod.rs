//! How to reach one cluster, worked out from Kafka client properties before anything connects.

pub mod files;
mod jaas;
pub mod keys;
mod properties;
pub mod registry;
mod source;
mod typos;
mod values;

use std::time::Duration;

pub use jaas::Jaas;
use lagtop_common::wire::{self, KafkaString};
pub use properties::Properties;
pub use source::{Source, output_of};
pub use values::Values;

use super::security::{Sasl, Tls};
use crate::{
    cluster::Partitioner,
    route::{Address, Route},
};

/// A third of Java's default: someone is watching, and a silent broker is itself the news.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Settings {
    /// Never empty.
    pub bootstrap: Vec<Address>,
    pub route: Route,
    pub client_id: KafkaString,
    /// For connecting, and for each reply.
    pub timeout: Duration,
    pub partitioner: Partitioner,
    pub tls: Option<Tls>,
    pub sasl: Option<Sasl>,
}

impl Settings {
    pub async fn new(bootstrap: Option<&str>, properties: &Properties) -> Result<Self, String> {
        let values = Values::resolve(properties).await?;
        let list = bootstrap
            .or(values.get(keys::BOOTSTRAP))
            .unwrap_or_default();
        let bootstrap = Address::parse_list(list)?;
        if bootstrap.is_empty() {
            return Err("no broker is named; pass -b HOST:PORT or set bootstrap.servers".into());
        }
        let protocol = values.get(keys::PROTOCOL).unwrap_or("PLAINTEXT");
        let (tls, sasl) = match protocol.to_uppercase().as_str() {
            "PLAINTEXT" => (false, false),
            "SSL" => (true, false),
            "SASL_PLAINTEXT" => (false, true),
            "SASL_SSL" => (true, true),
            _ => {
                return Err(format!(
                    "security.protocol is {protocol:?}; use PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL"
                ));
            }
        };
        for warning in typos::warnings(properties) {
            tracing::warn!("{warning}");
        }
        Ok(Self {
            bootstrap,
            route: properties.route.clone(),
            client_id: wire::string(values.get(keys::CLIENT_ID).unwrap_or("lagtop")),
            timeout: values
                .get(keys::TIMEOUT)
                .map_or(Ok(DEFAULT_TIMEOUT), timeout)?,
            partitioner: partitioner(&values),
            sasl: sasl.then(|| Sasl::new(&values)).transpose()?,
            tls: tls.then(|| Tls::for_brokers(&values)).transpose()?,
        })
    }
}

/// One that is not known is no error until a key has to be placed.
fn partitioner(values: &Values) -> Partitioner {
    const JAVA: &str = "org.apache.kafka.clients.producer.";
    let name = values
        .get(keys::PARTITIONER)
        .or(values.get(keys::PARTITIONER_CLASS));
    match name.map(|name| name.trim_start_matches(JAVA)) {
        None if values.flag(keys::IGNORES_KEYS) == Ok(Some(true)) => Partitioner::Random,
        None | Some("murmur2_random" | "internals.DefaultPartitioner") => {
            Partitioner::Murmur2Random
        }
        Some("murmur2") => Partitioner::Murmur2,
        Some("consistent_random") => Partitioner::ConsistentRandom,
        Some("consistent") => Partitioner::Consistent,
        Some("fnv1a_random") => Partitioner::Fnv1aRandom,
        Some("fnv1a") => Partitioner::Fnv1a,
        Some("random" | "RoundRobinPartitioner" | "UniformStickyPartitioner") => {
            Partitioner::Random
        }
        Some(other) => Partitioner::Other(other.to_owned()),
    }
}

fn timeout(millis: &str) -> Result<Duration, String> {
    match millis.parse::<i32>() {
        Ok(millis @ 1..) => Ok(Duration::from_millis(millis.unsigned_abs().into())),
        _ => Err(format!(
            "{} is {millis:?}; give a number of milliseconds above 0",
            keys::TIMEOUT
        )),
    }
}

#[cfg(test)]
mod tests;
