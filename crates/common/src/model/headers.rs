//! A record's headers. They stay as the batch has them, since most are never looked at.

use std::fmt;

use bytes::{Bytes, BytesMut};

use super::fields::{Reader, put_field};

/// One header of a record.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Header {
    /// The header's name. Names may repeat.
    pub name: String,
    /// The header's value.
    pub value: Option<Bytes>,
}

/// A name, which need not be text, and a value.
pub type RawHeader<'a> = (&'a [u8], Option<&'a [u8]>);

#[derive(Clone, Default, PartialEq, Eq)]
pub struct Headers {
    count: usize,
    packed: Bytes,
}

impl Headers {
    /// Whether `packed` holds just so many headers.
    pub fn are_whole(count: usize, packed: &[u8]) -> bool {
        let mut input = Reader(packed);
        (0..count).all(|_| read(&mut input).is_some()) && input.0.is_empty()
    }

    /// For bytes that [are whole](Self::are_whole).
    pub fn from_packed(count: usize, packed: Bytes) -> Self {
        Self { count, packed }
    }

    /// Takes its memory from the start of an empty `room`, which many can share.
    pub fn pack(
        headers: impl IntoIterator<Item = (impl AsRef<[u8]>, Option<impl AsRef<[u8]>>)>,
        room: &mut BytesMut,
    ) -> Self {
        let mut count = 0;
        for (name, value) in headers {
            put_field(room, Some(name.as_ref()));
            put_field(room, value.as_ref().map(AsRef::as_ref));
            count += 1;
        }
        match count {
            0 => Self::default(),
            _ => Self::from_packed(count, room.split().freeze()),
        }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn packed(&self) -> &[u8] {
        &self.packed
    }

    pub fn iter(&self) -> impl Iterator<Item = RawHeader<'_>> {
        let mut input = Reader(&self.packed);
        std::iter::from_fn(move || read(&mut input))
    }

    /// The value of the last header of that name.
    pub fn last(&self, name: &str) -> Option<&[u8]> {
        self.iter().filter(|it| it.0 == name.as_bytes()).last()?.1
    }

    pub fn push(&mut self, name: &str, value: &[u8]) {
        *self = (self.iter().chain([(name.as_bytes(), Some(value))])).collect();
    }

    /// The values share this one's memory.
    pub fn to_vec(&self) -> Vec<Header> {
        let header = |(name, value): RawHeader| Header {
            name: String::from_utf8_lossy(name).into_owned(),
            value: value.map(|value| self.packed.slice_ref(value)),
        };
        self.iter().map(header).collect()
    }
}

#[inline]
fn read<'a>(input: &mut Reader<'a>) -> Option<RawHeader<'a>> {
    Some((input.field()??, input.field()?))
}

impl<Name: AsRef<[u8]>, Value: AsRef<[u8]>> FromIterator<(Name, Option<Value>)> for Headers {
    fn from_iter<I: IntoIterator<Item = (Name, Option<Value>)>>(headers: I) -> Self {
        Self::pack(headers, &mut BytesMut::new())
    }
}

impl fmt::Debug for Headers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_vec().fmt(f)
    }
}
