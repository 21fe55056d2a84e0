//! The value that holds a whole classic group, as it stood when a generation settled.

use bytes::Bytes;

use super::{DecodeError, Reader, Value, Writer};
use crate::model::{MemberId, Timestamp};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ClassicGroup {
    /// Blank for a group that has only ever stored offsets.
    pub protocol_type: String,
    pub generation: i32,
    /// For consumers, the assignor.
    pub protocol: Option<String>,
    pub leader: Option<MemberId>,
    /// When the group last changed state.
    pub changed_at: Option<Timestamp>,
    pub members: Vec<ClassicMember>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ClassicMember {
    pub id: MemberId,
    pub instance_id: Option<String>,
    pub client_id: String,
    pub host: String,
    pub rebalance_timeout_ms: i32,
    pub session_timeout_ms: i32,
    /// Opaque to the coordinator; `format::member` reads those of consumers.
    pub subscription: Bytes,
    pub assignment: Bytes,
}

impl Value for ClassicGroup {
    const NEWEST_VERSION: i16 = 4;
    const FLEXIBLE_FROM: i16 = 4;

    fn read(reader: &mut Reader, version: i16) -> Result<Self, DecodeError> {
        Ok(Self {
            protocol_type: reader.str()?.into(),
            generation: reader.i32()?,
            protocol: reader.nullable_string()?,
            leader: reader.nullable_string()?.map(MemberId::from),
            changed_at: match version {
                2.. => Some(Timestamp(reader.i64()?)).filter(|time| time.0 != -1),
                _ => None,
            },
            members: match redpanda_members(reader.clone(), version) {
                Some(members) => members,
                None => reader.array(|reader| ClassicMember::read(reader, version))?,
            },
        })
    }

    fn write(&self, writer: &mut Writer) {
        writer.str(&self.protocol_type);
        writer.i32(self.generation);
        writer.nullable_str(self.protocol.as_deref());
        writer.nullable_str(self.leader.as_deref());
        writer.i64(self.changed_at.map_or(-1, |time| time.0));
        writer.array(&self.members, |writer, member| member.write(writer));
        writer.end();
    }
}

/// Redpanda repeats the record's version before each member. Nothing else marks its form, so it must fit to the
/// last byte.
fn redpanda_members(mut reader: Reader, version: i16) -> Option<Vec<ClassicMember>> {
    let members = reader.array(|reader| match reader.i16()? {
        own if own == version => ClassicMember::read(reader, version),
        _ => Err(DecodeError::Malformed),
    });
    members.ok().filter(|_| reader.is_empty())
}

impl ClassicMember {
    fn read(reader: &mut Reader, version: i16) -> Result<Self, DecodeError> {
        let member = Self {
            id: reader.str()?.into(),
            instance_id: match version {
                3.. => reader.nullable_string()?,
                _ => None,
            },
            client_id: reader.str()?.into(),
            host: reader.str()?.into(),
            rebalance_timeout_ms: if version >= 1 { reader.i32()? } else { -1 },
            session_timeout_ms: reader.i32()?,
            subscription: reader.bytes()?,
            assignment: reader.bytes()?,
        };
        reader.end()?;
        Ok(member)
    }

    fn write(&self, writer: &mut Writer) {
        writer.str(&self.id);
        writer.nullable_str(self.instance_id.as_deref());
        writer.str(&self.client_id);
        writer.str(&self.host);
        writer.i32(self.rebalance_timeout_ms);
        writer.i32(self.session_timeout_ms);
        writer.bytes(&self.subscription);
        writer.bytes(&self.assignment);
        writer.end();
    }
}
