//! Writes a value as a buffer of small parts, with its large blocks left where they are.

use std::cell::Cell;
use std::{iter, mem, slice};

use super::copy::copy_bytes;
use super::decoder::LEADING;
use super::envelope;
use super::image::{Image, Values};
use super::nesting::Nesting;
use super::parcel::{Insert, Parcel, least_apart};
use super::sizes::{BORROWED_BYTES, LEADING_BYTES};
use super::step::Step;
use crate::base::error::Fault;
use crate::base::memory::{Byte, Scratch, as_bytes};

thread_local! {
    static SPARE_INSERTS: Cell<Vec<Insert<'static>>> = const { Cell::new(Vec::new()) };
}

/// The bytes of a message, in pieces that borrow from the value.
#[derive(Default)]
pub(crate) struct Encoded<'a> {
    /// The block that leads the message. It is not empty.
    lead: Option<Values<'a>>,
    body: Scratch,
    inserts: Vec<Insert<'a>>,
    has_shared_block: bool,
    /// Some block that it borrows has padding, which must not be sent as it is.
    lends_padding: bool,
}

#[derive(Clone, Copy)]
enum Piece<'a> {
    SmallParts(&'a [Byte]),
    Block(Values<'a>),
}

impl<'a> Piece<'a> {
    #[inline]
    fn bytes(self) -> &'a [Byte] {
        match self {
            Self::SmallParts(bytes) => bytes,
            Self::Block(values) => values.bytes(),
        }
    }
}

impl<'a> Encoded<'a> {
    /// The message, if it is in one piece.
    #[inline]
    pub(crate) fn whole(&self) -> Option<&[Byte]> {
        (self.lead.is_none() && self.inserts.is_empty()).then_some(&self.body)
    }

    #[inline]
    fn lead_len(&self) -> usize {
        self.lead.map_or(0, Values::len)
    }

    /// Its blocks go by themselves, unless the message is shorter than `joined_bytes`.
    pub(crate) fn into_parcel(mut self, joined_bytes: usize) -> Parcel<'a> {
        if self.whole().is_none() && self.len() < joined_bytes {
            return Parcel::new(self.joined(), iter::empty(), false);
        }
        let lead = self.lead.map(|values| Insert { position: 0, values });
        let blocks = lead.iter().chain(&self.inserts).copied();
        Parcel::new(mem::take(&mut self.body), blocks, self.has_shared_block)
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        let inserted: usize = self.inserts.iter().map(|insert| insert.values.len()).sum();
        self.lead_len() + self.body.len() + inserted
    }

    /// The pieces in order. Some may be empty.
    ///
    /// # Panics
    /// If it was encoded for a parcel, and has blocks with padding.
    pub(crate) fn pieces(&self) -> impl Iterator<Item = &[Byte]> + Clone {
        assert!(!self.lends_padding);
        self.pieces_as_they_lie().map(Piece::bytes)
    }

    fn pieces_as_they_lie(&self) -> impl Iterator<Item = Piece<'_>> + Clone {
        let mut start = 0;
        let middle = self.inserts.iter().flat_map(move |&Insert { position, values }| {
            let before = &self.body[mem::replace(&mut start, position)..position];
            [Piece::SmallParts(before), Piece::Block(values)]
        });
        let rest = self.inserts.last().map_or(0, |insert| insert.position);
        let lead = self.lead.map_or(Piece::SmallParts(&[]), Piece::Block);
        iter::once(lead).chain(middle).chain([Piece::SmallParts(&self.body[rest..])])
    }

    /// Appends the whole message, with zeros for padding.
    pub(crate) fn append_to(&self, to: &mut Vec<Byte>) {
        for piece in self.pieces_as_they_lie() {
            match piece {
                Piece::Block(values) if values.needs_clearing() => values.append_zero_padded(to),
                _ => to.extend_from_slice(piece.bytes()),
            }
        }
    }

    fn joined(&self) -> Scratch {
        let mut joined = Scratch::new(self.len());
        joined.clear();
        self.append_to(&mut joined);
        joined
    }

    /// Makes it fit to be sent as its [`pieces`](Self::pieces).
    #[inline(always)]
    pub(in crate::types::codec) fn clear_padding(&mut self) -> &mut Self {
        if self.lends_padding {
            self.copy_padded_blocks();
        }
        self
    }

    /// Takes cleared copies of the blocks with padding into the body. The others stay where they are.
    #[inline(never)]
    fn copy_padded_blocks(&mut self) {
        let lead = self.lead.take_if(|lead| lead.needs_clearing());
        let blocks = lead.into_iter().chain(self.inserts.iter().map(|insert| insert.values));
        let added: usize = blocks.filter(|block| block.needs_clearing()).map(Values::len).sum();

        let mut body = Scratch::new(self.body.len() + added);
        body.clear();
        if let Some(lead) = lead {
            lead.append_zero_padded(&mut body);
        }
        let mut copied = 0;
        self.inserts.retain_mut(|Insert { position, values }| {
            body.extend_from_slice(&self.body[copied..*position]);
            copied = mem::replace(position, body.len());
            if values.needs_clearing() {
                values.append_zero_padded(&mut body);
            }
            !values.needs_clearing()
        });
        body.extend_from_slice(&self.body[copied..]);
        self.body = body;
        self.lends_padding = false;
    }
}

impl Drop for Encoded<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.inserts.capacity() > 0 {
            keep_spare(mem::take(&mut self.inserts));
        }
    }
}

fn keep_spare(inserts: Vec<Insert<'_>>) {
    // Collecting keeps the list's memory, and changes its lifetime.
    let empty = inserts.into_iter().map_while(|_| None).collect();
    _ = SPARE_INSERTS.try_with(|spare| spare.set(empty));
}

/// A message being written.
pub struct Encoder<'a> {
    output: Encoded<'a>,
    nesting: Nesting,
    /// What is being written will be gone before the message is sent, so no block may be borrowed.
    copies: bool,
    /// From this size a block is left where it is.
    borrowed_bytes: usize,
    /// Even a `send_padding` type gets zeros. Those of the leading block are left to `into_bytes`.
    zeroes_all_padding: bool,
}

impl<'a> Encoder<'a> {
    #[inline(always)]
    pub(in crate::types::codec) fn new() -> Self {
        let output = Encoded {
            lead: None,
            body: Scratch::new(0),
            inserts: Vec::new(),
            has_shared_block: false,
            lends_padding: false,
        };
        let nesting = Nesting::default();
        Self {
            output,
            nesting,
            copies: false,
            borrowed_bytes: BORROWED_BYTES,
            zeroes_all_padding: false,
        }
    }

    /// For a message that may go as a parcel.
    #[inline]
    pub(in crate::types::codec) fn for_parcel() -> Self {
        Self { borrowed_bytes: least_apart(0), ..Self::new() }
    }

    /// The message that `write` produces, in one piece and with zeros for padding.
    pub(in crate::types::codec) fn into_bytes(
        mut self,
        fingerprint: u64,
        write: impl FnOnce(&mut Self) -> Step<()>,
    ) -> Step<Vec<u8>> {
        self.zeroes_all_padding = true;
        write(&mut self)?;
        self.seal(fingerprint);
        let mut bytes: Vec<Byte> = Vec::with_capacity(self.output.len());
        if let Some(lead) = self.output.lead {
            lead.append_zero_padded(&mut bytes);
        }
        for piece in self.output.pieces_as_they_lie().skip(1) {
            bytes.extend_from_slice(piece.bytes());
        }
        let mut bytes = mem::ManuallyDrop::new(bytes);
        // SAFETY: only padding could have been uninitialised.
        Ok(unsafe { Vec::from_raw_parts(bytes.as_mut_ptr().cast(), bytes.len(), bytes.capacity()) })
    }

    /// Writes a value that does not outlive the call, by copying even its large blocks.
    #[inline]
    pub(crate) fn temporary<'t>(
        &mut self,
        write: impl FnOnce(&mut Encoder<'t>) -> Step<()>,
    ) -> Step<()> {
        let copied = mem::replace(&mut self.copies, true);
        // SAFETY: while `copies` is set, the encoder keeps nothing that it is lent.
        let written = write(unsafe { &mut *std::ptr::from_mut(self).cast::<Encoder<'t>>() });
        self.copies = copied;
        written
    }

    /// Writes a part that others may refer to as well.
    pub(in crate::types::codec) fn shared(
        &mut self,
        write: impl FnOnce(&mut Self) -> Step<()>,
    ) -> Step<()> {
        let lent = |output: &Encoded<'_>| (output.lead_len(), output.inserts.len());
        let before = lent(&self.output);
        write(self)?;
        self.output.has_shared_block |= lent(&self.output) != before;
        Ok(())
    }

    /// Ends the message.
    #[inline(always)]
    pub(in crate::types::codec) fn seal(&mut self, fingerprint: u64) -> &mut Encoded<'a> {
        self.copy(&envelope::seal(fingerprint, self.output.lead_len()));
        &mut self.output
    }

    #[inline]
    pub(in crate::types::codec) fn finish(mut self, fingerprint: u64) -> Encoded<'a> {
        self.seal(fingerprint);
        self.output
    }

    /// Writes which variant of an enum follows.
    #[inline]
    pub fn variant(&mut self, index: u32) {
        self.copy(&index.to_le_bytes());
    }

    #[inline]
    pub(in crate::types::codec) fn length(&mut self, len: usize) {
        self.copy(&(len as u64).to_le_bytes());
    }

    #[inline]
    pub(in crate::types::codec) fn copy(&mut self, bytes: &[u8]) {
        self.output.body.extend_from_slice(as_bytes(bytes));
    }

    /// Writes the memory of a value.
    #[inline(always)]
    pub(in crate::types::codec) fn image<T: ?Sized>(&mut self, image: Image<T>, value: &'a T) {
        let values = image.values(value);
        let (bytes, layout) = (values.bytes(), image.layout());
        let is_copied = bytes.len() < self.borrowed_bytes || self.copies;
        if (layout.needs_clearing() && is_copied)
            || (layout.has_padding() && self.zeroes_all_padding)
        {
            values.append_zero_padded(&mut self.output.body);
        } else if is_copied {
            let body = &mut *self.output.body;
            body.reserve(bytes.len());
            // SAFETY: the room has just been reserved, and a `Byte` needs no initialising.
            unsafe {
                let len = body.len();
                copy_bytes(
                    bytes,
                    slice::from_raw_parts_mut(body.as_mut_ptr().add(len), bytes.len()),
                );
                body.set_len(len + bytes.len());
            }
        } else {
            self.insert(values);
        }
    }

    #[inline(never)]
    fn insert(&mut self, values: Values<'a>) {
        let Encoded { lead, body, inserts, lends_padding, .. } = &mut self.output;
        *lends_padding |= values.needs_clearing();
        if inserts.capacity() == 0 {
            *inserts = SPARE_INSERTS.try_with(Cell::take).unwrap_or_default();
        }
        inserts.push(Insert { position: body.len(), values });
        let blocks = inserts.len() + usize::from(lead.is_some());
        self.borrowed_bytes = self.borrowed_bytes.max(least_apart(blocks));
    }

    /// Writes a length and that many images. The first large block leads the message.
    #[inline(always)]
    pub(in crate::types::codec) fn block<T>(&mut self, image: Image<T>, elements: &'a [T]) {
        if size_of_val(elements) >= LEADING_BYTES && self.output.lead.is_none() && !self.copies {
            self.copy(&(elements.len() as u64 | LEADING).to_le_bytes());
            self.output.lead = Some(image.of_slice().values(elements));
            self.output.lends_padding |= image.layout().needs_clearing();
        } else {
            self.length(elements.len());
            self.image(image.of_slice(), elements);
        }
    }

    /// Fails, rather than aborts, if so many more bytes cannot be had.
    #[allow(dead_code, reason = "it depends on the features")]
    pub(in crate::types::codec) fn make_room(&mut self, bytes: usize) -> Step<()> {
        self.output.body.try_reserve(bytes).map_err(|_| {
            Fault::length(format!("no memory can be had to copy {bytes} bytes; send less at once"))
                .into()
        })
    }

    /// Writes `len` bytes of padding.
    pub(in crate::types::codec) fn pad(&mut self, len: usize) {
        self.output.body.extend(iter::repeat_n(Byte::new(0), len));
    }

    /// Writes one element of a collection. It takes at least a byte, so that a receiver can hold
    /// any length against the size of the message.
    #[inline]
    pub(in crate::types::codec) fn element(
        &mut self,
        write: impl FnOnce(&mut Self) -> Step<()>,
    ) -> Step<()> {
        let progress = |output: &Encoded<'_>| output.body.len() + output.inserts.len();
        let before = progress(&self.output);
        write(self)?;
        if progress(&self.output) == before {
            self.copy(&[0]);
        }
        Ok(())
    }

    /// Writes the contents of a box or collection.
    #[inline]
    pub(crate) fn nested(&mut self, write: impl FnOnce(&mut Self) -> Step<()>) -> Step<()> {
        self.nesting.descend()?;
        write(self)?;
        self.nesting.ascend();
        Ok(())
    }

    /// Writes a length and then the bytes that `write` produces.
    #[cfg(feature = "serde")]
    pub(in crate::types::codec) fn counted(
        &mut self,
        write: impl FnOnce(&mut dyn std::io::Write) -> Step<()>,
    ) -> Step<()> {
        struct Writer<'e, 'a>(&'e mut Encoder<'a>);

        impl std::io::Write for Writer<'_, '_> {
            fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
                self.0.copy(bytes);
                Ok(bytes.len())
            }

            fn flush(&mut self) -> std::io::Result<()> {
                Ok(())
            }
        }

        self.length(0);
        let start = self.output.body.len();
        write(&mut Writer(self))?;
        let len = ((self.output.body.len() - start) as u64).to_le_bytes();
        self.output.body[start - len.len()..start].copy_from_slice(as_bytes(&len));
        Ok(())
    }
}
