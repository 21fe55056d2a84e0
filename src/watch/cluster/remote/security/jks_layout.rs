//! Checks a JKS file's lengths before the `jks` crate reads it, since that allocates whatever they claim.

use bytes::Buf;

const PRIVATE_KEY_TAG: u32 = 1;
const MAGIC_BYTES: usize = 4;
const DATE_BYTES: usize = 8;

/// Whether every count and length in the file is backed by its bytes.
pub fn fits(mut file: &[u8]) -> bool {
    walk(&mut file).is_some()
}

fn walk(file: &mut &[u8]) -> Option<()> {
    skip(file, MAGIC_BYTES)?;
    let names_certificate_types = file.try_get_u32().ok()? > 1;
    for _ in 0..file.try_get_u32().ok()? {
        let tag = file.try_get_u32().ok()?;
        skip_text(file)?;
        skip(file, DATE_BYTES)?;
        let mut certificates = 1;
        if tag == PRIVATE_KEY_TAG {
            skip_bytes(file)?;
            certificates = file.try_get_u32().ok()?;
        }
        for _ in 0..certificates {
            if names_certificate_types {
                skip_text(file)?;
            }
            skip_bytes(file)?;
        }
    }
    Some(())
}

fn skip(file: &mut &[u8], length: usize) -> Option<()> {
    file.split_off(..length).map(drop)
}

fn skip_text(file: &mut &[u8]) -> Option<()> {
    let length = file.try_get_u16().ok()?;
    skip(file, length.into())
}

fn skip_bytes(file: &mut &[u8]) -> Option<()> {
    let length = file.try_get_u32().ok()?;
    skip(file, length as usize)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_chain_longer_than_the_file_is_refused() {
        let key_entry =
            b"\xfe\xed\xfe\xed\0\0\0\x02\0\0\0\x01\0\0\0\x01\0\x01a\0\0\0\0\0\0\0\0\0\0\0\x01k";
        let with_chain = |count: u32| {
            [
                &key_entry[..],
                &count.to_be_bytes(),
                b"\0\x05X.509\0\0\0\x01c",
            ]
            .concat()
        };
        assert!(super::fits(&with_chain(1)));
        assert!(!super::fits(&with_chain(u32::MAX)));
    }
}
