//! Fetches a schema and its references from a registry that speaks Confluent's API.

use std::collections::HashSet;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;

use super::{
    framing::SchemaId,
    schema::{Format, MAX_SCHEMA_BYTES, Text},
};
use crate::watch::cluster::Registry;

const MAX_REFERENCES: usize = 200;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Registered {
    pub schema: String,
    pub schema_type: Option<Format>,
    references: Option<Vec<Reference>>,
}

#[derive(Deserialize)]
struct Reference {
    name: String,
    subject: String,
    version: i32,
}

pub enum Failure {
    /// Asking for another schema would go no better.
    Outage(String),
    Schema(String),
}

/// The schema, and its references with each after those that it refers to.
pub async fn fetch(
    registry: &dyn Registry,
    id: SchemaId,
) -> Result<(Registered, Vec<Text>), Failure> {
    let path = match id {
        SchemaId::Number(number) => format!("/schemas/ids/{number}"),
        SchemaId::Guid(guid) => format!("/schemas/guids/{guid}"),
    };
    let main = get(registry, &path, || id.to_string()).await?;
    let (mut seen, mut texts, mut bytes) = (HashSet::new(), Vec::new(), main.schema.len());
    let (mut name, mut current, mut referrers) = (String::new(), main, Vec::new());
    loop {
        match current.references.as_mut().and_then(Vec::pop) {
            Some(reference) if !seen.insert(reference.name.clone()) => {}
            Some(_) if seen.len() > MAX_REFERENCES || bytes > MAX_SCHEMA_BYTES => {
                let why = format!("{id} has over 200 references, or over 4 MiB of them");
                return Err(Failure::Schema(why));
            }
            Some(reference) => {
                let (subject, version) = (&reference.subject, reference.version);
                let encoded = utf8_percent_encode(subject, NON_ALPHANUMERIC);
                // Old records may need a version that has been soft-deleted since.
                let path = format!("/subjects/{encoded}/versions/{version}?deleted=true");
                let what = || format!("version {version} of {subject:.200}, which {id} refers to");
                let next = get(registry, &path, what).await?;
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

async fn get(
    registry: &dyn Registry,
    path: &str,
    what: impl Fn() -> String,
) -> Result<Registered, Failure> {
    let body = registry.get(path).await.map_err(Failure::Outage)?;
    let body = body.ok_or_else(|| Failure::Schema(format!("the registry has no {}", what())))?;
    serde_json::from_slice(&body).map_err(|_| {
        let why = "the registry's answer is not an Avro, Protobuf or JSON schema; check its URL";
        Failure::Schema(why.to_owned())
    })
}
