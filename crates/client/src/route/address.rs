//! A server's host and port.

use std::fmt;

use lagtop_common::model::text::printable;

const KAFKA_PORT: u16 = 9092;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    pub host: String,
    pub port: u16,
}

impl Address {
    /// Reads a bootstrap list. As in Kafka's clients, an entry may start with a listener's `NAME://`.
    pub fn parse_list(list: &str) -> Result<Vec<Self>, String> {
        if list.contains('@') {
            return Err(
                "a bootstrap address cannot hold a login; put it in a file for --command-config"
                    .into(),
            );
        }
        let entries = list
            .split([',', ' ', '\t', '\n'])
            .filter(|entry| !entry.is_empty());
        let parse = |entry| {
            Self::parse(entry, Some(KAFKA_PORT))
                .ok_or_else(|| format!("{entry:?} is not a broker address; write it as HOST:PORT"))
        };
        entries.map(parse).collect()
    }

    /// Whether the two are the same but for letter case.
    pub fn is(&self, other: &Self) -> bool {
        self.port == other.port && self.host.eq_ignore_ascii_case(&other.host)
    }

    pub fn parse(entry: &str, default_port: Option<u16>) -> Option<Self> {
        let entry = entry.split_once("://").map_or(entry, |(_, rest)| rest);
        let entry = entry.trim_end_matches('/');
        let (host, port) = match entry.rsplit_once(':') {
            Some((host, port)) if !entry.ends_with(']') => (host, port.parse().ok()?),
            _ => (entry, default_port?),
        };
        let host = host.trim_start_matches('[').trim_end_matches(']');
        let allowed = |c: char| c.is_ascii_alphanumeric() || ".-_:%".contains(c);
        (!host.is_empty() && host.chars().all(allowed) && port != 0).then(|| Self {
            host: host.to_owned(),
            port,
        })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let host = printable(&self.host);
        if host.contains(':') {
            write!(f, "[{host}]:{}", self.port)
        } else {
            write!(f, "{host}:{}", self.port)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_are_read_as_people_write_them() {
        let list = Address::parse_list("a:1, SASL_SSL://b.example:2,[::1]:3,c,[::1],").unwrap();
        let shown: Vec<_> = list.iter().map(Address::to_string).collect();
        assert_eq!(
            shown,
            ["a:1", "b.example:2", "[::1]:3", "c:9092", "[::1]:9092"]
        );
    }

    #[test]
    fn what_is_no_address_is_refused_and_a_login_is_not_echoed() {
        for list in [
            "a:port",
            "a:70000",
            "a:0",
            ":9092",
            "a/b:1",
            "me:hunter2@a:1",
        ] {
            assert!(!Address::parse_list(list).unwrap_err().contains("hunter2"));
        }
    }
}
