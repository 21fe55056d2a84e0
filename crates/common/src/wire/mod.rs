//! Kafka's wire protocol, for both ends of a connection. The codec crate is reached only through this module.
//!
//! The codec refuses to write a field that the chosen version lacks unless it holds its default, so
//! whoever builds a message leaves such fields alone. Decoding never allocates from a length field.

mod api;
mod convert;
mod frame;
mod header;
mod produce;
mod versions;

pub use api::{Message, Request};
pub use convert::{check, string, topic_id, uuid};
pub use frame::{read_body, read_length};
pub use header::{RequestHeader, decode_response, encode_request, encode_response};
pub use kacrab_protocol::{
    KafkaString, KafkaUuid,
    generated::{self as messages, ApiKey, ErrorCode},
};
pub use produce::decode_produce;
pub use versions::Versions;

#[derive(Debug, thiserror::Error)]
pub enum WireError {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("a frame of {length} bytes is outside the limit of {limit}")]
    FrameSize { length: i32, limit: usize },
    #[error("API key {0} is unknown")]
    UnknownApi(i16),
    #[error("the message is cut short")]
    CutShort(#[from] bytes::TryGetError),
    #[error("the message names more topics, partitions or groups than one request may")]
    TooManyEntries,
    #[error(transparent)]
    Codec(#[from] kacrab_protocol::ProtocolError),
}
