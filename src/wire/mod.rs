//! Kafka's wire protocol. The codec crate is reached only through this module.

pub use kacrab_protocol::{
    KafkaString, KafkaUuid,
    generated::{self as messages, ApiKey, ErrorCode},
};
