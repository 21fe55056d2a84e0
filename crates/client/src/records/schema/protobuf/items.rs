//! The fields of a message as they stand in its bytes, and which of them count.

use prost_reflect::{
    FieldDescriptor, Kind, Syntax,
    prost::encoding::{WireType, decode_varint},
};

/// One occurrence of a field.
#[derive(Clone, Copy)]
pub struct Item<'a> {
    pub number: u32,
    pub wire_type: WireType,
    /// The bytes from its start to the end of the record.
    pub left: usize,
    /// Without its key, its length, or the end of its group.
    pub body: &'a [u8],
}

impl Item<'_> {
    /// An absent field has this value, whatever its kind.
    pub const DEFAULT: Item<'static> = Item::whole(&[]);

    pub const fn whole(body: &[u8]) -> Item<'_> {
        Item {
            number: 0,
            wire_type: WireType::LengthDelimited,
            left: body.len(),
            body,
        }
    }

    pub fn bits(mut self) -> u64 {
        match self.wire_type {
            WireType::Varint => decode_varint(&mut self.body).unwrap_or_default(),
            _ => (self.body.iter().rev()).fold(0, |bits, byte| bits << 8 | u64::from(*byte)),
        }
    }
}

/// Of `items` in the order of their numbers.
pub fn numbered<'i, 'a>(items: &'i [Item<'a>], number: u32) -> &'i [Item<'a>] {
    let rest = &items[items.partition_point(|it| it.number < number)..];
    &rest[..rest.partition_point(|it| it.number == number)]
}

/// What fields and extensions have in common.
pub struct Field {
    pub kind: Kind,
    pub is_list: bool,
    pub is_group: bool,
    /// Only proto3 requires a string to be UTF-8.
    pub syntax: Syntax,
}

impl Field {
    pub fn of(field: &FieldDescriptor) -> Self {
        Self {
            kind: field.kind(),
            is_list: field.is_list() || field.is_map(),
            is_group: field.is_group(),
            syntax: field.parent_file().syntax(),
        }
    }

    /// A list of numbers may come packed, whatever the schema says.
    pub fn fits(&self, item: &Item) -> bool {
        if self.is_group {
            return item.wire_type == WireType::StartGroup;
        }
        item.wire_type == self.kind.wire_type()
            || (self.is_list && item.wire_type == WireType::LengthDelimited)
    }
}

/// A field's occurrences, without those that a later member of its `oneof` has replaced.
pub fn in_effect<'i, 'a>(field: &FieldDescriptor, items: &'i [Item<'a>]) -> &'i [Item<'a>] {
    let own = numbered(items, field.number());
    let Some(oneof) = own.first().and_then(|_| field.containing_oneof()) else {
        return own;
    };
    let rivals = oneof.fields().filter(|it| it.number() != field.number());
    let last_of = |rival: FieldDescriptor| Some(numbered(items, rival.number()).last()?.left);
    let latest = rivals.filter_map(last_of).min().unwrap_or(usize::MAX);
    &own[own.partition_point(|it| it.left > latest)..]
}
