//! Fetches a schema and its references from a registry that speaks Confluent's API.

use std::collections::HashSet;

use lagtop_common::model::TopicName;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;

use super::{
    framing::{Part, SchemaId},
    schema::{Format, MAX_SCHEMA_BYTES, Text},
};
use crate::cluster::{Registry, RegistryError};

const MAX_REFERENCES: usize = 200;
pub const NEEDS_FILE: &str =
    "lagtop does not ask this kind of registry; name a schema file under [schemas] in config.toml";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');

/// Where an id was met. Ids are unique only within a context, which the registry finds by the subject.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Subject {
    pub topic: TopicName,
    pub part: Part,
    /// The bytes may as well be a plain number, so the id counts only if it is registered under this very subject.
    pub needs_proof: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Registered {
    pub schema: String,
    pub schema_type: Option<Format>,
    references: Option<Vec<Reference>>,
    /// With its context, as in `:.eu:orders-value`.
    subject: Option<String>,
}

#[derive(Deserialize)]
struct Reference {
    name: String,
    subject: String,
    version: i32,
}

#[derive(Deserialize)]
struct Version {
    subject: String,
}

/// The schema, and its references with each after those that it refers to.
pub async fn fetch(
    registry: &dyn Registry,
    id: SchemaId,
    subject: &Subject,
) -> Result<(Registered, Vec<Text>), RegistryError> {
    let name = format!("{}-{}", subject.topic, subject.part.name());
    let query = format!("?subject={}", utf8_percent_encode(&name, ESCAPED));
    let path = match id {
        SchemaId::Number(number) => format!("/schemas/ids/{number}"),
        SchemaId::Guid(guid) => format!("/schemas/guids/{guid}"),
        SchemaId::Glue(_) | SchemaId::Apicurio(_) => {
            return Err(RegistryError::Schema(NEEDS_FILE.into()));
        }
    };
    if subject.needs_proof {
        let body = registry
            .get(&format!("{path}/versions{query}&deleted=true"))
            .await?;
        let versions: Vec<Version> =
            serde_json::from_slice(&body.unwrap_or_default()).unwrap_or_default();
        if !versions
            .iter()
            .any(|it| split_context(&it.subject).1 == name)
        {
            return Err(RegistryError::Schema(format!("{name} has no {id}")));
        }
    }
    let main = get(registry, &(path + &query), || id.to_string()).await?;
    let (mut seen, mut texts, mut bytes) = (HashSet::new(), Vec::new(), main.schema.len());
    let (mut name, mut current, mut referrers) = (String::new(), main, Vec::new());
    loop {
        match current.references.as_mut().and_then(Vec::pop) {
            Some(reference) if !seen.insert(reference.name.clone()) => {}
            Some(_) if seen.len() > MAX_REFERENCES || bytes > MAX_SCHEMA_BYTES => {
                let why = format!("{id} has over 200 references, or over 4 MiB of them");
                return Err(RegistryError::Schema(why));
            }
            Some(reference) => {
                // A reference that names no context has that of its referrer.
                let (context, _) = split_context(current.subject.as_deref().unwrap_or_default());
                let subject = match split_context(&reference.subject) {
                    ("", name) => format!("{context}{name}"),
                    _ => reference.subject,
                };
                let (encoded, version) =
                    (utf8_percent_encode(&subject, ESCAPED), reference.version);
                // Old records may need a version that has been soft-deleted since.
                let path = format!("/subjects/{encoded}/versions/{version}?deleted=true");
                let what = || format!("version {version} of {subject:.200}, which {id} refers to");
                let mut next = get(registry, &path, what).await?;
                next.subject = Some(subject);
                bytes += next.schema.len();
                referrers.push((name, current));
                (name, current) = (reference.name, next);
            }
            None => {
                let Some(referrer) = referrers.pop() else {
                    return Ok((current, texts));
                };
                let text = current.schema;
                texts.push(Text { name, text });
                (name, current) = referrer;
            }
        }
    }
}

/// `:.eu:orders-value` is `:.eu:` and `orders-value`. The default context is blank.
fn split_context(subject: &str) -> (&str, &str) {
    let end = subject.strip_prefix(":.").and_then(|rest| rest.find(':'));
    subject.split_at(end.map_or(0, |end| end + ":.:".len()))
}

async fn get(
    registry: &dyn Registry,
    path: &str,
    what: impl Fn() -> String,
) -> Result<Registered, RegistryError> {
    let body = registry.get(path).await?;
    let body =
        body.ok_or_else(|| RegistryError::Schema(format!("the registry has no {}", what())))?;
    serde_json::from_slice(&body).map_err(|_| {
        let why = "the registry's answer is not an Avro, Protobuf or JSON schema; check its URL";
        RegistryError::Schema(why.to_owned())
    })
}
