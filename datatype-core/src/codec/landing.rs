//! The memory that a message is received into.

use std::alloc;

use super::allocation::Allocation;
use super::decoder::{Decoder, Lead};
use super::envelope;
use super::shape::{Bounded, Shape};
use super::step::Step;
use crate::layout::Layout;
use crate::memory::{Byte, Scratch, Written};
use crate::tuning::Threshold;

/// Room for one message.
///
/// When the type has one block, all but the message's last few bytes must belong to it. Those
/// land in the `head`, which becomes the block's `Vec`. Any other message is staged in the `tail`.
pub(crate) struct Landing {
    head: Option<Head>,
    tail: Scratch,
}

struct Head {
    allocation: Allocation,
    /// The bytes of the message before the tail.
    len: usize,
}

impl Head {
    /// The part of the allocation where the tail would fit. MPI fills one piece faster than two.
    fn spare(&mut self, tail: &[Byte]) -> Option<&mut [Byte]> {
        self.allocation.bytes().get_mut(self.len..self.len + tail.len())
    }
}

/// For a message that can land in place: the length of its head, and its block's element.
#[inline]
pub(super) fn seam(shape: &Shape, len: usize) -> Option<(usize, &'static Layout)> {
    let Bounded { inline, element } = shape.bounded?;
    let head = len.checked_sub(inline)?.checked_sub(envelope::LEN)?;
    element.filter(|_| head >= Threshold::LeadingBytes.get().max(1)).map(|element| (head, element))
}

impl Landing {
    #[inline]
    pub(super) fn new(
        shape: &Shape,
        len: usize,
        reuse: impl FnOnce() -> Option<Allocation>,
    ) -> Self {
        match seam(shape, len) {
            Some((head, element)) => Self::in_place(len, head, element, reuse()),
            None => Self { head: None, tail: Scratch::new(len) },
        }
    }

    fn in_place(len: usize, head: usize, element: &Layout, reused: Option<Allocation>) -> Self {
        let likeliest = alloc::Layout::from_size_align(element.size, element.align)
            .expect("these are the size and alignment of a type");
        let element = reused.as_ref().map_or(likeliest, Allocation::element);
        let allocation = reused
            .filter(|allocation| allocation.capacity() >= head)
            .unwrap_or_else(|| Allocation::new(element, len));
        Self { head: Some(Head { allocation, len: head }), tail: Scratch::new(len - head) }
    }

    /// Where the message's bytes go, in order. The second piece is empty unless it must be used.
    #[inline]
    pub(crate) fn pieces(&mut self) -> [&mut [Byte]; 2] {
        let Some(head) = &mut self.head else { return [&mut self.tail, &mut []] };
        if head.spare(&self.tail).is_some() {
            [&mut head.allocation.bytes()[..head.len + self.tail.len()], &mut []]
        } else {
            [&mut head.allocation.bytes()[..head.len], &mut self.tail]
        }
    }

    #[inline]
    pub(super) fn open(&mut self, fingerprint: u64, written: Written) -> Step<Decoder<'_>> {
        match self.head.take() {
            None => envelope::open(&self.tail, fingerprint, written),
            Some(head) => self.open_in_place(head, fingerprint, written),
        }
    }

    fn open_in_place(
        &mut self,
        mut head: Head,
        fingerprint: u64,
        written: Written,
    ) -> Step<Decoder<'_>> {
        if let Some(spare) = head.spare(&self.tail) {
            self.tail.copy_from_slice(spare);
        }
        let lead = envelope::check(&self.tail, head.len + self.tail.len(), fingerprint, written)?;
        if !(head.len..=head.allocation.capacity()).contains(&lead) {
            self.tail = Scratch::joining(
                [&head.allocation.bytes()[..head.len], &self.tail[..]].into_iter(),
            );
            return envelope::open(&self.tail, fingerprint, written);
        }
        // A short variant of an enum leaves room in the tail for the end of the block.
        let (end_of_block, body) =
            self.tail[..self.tail.len() - envelope::LEN].split_at(lead - head.len);
        head.allocation.bytes()[head.len..lead].copy_from_slice(end_of_block);
        Ok(Decoder::new(Lead::InPlace(head.allocation, lead), body, written))
    }
}
