//! Where a producer with the same client properties would put a key.

use crc_fast::CrcAlgorithm;
use lagtop_common::{format::partition_of_key, model::text::printable};

use super::Partitioner;

impl Partitioner {
    /// As Kafka's Java client and librdkafka do, before the remainder by `count` is taken. `None` where they would
    /// pick a partition by chance.
    pub fn hash(&self, key: Option<&[u8]>, count: usize) -> Result<Option<usize>, String> {
        let murmur2 = |key: &[u8]| partition_of_key(key, count as i32) as usize;
        let crc32 = |key: &[u8]| crc_fast::checksum(CrcAlgorithm::Crc32IsoHdlc, key) as usize;
        Ok(match self {
            Self::Murmur2Random => key.map(murmur2),
            Self::Murmur2 => Some(murmur2(key.unwrap_or_default())),
            Self::ConsistentRandom => key.filter(|key| !key.is_empty()).map(crc32),
            Self::Consistent => Some(crc32(key.unwrap_or_default())),
            Self::Fnv1aRandom => key.map(fnv1a),
            Self::Fnv1a => Some(fnv1a(key.unwrap_or_default())),
            Self::Random => None,
            Self::Other(_) if key.is_none() => None,
            Self::Other(name) => {
                return Err(format!(
                    "lagtop cannot run the partitioner {:.200}",
                    printable(name)
                ));
            }
        })
    }
}

/// With the sign dropped, as in Sarama.
fn fnv1a(key: &[u8]) -> usize {
    let step = |hash: u32, byte: &u8| (hash ^ u32::from(*byte)).wrapping_mul(0x0100_0193);
    key.iter()
        .fold(0x811c_9dc5, step)
        .cast_signed()
        .unsigned_abs() as usize
}
