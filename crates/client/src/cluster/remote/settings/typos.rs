//! Signs that a properties file meant more security than it gets. Unknown keys are otherwise passed over.

use lagtop_common::model::text::printable;

use super::{Properties, keys};

/// Kafka's own, and as near to one of ours as a slip.
const LOOKALIKES: &[&str] = &["ssl.crl.location"];
const MAX_EDITS: usize = 2;
const MAX_WARNINGS: usize = 4;

pub fn warnings(properties: &Properties) -> Vec<String> {
    let is_set = |key: &str| properties.sources.contains_key(key);
    let mut typos: Vec<_> = (properties.sources.keys())
        .filter(|key| !keys::KNOWN.contains(&key.as_str()) && !LOOKALIKES.contains(&key.as_str()))
        .filter_map(|key| Some((key, meant_by(key)?)))
        .filter(|(_, meant)| !is_set(keys::canonical(meant)))
        .collect();
    typos.sort_by_key(|(_, meant)| *meant != keys::PROTOCOL);
    let mut warnings: Vec<_> = (typos.iter().take(MAX_WARNINGS))
        .map(|(key, meant)| {
            let outcome = match *meant {
                keys::PROTOCOL => ", so the connection is in plaintext",
                _ => "",
            };
            let key = printable(key);
            format!("the property {key:.80} is passed over{outcome}; did you mean {meant}?")
        })
        .collect();
    let needs_protocol = |key: &&&str| is_set(key) && is_about_security(key);
    if !is_set(keys::PROTOCOL)
        && typos.iter().all(|(_, meant)| *meant != keys::PROTOCOL)
        && let Some(key) = keys::KNOWN.iter().find(needs_protocol)
    {
        warnings.push(format!(
            "{key} has no effect, and the connection is in plaintext; set {} to SSL, SASL_SSL or SASL_PLAINTEXT",
            keys::PROTOCOL
        ));
    }
    warnings
}

fn is_about_security(key: &str) -> bool {
    matches!(key.split('.').next(), Some("security" | "ssl" | "sasl"))
}

fn meant_by(key: &str) -> Option<&'static str> {
    let key = key.to_lowercase().replace(['_', '-'], ".");
    // As Connect, Spring and containers spell it.
    if key.ends_with(keys::PROTOCOL) {
        return Some(keys::PROTOCOL);
    }
    let spellings = (keys::KNOWN.iter()).chain(keys::ALIASES.iter().map(|(alias, _)| alias));
    spellings
        .filter(|known| is_about_security(known) && known.len().abs_diff(key.len()) <= MAX_EDITS)
        .map(|known| (strsim::osa_distance(&key, known), *known))
        .filter(|(edits, _)| *edits <= MAX_EDITS)
        .min()
        .map(|(_, known)| known)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn warned(text: &str) -> Vec<String> {
        warnings(&Properties::parse(text.as_bytes()).unwrap())
    }

    #[test]
    fn a_slip_in_a_security_key_gets_one_warning() {
        const PLAINTEXT: &str = "in plaintext; did you mean security.protocol?";
        for (text, words) in [
            ("security.protocl=SSL\nsasl.password=hunter2", PLAINTEXT),
            ("KAFKA_SECURITY_PROTOCOL=SSL", PLAINTEXT),
            ("consumer.security.protocol=SSL", PLAINTEXT),
            ("sasl.password=hunter2", "sasl.password has no effect"),
            (
                "security.protocol=SSL\nssl.ca.locaiton=a",
                "mean ssl.ca.location?",
            ),
        ] {
            let warnings = warned(text);
            assert!(
                matches!(&warnings[..], [one] if one.contains(words)),
                "{warnings:?}"
            );
        }
    }

    #[test]
    fn kafkas_other_keys_get_none() {
        let text = "security.protocol=SSL\nproducer.security.protocol=SSL\nssl.protocol=TLS\nssl.provider=a\n\
            ssl.crl.location=a\nsecurity.providers=a\nsasl.login.class=a\nssl.engine.location=a\nacks=all";
        assert_eq!(warned(text), [""; 0]);
    }
}
