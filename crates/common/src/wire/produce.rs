//! Reads a Produce request. Unlike others it may be many megabytes long, so the codec's decoder, whose
//! memory grows with the number of entries, would let one frame take gigabytes.

use bytes::{Buf, Bytes};
use kacrab_protocol::{primitives::read_unsigned_varint, string};

use super::{WireError, messages::*};

const FIRST_FLEXIBLE_VERSION: i16 = 9;

/// Refuses more than `max_entries` topics and partitions together. Reads versions 3 to 12.
pub fn decode_produce(
    body: Bytes,
    version: i16,
    max_entries: usize,
) -> Result<ProduceRequestData, WireError> {
    let flexible = version >= FIRST_FLEXIBLE_VERSION;
    let mut reader = Reader {
        body,
        flexible,
        entries_left: max_entries,
    };
    Ok(ProduceRequestData {
        transactional_id: reader.string()?,
        acks: reader.body.try_get_i16()?,
        timeout_ms: reader.body.try_get_i32()?,
        topic_data: reader.array(|reader| {
            Ok(TopicProduceData {
                name: reader.string()?.unwrap_or_default(),
                partition_data: reader.array(|reader| {
                    Ok(PartitionProduceData {
                        index: reader.body.try_get_i32()?,
                        records: Some(reader.bytes()?),
                        ..Default::default()
                    })
                })?,
                ..Default::default()
            })
        })?,
        ..Default::default()
    })
}

struct Reader {
    body: Bytes,
    flexible: bool,
    entries_left: usize,
}

impl Reader {
    fn varint(&mut self) -> Result<usize, WireError> {
        Ok(read_unsigned_varint(&mut self.body).map_err(codec)? as usize)
    }

    /// A null reads as empty.
    fn length(&mut self) -> Result<usize, WireError> {
        Ok(match self.flexible {
            true => self.varint()?.saturating_sub(1),
            false => self.body.try_get_i32()?.max(0) as usize,
        })
    }

    fn take(&mut self, requested: usize) -> Result<Bytes, WireError> {
        let available = self.body.len();
        if requested > available {
            return Err(bytes::TryGetError {
                requested,
                available,
            }
            .into());
        }
        Ok(self.body.split_to(requested))
    }

    fn bytes(&mut self) -> Result<Bytes, WireError> {
        let length = self.length()?;
        self.take(length)
    }

    fn string(&mut self) -> Result<Option<super::KafkaString>, WireError> {
        match self.flexible {
            true => string::read_compact_nullable_string(&mut self.body).map_err(codec),
            false => string::read_nullable_string(&mut self.body).map_err(codec),
        }
    }

    fn array<T>(
        &mut self,
        entry: impl Fn(&mut Self) -> Result<T, WireError>,
    ) -> Result<Vec<T>, WireError> {
        let count = self.length()?;
        self.entries_left =
            (self.entries_left.checked_sub(count)).ok_or(WireError::TooManyEntries)?;
        (0..count)
            .map(|_| entry(self).and_then(|entry| self.skip_tags().map(|()| entry)))
            .collect()
    }

    fn skip_tags(&mut self) -> Result<(), WireError> {
        for _ in 0..if self.flexible { self.varint()? } else { 0 } {
            let (_tag, size) = (self.varint()?, self.varint()?);
            self.take(size)?;
        }
        Ok(())
    }
}

fn codec(error: impl Into<kacrab_protocol::ProtocolError>) -> WireError {
    error.into().into()
}

#[cfg(test)]
mod tests {
    use bytes::BytesMut;

    use super::*;
    use crate::wire::{Message, string};

    #[test]
    fn it_agrees_with_the_codec_up_to_its_limit() {
        let partition = PartitionProduceData::default()
            .with_index(3)
            .with_records(Some("batch".into()));
        let topic = TopicProduceData::default()
            .with_name(string("orders"))
            .with_partition_data(vec![partition; 2]);
        let request = ProduceRequestData::default()
            .with_acks(-1)
            .with_topic_data(vec![topic]);
        for version in 3..=12 {
            let mut body = BytesMut::new();
            request.encode(&mut body, version).unwrap();
            assert_eq!(
                decode_produce(body.clone().freeze(), version, 3).unwrap(),
                request
            );
            assert!(matches!(
                decode_produce(body.freeze(), version, 2),
                Err(WireError::TooManyEntries)
            ));
        }
    }
}
