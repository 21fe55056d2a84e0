//! Avro's logical types as text. A value outside its type's range is left as the number or bytes that it is.

use apache_avro::{BigDecimal, Decimal, Schema};
use jiff::{SignedDuration, Timestamp, civil, tz::Offset};
use uuid::Uuid;

use crate::records::framing::zigzag;

/// Of a decimal's bytes and of its scale. Writing out more would take long.
const MAX_DECIMAL: usize = 1_000;

pub fn of_number(schema: &Schema, number: i64) -> Option<String> {
    use Schema::*;
    let span = match schema {
        Date => SignedDuration::from_secs(number.checked_mul(24 * 3600)?),
        TimeMillis | TimestampMillis | LocalTimestampMillis => SignedDuration::from_millis(number),
        TimeMicros | TimestampMicros | LocalTimestampMicros => SignedDuration::from_micros(number),
        TimestampNanos | LocalTimestampNanos => SignedDuration::from_nanos(number),
        _ => return None,
    };
    let instant = Timestamp::from_duration(span).ok()?;
    Some(match schema {
        Date => Offset::UTC.to_datetime(instant).date().to_string(),
        TimeMillis | TimeMicros => civil::Time::MIN.checked_add(span).ok()?.to_string(),
        TimestampMillis | TimestampMicros | TimestampNanos => instant.to_string(),
        _ => Offset::UTC.to_datetime(instant).to_string(),
    })
}

pub fn of_bytes(schema: &Schema, mut bytes: &[u8]) -> Option<String> {
    let (digits, scale) = match schema {
        Schema::Uuid(_) => return Uuid::from_slice(bytes).ok().map(|id| id.to_string()),
        Schema::Decimal(decimal) => (bytes, decimal.scale.try_into().ok()?),
        Schema::BigDecimal => {
            let length: usize = zigzag(&mut bytes)?.try_into().ok()?;
            (bytes.split_off(..length)?, zigzag(&mut bytes)?)
        }
        _ => return None,
    };
    if digits.len() > MAX_DECIMAL || scale.unsigned_abs() > MAX_DECIMAL as u64 {
        return None;
    }
    Some(BigDecimal::new(Decimal::new(digits).ok()?.into(), scale).to_plain_string())
}
