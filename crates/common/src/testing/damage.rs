//! Input for decoders that must never panic.

use bytes::Bytes;

/// Seeded damage to `original`: changed, dropped, inserted and cut-off bytes.
pub fn mutations(original: &[u8]) -> impl Iterator<Item = Bytes> + use<> {
    let rounds = match std::env::var_os("LAGTOP_LONG") {
        Some(_) => 300_000,
        None => 2_000,
    };
    let original = original.to_vec();
    (0..rounds).map(move |seed| {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut bytes = original.clone();
        for _ in 0..random.usize(1..4) {
            let at = random.usize(..bytes.len().max(1));
            match random.u8(..8) {
                _ if bytes.is_empty() => {}
                0 => bytes.truncate(at),
                1 => drop(bytes.remove(at)),
                2 => bytes.insert(at, random.u8(..)),
                3 | 4 => bytes[at] = [0, 0x7f, 0x80, 0xff][random.usize(..4)],
                _ => bytes[at] = random.u8(..),
            }
        }
        bytes.into()
    })
}
