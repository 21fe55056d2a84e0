//! CRC-32C, which guards Kafka's batches and lagtop's own files.

use crc_fast::{CrcAlgorithm, Digest};

/// Of the parts end to end.
pub fn checksum(parts: &[&[u8]]) -> u32 {
    let mut digest = Digest::new(CrcAlgorithm::Crc32Iscsi);
    parts.iter().for_each(|part| digest.update(part));
    digest.finalize() as u32
}
