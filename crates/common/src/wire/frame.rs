//! Length-prefixed frames. Memory follows the bytes that arrive, not the length that a peer claims.

use std::io;

use bytes::{BufMut, Bytes, BytesMut};
use tokio::io::{AsyncRead, AsyncReadExt};

use super::WireError;

/// The most that is set aside for a frame before any of it has come. Holds a usual batch whole.
const FIRST_RESERVATION_BYTES: usize = 1088 * 1024;

/// The length of the next frame, or `None` if the peer closed the connection between frames.
pub async fn read_length(
    reader: &mut (impl AsyncRead + Unpin),
    limit: usize,
) -> Result<Option<usize>, WireError> {
    let mut prefix = [0; 4];
    let arrived = reader.read(&mut prefix).await?;
    if arrived == 0 {
        return Ok(None);
    }
    reader.read_exact(&mut prefix[arrived..]).await?;
    let length = i32::from_be_bytes(prefix);
    match usize::try_from(length) {
        Ok(length) if length <= limit => Ok(Some(length)),
        _ => Err(WireError::FrameSize { length, limit }),
    }
}

/// The `length` bytes that follow a length prefix.
pub async fn read_body(
    reader: &mut (impl AsyncRead + Unpin),
    length: usize,
) -> Result<Bytes, WireError> {
    let mut body = Vec::new();
    while body.len() < length {
        let missing = length - body.len();
        if body.len() == body.capacity() {
            body.reserve_exact(missing.min(body.len().max(FIRST_RESERVATION_BYTES)));
        }
        if reader.read_buf(&mut (&mut body).limit(missing)).await? == 0 {
            return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
        }
    }
    Ok(body.into())
}

/// Appends what `fill` writes, behind its length. On failure the buffer is left as it was.
pub(super) fn write_frame(
    buffer: &mut BytesMut,
    fill: impl FnOnce(&mut BytesMut) -> Result<(), WireError>,
) -> Result<(), WireError> {
    let start = buffer.len();
    buffer.put_u32(0);
    fill(buffer).inspect_err(|_| buffer.truncate(start))?;
    let length = (buffer.len() - start - 4) as u32;
    buffer[start..start + 4].copy_from_slice(&length.to_be_bytes());
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn frames_are_read_one_at_a_time_until_a_clean_end() {
        let mut stream: &[u8] = b"\0\0\0\x02hi\0\0\0\x01!";
        for expected in ["hi", "!"] {
            let length = read_length(&mut stream, 2).await.unwrap().unwrap();
            assert_eq!(read_body(&mut stream, length).await.unwrap(), expected);
        }
        assert_eq!(read_length(&mut stream, 2).await.unwrap(), None);
    }

    #[tokio::test]
    async fn oversized_negative_and_cut_frames_are_errors() {
        for mut stream in [&b"\0\0\0\x03abc"[..], b"\xff\xff\xff\xff", b"\0\0"] {
            assert!(read_length(&mut stream, 2).await.is_err());
        }
        assert!(read_body(&mut &b"abc"[..], 1 << 40).await.is_err());
    }
}
