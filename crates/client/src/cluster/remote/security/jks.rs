//! Java's old keystore format. It is read here because the `jks` crate allocates whatever a length claims.

use bytes::Buf;
use pkcs8::der::{Decode, asn1::AnyRef};
use sha1::{Digest, Sha1};

pub const MAGIC: &[u8] = b"\xfe\xed\xfe\xed";
const PRIVATE_KEY_TAG: u32 = 1;
const CERTIFICATE_TAG: u32 = 2;
const DATE_BYTES: usize = 8;
const DIGEST_BYTES: usize = 20;

pub struct Entry<'a> {
    pub alias: &'a [u8],
    pub sealed_key: Option<&'a [u8]>,
    pub certificates: Vec<&'a [u8]>,
}

/// The entries, and whether the password fits the file's digest. `None` if the file is damaged.
pub fn read<'a>(contents: &'a [u8], password: &str) -> Option<(Vec<Entry<'a>>, bool)> {
    let file = &mut contents.strip_prefix(MAGIC)?;
    let version = file.try_get_u32().ok().filter(|it| matches!(it, 1 | 2))?;
    let count = file.try_get_u32().ok()?;
    let entries = (0..count)
        .map(|_| entry(file, version))
        .collect::<Option<_>>()?;
    let signed = &contents[..contents.len() - file.len()];
    let expected = digest(password, &[b"Mighty Aphrodite", signed].concat());
    Some((entries, expected == file.get(..DIGEST_BYTES)?))
}

fn entry<'a>(file: &mut &'a [u8], version: u32) -> Option<Entry<'a>> {
    let (tag, alias) = (file.try_get_u32().ok()?, text(file)?);
    file.split_off(..DATE_BYTES)?;
    let (sealed_key, count) = match tag {
        PRIVATE_KEY_TAG => (Some(bytes(file)?), file.try_get_u32().ok()?),
        CERTIFICATE_TAG => (None, 1),
        _ => return None,
    };
    let certificate = |_| {
        if version > 1 {
            text(file)?;
        }
        bytes(file)
    };
    Some(Entry {
        alias,
        sealed_key,
        certificates: (0..count).map(certificate).collect::<Option<_>>()?,
    })
}

/// The key in PKCS#8. It is stored as a salt, the key under a chain of digests, and a digest of the key.
pub fn unseal(sealed: &[u8], password: &str) -> Option<Vec<u8>> {
    let fields = Vec::<AnyRef>::from_der(sealed).ok()?;
    let (salt, rest) = fields.get(1)?.value().split_at_checked(DIGEST_BYTES)?;
    let (hidden, check) = rest.split_last_chunk::<DIGEST_BYTES>()?;
    let (mut pad, mut key) = (salt.to_vec(), Vec::new());
    for block in hidden.chunks(DIGEST_BYTES) {
        pad = digest(password, &pad);
        key.extend(block.iter().zip(&pad).map(|(byte, pad)| byte ^ pad));
    }
    (digest(password, &key) == check).then_some(key)
}

fn digest(password: &str, data: &[u8]) -> Vec<u8> {
    let password = Vec::from_iter(password.encode_utf16().flat_map(u16::to_be_bytes));
    Sha1::digest([&password, data].concat()).to_vec()
}

fn text<'a>(file: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = file.try_get_u16().ok()?;
    file.split_off(..length.into())
}

fn bytes<'a>(file: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = file.try_get_u32().ok()?;
    file.split_off(..length as usize)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_chain_longer_than_the_file_is_refused() {
        let key_entry =
            b"\xfe\xed\xfe\xed\0\0\0\x02\0\0\0\x01\0\0\0\x01\0\x01a\0\0\0\0\0\0\0\0\0\0\0\x01k";
        let is_read = |count: u32| {
            let chain = b"\0\x05X.509\0\0\0\x01c";
            let file = [&key_entry[..], &count.to_be_bytes(), chain, &[0; 20]].concat();
            super::read(&file, "").is_some()
        };
        assert!(is_read(1) && !is_read(u32::MAX));
    }
}
