//! The four codecs, framed as Kafka's clients frame them. Output is capped, whatever the input claims.

use std::{
    borrow::Cow,
    io::{self, Read, Write},
};

use super::BatchError;

/// The most that one batch may expand to.
pub const MAX_DECOMPRESSED_BYTES: usize = 64 << 20;

/// Java frames snappy in blocks behind this magic and two version numbers; librdkafka sends one bare block.
const XERIAL_HEADER: &[u8; 16] = b"\x82SNAPPY\0\0\0\0\x01\0\0\0\x01";
const XERIAL_MAGIC_BYTES: usize = 8;
const XERIAL_BLOCK_BYTES: usize = 32 << 10;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Codec {
    #[default]
    None = 0,
    Gzip = 1,
    Snappy = 2,
    Lz4 = 3,
    Zstd = 4,
}

impl Codec {
    pub(super) fn from_id(id: i16) -> Result<Self, BatchError> {
        [Self::None, Self::Gzip, Self::Snappy, Self::Lz4, Self::Zstd]
            .into_iter()
            .find(|codec| *codec as i16 == id)
            .ok_or(BatchError::Malformed("it names an unknown codec"))
    }

    pub(super) fn compress(self, plain: &[u8]) -> io::Result<Cow<'_, [u8]>> {
        Ok(Cow::Owned(match self {
            Self::None => return Ok(Cow::Borrowed(plain)),
            Self::Gzip => {
                let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
                encoder.write_all(plain)?;
                encoder.finish()?
            }
            Self::Snappy => {
                let mut framed = XERIAL_HEADER.to_vec();
                for block in plain.chunks(XERIAL_BLOCK_BYTES) {
                    let block = snap::raw::Encoder::new().compress_vec(block)?;
                    framed.extend((block.len() as u32).to_be_bytes());
                    framed.extend(block);
                }
                framed
            }
            Self::Lz4 => {
                let mut encoder = lz4_flex::frame::FrameEncoder::new(Vec::new());
                encoder.write_all(plain)?;
                encoder.finish()?
            }
            Self::Zstd => zstd::bulk::compress(plain, zstd::DEFAULT_COMPRESSION_LEVEL)?,
        }))
    }

    pub(super) fn decompress(self, packed: &[u8]) -> Result<Cow<'_, [u8]>, BatchError> {
        Ok(Cow::Owned(match self {
            Self::None => return Ok(Cow::Borrowed(packed)),
            Self::Gzip => read_capped(flate2::bufread::MultiGzDecoder::new(packed))?,
            Self::Snappy => decompress_snappy(packed)?,
            Self::Lz4 => read_capped(lz4_flex::frame::FrameDecoder::new(packed))?,
            Self::Zstd => read_capped(zstd::Decoder::with_buffer(packed).map_err(unreadable)?)?,
        }))
    }
}

fn unreadable(error: impl ToString) -> BatchError {
    BatchError::Compression(error.to_string())
}

fn read_capped(mut decoder: impl Read) -> Result<Vec<u8>, BatchError> {
    let mut plain = Vec::new();
    (&mut decoder)
        .take(MAX_DECOMPRESSED_BYTES as u64)
        .read_to_end(&mut plain)
        .map_err(unreadable)?;
    if plain.len() == MAX_DECOMPRESSED_BYTES && decoder.read(&mut [0]).map_err(unreadable)? > 0 {
        return Err(BatchError::TooLarge);
    }
    Ok(plain)
}

fn decompress_snappy(packed: &[u8]) -> Result<Vec<u8>, BatchError> {
    let mut plain = Vec::new();
    if !packed.starts_with(&XERIAL_HEADER[..XERIAL_MAGIC_BYTES]) {
        append_snappy_block(packed, &mut plain)?;
        return Ok(plain);
    }
    let cut_short = || unreadable("a snappy block is cut short");
    let mut rest = packed.get(XERIAL_HEADER.len()..).ok_or_else(cut_short)?;
    while !rest.is_empty() {
        let (length, after) = rest.split_first_chunk().ok_or_else(cut_short)?;
        let (block, after) = after
            .split_at_checked(u32::from_be_bytes(*length) as usize)
            .ok_or_else(cut_short)?;
        append_snappy_block(block, &mut plain)?;
        rest = after;
    }
    Ok(plain)
}

fn append_snappy_block(block: &[u8], plain: &mut Vec<u8>) -> Result<(), BatchError> {
    // Snappy's densest element copies 64 bytes in 3.
    const MAX_RATIO: usize = 22;
    let length = snap::raw::decompress_len(block).map_err(unreadable)?;
    let start = plain.len();
    if length > MAX_DECOMPRESSED_BYTES - start {
        return Err(BatchError::TooLarge);
    }
    if length / MAX_RATIO > block.len() {
        return Err(unreadable("a snappy block claims more than it can hold"));
    }
    plain.resize(start + length, 0);
    snap::raw::Decoder::new()
        .decompress(block, &mut plain[start..])
        .map_err(unreadable)?;
    Ok(())
}
