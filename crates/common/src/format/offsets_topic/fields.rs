//! Kafka's field encodings, for schemas that the codec crate does not have.
//!
//! The flexible encoding has variable-length sizes, and ends each structure with tagged fields.
//! Kafka's record schemas use only tag 0, so that is the one offered here.

use bytes::{BufMut, Bytes};

use super::DecodeError::{self, Malformed};
use crate::model::TopicId;

#[derive(Clone)]
pub struct Reader<'a> {
    rest: &'a [u8],
    flexible: bool,
}

impl<'a> Reader<'a> {
    pub fn new(rest: &'a [u8], flexible: bool) -> Self {
        Self { rest, flexible }
    }

    pub fn is_empty(&self) -> bool {
        self.rest.is_empty()
    }

    fn take(&mut self, length: usize) -> Result<&'a [u8], DecodeError> {
        self.rest.split_off(..length).ok_or(Malformed)
    }

    fn fixed<const N: usize>(&mut self) -> Result<[u8; N], DecodeError> {
        self.take(N)?.try_into().map_err(|_| Malformed)
    }

    pub fn i8(&mut self) -> Result<i8, DecodeError> {
        self.fixed().map(i8::from_be_bytes)
    }

    pub fn i16(&mut self) -> Result<i16, DecodeError> {
        self.fixed().map(i16::from_be_bytes)
    }

    pub fn i32(&mut self) -> Result<i32, DecodeError> {
        self.fixed().map(i32::from_be_bytes)
    }

    pub fn i64(&mut self) -> Result<i64, DecodeError> {
        self.fixed().map(i64::from_be_bytes)
    }

    pub fn topic_id(&mut self) -> Result<TopicId, DecodeError> {
        self.fixed().map(TopicId)
    }

    fn varint(&mut self) -> Result<usize, DecodeError> {
        let mut value = 0;
        for shift in (0..32).step_by(7) {
            let [byte] = self.fixed()?;
            value |= usize::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err(Malformed)
    }

    /// `None` is null. `fixed` reads the length in the older encoding.
    fn length(
        &mut self,
        fixed: fn(&mut Self) -> Result<i32, DecodeError>,
    ) -> Result<Option<usize>, DecodeError> {
        if self.flexible {
            Ok(self.varint()?.checked_sub(1))
        } else {
            Ok(fixed(self)?.try_into().ok())
        }
    }

    pub fn nullable_string(&mut self) -> Result<Option<String>, DecodeError> {
        Ok(self.nullable_str()?.map(str::to_owned))
    }

    fn nullable_str(&mut self) -> Result<Option<&'a str>, DecodeError> {
        let length = self.length(|reader| reader.i16().map(i32::from))?;
        length
            .map(|length| str::from_utf8(self.take(length)?).map_err(|_| Malformed))
            .transpose()
    }

    pub fn str(&mut self) -> Result<&'a str, DecodeError> {
        self.nullable_str()?.ok_or(Malformed)
    }

    pub fn bytes(&mut self) -> Result<Bytes, DecodeError> {
        let length = self.length(Self::i32)?.unwrap_or(0);
        self.take(length).map(Bytes::copy_from_slice)
    }

    /// Grows only as elements are read, so a false length allocates nothing.
    pub fn array<T, C: FromIterator<T>>(
        &mut self,
        mut element: impl FnMut(&mut Self) -> Result<T, DecodeError>,
    ) -> Result<C, DecodeError> {
        let length = self.length(Self::i32)?.unwrap_or(0);
        (0..length).map(|_| element(self)).collect()
    }

    /// Ends a structure, and gives its field with tag 0 if there is one.
    pub fn end(&mut self) -> Result<Option<Self>, DecodeError> {
        let mut first = None;
        for _ in 0..if self.flexible { self.varint()? } else { 0 } {
            let (tag, length) = (self.varint()?, self.varint()?);
            let field = self.take(length)?;
            if tag == 0 {
                first = Some(Self::new(field, true));
            }
        }
        Ok(first)
    }
}

pub struct Writer {
    buffer: Vec<u8>,
    flexible: bool,
}

impl Writer {
    pub fn new(flexible: bool) -> Self {
        Self {
            buffer: Vec::with_capacity(64),
            flexible,
        }
    }

    pub fn finish(self) -> Bytes {
        self.buffer.into()
    }

    pub fn i8(&mut self, value: i8) {
        self.buffer.put_i8(value);
    }

    pub fn i16(&mut self, value: i16) {
        self.buffer.put_i16(value);
    }

    pub fn i32(&mut self, value: i32) {
        self.buffer.put_i32(value);
    }

    pub fn i64(&mut self, value: i64) {
        self.buffer.put_i64(value);
    }

    pub fn topic_id(&mut self, id: TopicId) {
        self.buffer.put_slice(&id.0);
    }

    fn varint(&mut self, mut value: usize) {
        while value >= 0x80 {
            self.buffer.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.buffer.push(value as u8);
    }

    fn length(&mut self, length: usize) {
        if self.flexible {
            self.varint(length + 1);
        } else {
            self.i32(length as i32);
        }
    }

    pub fn nullable_str(&mut self, text: Option<&str>) {
        if self.flexible {
            self.varint(text.map_or(0, |text| text.len() + 1));
        } else {
            self.i16(text.map_or(-1, |text| text.len() as i16));
        }
        self.buffer.put_slice(text.unwrap_or_default().as_bytes());
    }

    pub fn str(&mut self, text: &str) {
        self.nullable_str(Some(text));
    }

    pub fn bytes(&mut self, bytes: &[u8]) {
        self.length(bytes.len());
        self.buffer.put_slice(bytes);
    }

    pub fn array<I: IntoIterator<IntoIter: ExactSizeIterator>>(
        &mut self,
        elements: I,
        mut element: impl FnMut(&mut Self, I::Item),
    ) {
        let elements = elements.into_iter();
        self.length(elements.len());
        elements.for_each(|each| element(self, each));
    }

    /// Ends a structure that has no tagged field.
    pub fn end(&mut self) {
        if self.flexible {
            self.varint(0);
        }
    }

    /// Ends a flexible structure with one field, under tag 0.
    pub fn end_with(&mut self, write: impl FnOnce(&mut Self)) {
        let mut field = Self::new(true);
        write(&mut field);
        for header in [1, 0, field.buffer.len()] {
            self.varint(header);
        }
        self.buffer.put_slice(&field.buffer);
    }
}
