//! The records inside a batch: reading them, checking them, and dropping some.

use std::borrow::Cow;

use super::{Batch, BatchError, Header, header::*};
use crate::model::{Headers, Offset, RecordKind, Timestamp, fields::Reader};

const CUT_SHORT: BatchError = BatchError::Malformed("a record is cut short");
const LEFT_OVER: BatchError = BatchError::Malformed("bytes are left over after a record");

/// One record, borrowed from its batch's decompressed body.
#[derive(Clone, Copy, Debug)]
pub struct RawRecord<'a> {
    pub offset: Offset,
    /// Negative when the producer set no time.
    pub timestamp: Timestamp,
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
    header_count: usize,
    headers: &'a [u8],
    encoded: &'a [u8],
}

impl<'a> RawRecord<'a> {
    fn read(header: &Header, input: &mut Reader<'a>) -> Result<Self, BatchError> {
        let before = input.0;
        let mut fields = Reader(input.field().flatten().ok_or(CUT_SHORT)?);
        let _attributes = fields.take(1).ok_or(CUT_SHORT)?;
        let created = header
            .base_timestamp()
            .wrapping_add(fields.varint().ok_or(CUT_SHORT)?);
        let offset_delta = fields.varint().ok_or(CUT_SHORT)?;
        if !(0..=header.last_offset_delta().into()).contains(&offset_delta) {
            return Err(BatchError::Malformed("a record lies outside its offsets"));
        }
        Ok(Self {
            offset: header.base_offset().saturating_add(offset_delta),
            timestamp: if header.has_log_append_time() {
                header.max_timestamp()
            } else {
                Timestamp(created)
            },
            key: fields.field().ok_or(CUT_SHORT)?,
            value: fields.field().ok_or(CUT_SHORT)?,
            header_count: (fields.varint().and_then(|it| it.try_into().ok())).ok_or(CUT_SHORT)?,
            headers: fields.0,
            encoded: &before[..before.len() - input.0.len()],
        })
    }

    /// How many there are, and their bytes.
    pub(super) fn checked_headers(&self) -> Result<(usize, &'a [u8]), BatchError> {
        // Each costs two bytes here and some sixty once a consumer has it.
        const MAX_HEADERS: usize = 65_536;
        if self.header_count > MAX_HEADERS {
            Err(BatchError::Malformed("a record has over 65,536 headers"))
        } else if !Headers::are_whole(self.header_count, self.headers) {
            Err(BatchError::Malformed("a record's headers do not fill it"))
        } else {
            Ok((self.header_count, self.headers))
        }
    }

    /// What a record of a control batch marks. `None` for control types other than transaction markers.
    pub(super) fn marker_kind(&self) -> Option<RecordKind> {
        match self.key? {
            [_, _, 0, 0, ..] => Some(RecordKind::AbortMarker),
            [_, _, 0, 1, ..] => Some(RecordKind::CommitMarker),
            _ => None,
        }
    }
}

/// A batch with its body decompressed.
pub struct Records<'a> {
    header: Header,
    pub(super) plain: Cow<'a, [u8]>,
}

impl Records<'_> {
    /// Ends after the first error.
    pub fn iter(&self) -> impl Iterator<Item = Result<RawRecord<'_>, BatchError>> {
        read_all(self.header, &self.plain)
    }
}

pub(super) fn read_all(
    header: Header,
    plain: &[u8],
) -> impl Iterator<Item = Result<RawRecord<'_>, BatchError>> {
    let mut input = Reader(plain);
    let mut left = header.record_count();
    std::iter::from_fn(move || {
        let record = match left {
            ..0 => return None,
            0 if input.0.is_empty() => return None,
            0 => Err(LEFT_OVER),
            _ => RawRecord::read(&header, &mut input),
        };
        left = if record.is_ok() { left - 1 } else { -1 };
        Some(record)
    })
}

impl<'a> Batch<'a> {
    pub fn records(&self) -> Result<Records<'a>, BatchError> {
        let plain = match self.header.record_count() {
            0 => Cow::Borrowed(&[][..]),
            _ => self.header.codec()?.decompress(self.body)?,
        };
        Ok(Records {
            header: self.header,
            plain,
        })
    }

    /// Whether this is a commit marker or an abort marker, if it is either.
    pub fn marker_kind(&self) -> Option<RecordKind> {
        if !self.header.is_control() {
            return None;
        }
        self.records().ok()?.iter().next()?.ok()?.marker_kind()
    }

    /// Checks a producer's batch down to each record, so that no consumer meets one that it cannot read.
    /// Corrects the header's greatest timestamp, which some clients leave unset.
    pub fn validate(&mut self, keys_required: bool) -> Result<(), BatchError> {
        self.verify()?;
        let malformed = |reason| Err(BatchError::Malformed(reason));
        let header = &mut self.header;
        if header.is_control() {
            return malformed("only the broker writes control records");
        }
        if header.record_count() - 1 != header.last_offset_delta() {
            return malformed("its record count does not match its offsets");
        }
        match header.producer() {
            Some(producer) if producer.epoch < 0 || header.base_sequence() < 0 => {
                return malformed("it has a producer id without an epoch and a sequence");
            }
            None if header.is_transactional() => {
                return malformed("it is transactional without a producer id");
            }
            _ => {}
        }
        header.place(0, 0);
        let mut latest = Timestamp(-1);
        for (record, expected) in self.records()?.iter().zip(0..) {
            let record = record?;
            record.checked_headers()?;
            if record.offset != expected {
                return malformed("its offsets are not consecutive");
            }
            if keys_required && record.key.is_none() {
                return malformed("a compacted topic needs a key on every record");
            }
            latest = latest.max(record.timestamp);
        }
        if latest != self.header.max_timestamp() {
            self.set_max_timestamp(latest);
        }
        Ok(())
    }

    /// Appends to `output` this batch with only the records that `keep` accepts, and returns their number.
    /// It covers the same offsets and sequence numbers as before, even when no record is left.
    pub fn retain(
        &self,
        output: &mut Vec<u8>,
        mut keep: impl FnMut(&RawRecord) -> bool,
    ) -> Result<i32, BatchError> {
        let (mut plain, mut count, mut latest) = (Vec::new(), 0_i32, Timestamp(-1));
        for record in self.records()?.iter() {
            let record = record?;
            if keep(&record) {
                plain.extend_from_slice(record.encoded);
                count += 1;
                latest = latest.max(record.timestamp);
            }
        }
        let mut header = self.header;
        let mut body = Cow::Borrowed(self.body);
        if count != header.record_count() {
            if count == 0 {
                let attributes = header.attributes() & !CODEC_MASK;
                header.put(ATTRIBUTES, attributes.to_be_bytes());
            } else {
                header.put(MAX_TIMESTAMP, latest.0.to_be_bytes());
            }
            body = (header.codec()?.compress(&plain))
                .map_err(|error| BatchError::Compression(error.to_string()))?;
            header.put(RECORD_COUNT, count.to_be_bytes());
            header.seal(&body);
        }
        output.extend_from_slice(header.as_bytes());
        output.extend_from_slice(&body);
        Ok(count)
    }
}
