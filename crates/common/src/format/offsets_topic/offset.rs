//! The value of a committed offset.

use std::sync::Arc;

use super::{DecodeError, Reader, Value, Writer};
use crate::model::{Offset, Timestamp, TopicId};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OffsetValue {
    pub offset: Offset,
    pub leader_epoch: Option<i32>,
    /// `None` when blank.
    pub metadata: Option<Arc<str>>,
    pub committed_at: Timestamp,
    /// Set when the commit named its own retention. Kafka stores that only in a version that has no
    /// room for `leader_epoch` or `topic_id`.
    pub expires_at: Option<Timestamp>,
    pub topic_id: Option<TopicId>,
}

const WITH_EXPIRY: i16 = 1;

impl Value for OffsetValue {
    const NEWEST_VERSION: i16 = 4;
    const FLEXIBLE_FROM: i16 = 4;

    fn read(reader: &mut Reader, version: i16) -> Result<Self, DecodeError> {
        let offset = reader.i64()?;
        let leader_epoch = if version >= 3 { reader.i32()? } else { -1 };
        let metadata = reader.str()?;
        let committed_at = Timestamp(reader.i64()?);
        let expires_at = match version {
            WITH_EXPIRY => reader.i64()?,
            _ => -1,
        };
        let topic_id = reader.end()?.map(|mut tag| tag.topic_id()).transpose()?;
        Ok(Self {
            offset,
            leader_epoch: (leader_epoch >= 0).then_some(leader_epoch),
            metadata: (!metadata.is_empty()).then(|| metadata.into()),
            committed_at,
            expires_at: (expires_at != -1).then_some(Timestamp(expires_at)),
            topic_id: topic_id.filter(|id| id.0 != [0; 16]),
        })
    }

    fn write(&self, writer: &mut Writer) {
        writer.i64(self.offset);
        if self.expires_at.is_none() {
            writer.i32(self.leader_epoch.unwrap_or(-1));
        }
        writer.str(self.metadata.as_deref().unwrap_or_default());
        writer.i64(self.committed_at.0);
        match (self.expires_at, self.topic_id) {
            (Some(expires_at), _) => writer.i64(expires_at.0),
            (None, Some(id)) => writer.end_with(|tag| tag.topic_id(id)),
            (None, None) => writer.end(),
        }
    }

    fn version(&self) -> i16 {
        match self.expires_at {
            Some(_) => WITH_EXPIRY,
            None => Self::NEWEST_VERSION,
        }
    }
}
