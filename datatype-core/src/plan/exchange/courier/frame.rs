//! A frame is one chunk of a ring or one message: a header, and then a body.

use crate::base::memory::{Byte, as_bytes};

pub(super) const HEADER_BYTES: usize = 32;

/// Every frame has room for a body of this size, which the reason for a failure is cut to.
pub(super) const REASON_BYTES: usize = 1 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Body {
    /// Whole items.
    Items,
    /// Part of items that are too long for a chunk.
    Fragment,
    /// Why the sender's step has failed. Nothing more comes in this step.
    Reason,
    /// Empty. The sender has dropped its courier, and nothing more comes at all.
    Farewell,
}

#[derive(Clone, Copy)]
pub(super) struct Header {
    pub(super) body: Body,
    pub(super) body_bytes: usize,
    /// The bodies of all this step's frames together.
    pub(super) total_bytes: usize,
    /// Stands for the sender's call and subject.
    pub(super) key: u64,
}

impl Header {
    pub(super) const FAREWELL: Self =
        Self { body: Body::Farewell, body_bytes: 0, total_bytes: 0, key: 0 };

    /// Gives the length of the frame.
    #[inline]
    pub(super) fn write(self, frame: &mut [Byte]) -> usize {
        let words = [self.body as u64, self.body_bytes as u64, self.total_bytes as u64, self.key];
        frame[..HEADER_BYTES].copy_from_slice(as_bytes(words.map(u64::to_ne_bytes).as_flattened()));
        HEADER_BYTES + self.body_bytes
    }

    #[inline]
    pub(super) fn read(frame: &[u8]) -> Self {
        let words = frame[..HEADER_BYTES].as_chunks().0;
        let [body, body_bytes, total_bytes, key] =
            std::array::from_fn(|nth| u64::from_ne_bytes(words[nth]));
        Self {
            body: [Body::Items, Body::Fragment, Body::Reason, Body::Farewell][body as usize],
            body_bytes: body_bytes as usize,
            total_bytes: total_bytes as usize,
            key,
        }
    }
}
