//! An entry's file: a header with the version and the CRC-32C of the rest, then one line of JSON.
//!
//! ```text
//! lagtop journal 3 1c291ca3
//! {"at":1769860800000,"user":"ops","group":"billing","rows":[...],...}
//! ```

use lagtop_common::format;

use super::Entry;

const MAGIC: &str = "lagtop journal ";
/// Version 2 added aborts and share groups, and 3 redrives.
const VERSION: u32 = 3;

pub(super) fn encode(entry: &Entry) -> Vec<u8> {
    let json =
        serde_json::to_string(entry).expect("an entry holds only strings and numbers") + "\n";
    let checksum = format::checksum(&[json.as_bytes()]);
    format!("{MAGIC}{VERSION} {checksum:08x}\n{json}").into_bytes()
}

pub(super) fn decode(id: u64, file: &[u8]) -> Result<Entry, String> {
    let damaged = || "it is damaged".to_owned();
    let text = String::from_utf8_lossy(file);
    let (header, json) = text.split_once('\n').ok_or_else(damaged)?;
    let mut fields = header.strip_prefix(MAGIC).ok_or_else(damaged)?.split(' ');
    match fields.next().and_then(|version| version.parse().ok()) {
        Some(1..=VERSION) => {}
        Some(newer) if newer > VERSION => {
            return Err(format!("it has version {newer}, from a newer lagtop"));
        }
        _ => return Err(damaged()),
    }
    if fields.next() != Some(&format!("{:08x}", format::checksum(&[json.as_bytes()]))) {
        return Err(damaged());
    }
    let entry = serde_json::from_str(json).map_err(|_| damaged())?;
    Ok(Entry { id, ..entry })
}

/// A commit as `{"offset": 7, "metadata": null}`, or `null`.
pub(super) mod commit {
    use std::sync::Arc;

    use lagtop_client::cluster::Stored;
    use lagtop_common::model::Offset;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    #[derive(Serialize, Deserialize)]
    struct Fields {
        offset: Offset,
        metadata: Option<Arc<str>>,
    }

    pub fn serialize<S: Serializer>(commit: &Option<Stored>, to: S) -> Result<S::Ok, S::Error> {
        let fields = |Stored { offset, metadata }| Fields { offset, metadata };
        commit.clone().map(fields).serialize(to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Stored>, D::Error> {
        let stored = |Fields { offset, metadata }| Stored { offset, metadata };
        Ok(Option::deserialize(from)?.map(stored))
    }
}
