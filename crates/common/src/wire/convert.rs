//! Between the codec's values and the model's.

use super::{ErrorCode, KafkaString, KafkaUuid};
use crate::model::TopicId;

/// Takes names too, which dereference to their unescaped text.
pub fn string(text: &str) -> KafkaString {
    text.to_owned().into()
}

pub fn uuid(id: TopicId) -> KafkaUuid {
    ::uuid::Uuid::from_bytes(id.0).into()
}

/// `None` for the nil id, which stands for "no id" on the wire.
pub fn topic_id(id: KafkaUuid) -> Option<TopicId> {
    (!id.is_nil()).then(|| TopicId(id.to_bytes()))
}

/// An `error_code` field as a result. [`ErrorCode::code`] goes the other way.
pub fn check(error_code: i16) -> Result<(), ErrorCode> {
    match error_code {
        0 => Ok(()),
        code => Err(code.into()),
    }
}
