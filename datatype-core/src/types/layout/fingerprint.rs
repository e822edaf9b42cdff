//! The hash behind fingerprints. It is our own because it must be `const` and must never change.

#[derive(Clone, Copy)]
pub(crate) struct Fingerprint(u64);

impl Fingerprint {
    const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;

    pub(crate) const fn new() -> Self {
        Self(Self::GOLDEN_RATIO)
    }

    pub(crate) const fn word(self, word: u64) -> Self {
        let product = (self.0 ^ word).wrapping_mul(Self::GOLDEN_RATIO);
        Self(product ^ (product >> 32))
    }

    pub(crate) const fn name(self, name: &str) -> Self {
        let mut bytes = name.as_bytes();
        let mut hash = self.word(bytes.len() as u64);
        while let [byte, rest @ ..] = bytes {
            hash = hash.word(*byte as u64);
            bytes = rest;
        }
        hash
    }

    pub(crate) const fn finish(self) -> u64 {
        self.0
    }
}
