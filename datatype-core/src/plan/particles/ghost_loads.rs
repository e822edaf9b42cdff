//! What a courier packs and unpacks for ghosts: whole items, positions, and a field on its way back.

use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ops::Range;

use super::ghosts::{Exports, Ghosts, Originals, Repeater};
use super::packing::{self, Parcels, encode_and_copy, plain};
use super::plain::Plain;
use super::space::{Coordinate, NO_SHIFT, Point, shifted};
use crate::base::error::{Fault, Result};
use crate::base::memory::{Byte, as_bytes};
use crate::plan::exchange::{Load, Piece};
use crate::types::codec::{MpiMessage, to_bytes};
use crate::types::layout::short_name_of;

/// Fills `wire` with a value for each of the `originals` from the byte `offset` on.
#[inline(always)]
fn write_shifted<V: MpiMessage, const D: usize>(
    plain: Plain<V>,
    originals: &Originals<D>,
    offset: usize,
    mut wire: &mut [Byte],
    mut value_of: impl FnMut(usize, &Point<D>) -> V,
) {
    let size = size_of::<V>();
    for (indices, shift) in originals.parts(offset / size..(offset + wire.len()) / size) {
        let part = wire.split_off_mut(..indices.len() * size).expect("the parts fill the wire");
        plain.write(part, indices.iter(), |&index| value_of(index as usize, &shift));
    }
}

/// The values in `piece`, and the place of the first among the `expected` that its link brings.
#[inline(always)]
fn read_values<V: MpiMessage>(
    plain: Plain<V>,
    piece: &Piece<'_>,
    expected: usize,
) -> Result<(usize, impl ExactSizeIterator<Item = ManuallyDrop<V>>)> {
    let blame = |fault: Fault| fault.blame(short_name_of::<V>(), piece.source, None);
    if piece.total != expected * size_of::<V>() {
        let reason = format!("it has sent {} bytes for {expected} ghosts", piece.total);
        return Err(blame(Fault::length(reason)));
    }
    Ok((piece.offset / size_of::<V>(), plain.read(piece.bytes).map_err(blame)?))
}

/// From this size, a receiver finds the repeats of an item in less time than they take to travel.
const REPEATED_BYTES: usize = 32;

/// What a rank works out as its ghosts first arrive.
pub(super) struct NewLists<'a, const D: usize> {
    pub(super) imports: &'a mut [Range<usize>],
    pub(super) repeater: &'a mut Repeater<D>,
}

/// Appends whole copies to a vector that has only its particles.
pub(super) struct Copies<'a, T, F, const D: usize> {
    exports: &'a Exports<D>,
    /// `None` for a further column, whose items have no positions.
    new_lists: Option<NewLists<'a, D>>,
    items: &'a mut Vec<T>,
    /// Moves a copy by a shift, and tells where it then is.
    shift: F,
    parcels: Parcels,
}

impl<'a, T: MpiMessage, F: FnMut(&mut T, &Point<D>) -> Point<D>, const D: usize>
    Copies<'a, T, F, D>
{
    pub(super) fn new(
        exports: &'a Exports<D>,
        new_lists: Option<NewLists<'a, D>>,
        items: &'a mut Vec<T>,
        shift: F,
    ) -> Result<Self> {
        packing::fingerprint::<T>()?;
        let mut copies = Self { exports, new_lists, items, shift, parcels: Parcels::new() };
        if plain::<T>().is_none() {
            for (&rank, originals) in exports.ranks.iter().zip(&exports.to_neighbours) {
                if !originals.indices.is_empty() {
                    let parcel = to_bytes(&copies.decoded_copies(originals)?)?;
                    copies.parcels.insert(rank, parcel);
                }
            }
        }
        Ok(copies)
    }

    /// Alike at both ends of a link.
    fn leaves_out_repeats(&self) -> bool {
        plain::<T>().is_some() && size_of::<T>() >= REPEATED_BYTES && self.new_lists.is_some()
    }

    /// A message need not be `Clone`, but can be encoded and decoded.
    fn decoded_copies(&mut self, originals: &Originals<D>) -> Result<Vec<T>> {
        let items = originals.indices.iter().map(|&index| &self.items[index as usize]);
        let (_, mut copies) = encode_and_copy(items)?;
        let shifts =
            originals.all_parts().flat_map(|(indices, by)| indices.iter().map(move |_| by));
        copies.iter_mut().zip(shifts).for_each(|(copy, by)| _ = (self.shift)(copy, &by));
        Ok(copies)
    }
}

impl<T: MpiMessage, F: FnMut(&mut T, &Point<D>) -> Point<D>, const D: usize> Load
    for Copies<'_, T, F, D>
{
    fn bytes_for(&self, link: usize) -> usize {
        let originals = &self.exports.to_neighbours[link];
        match plain::<T>() {
            Some(_) if self.leaves_out_repeats() => {
                originals.len_without_repeats() * size_of::<T>()
            }
            Some(_) => originals.indices.len() * size_of::<T>(),
            None => self.parcels.get(&self.exports.ranks[link]).map_or(0, Vec::len),
        }
    }

    fn pack(&mut self, link: usize, offset: usize, wire: &mut [Byte]) {
        let Some(plain) = plain::<T>() else {
            return wire.copy_from_slice(as_bytes(&self.parcels[&self.exports.ranks[link]]));
        };
        let (items, shift) = (&self.items[..], &mut self.shift);
        write_shifted(plain, &self.exports.to_neighbours[link], offset, wire, |index, by| {
            let mut copy = plain.copy(&items[index]);
            shift(&mut copy, by);
            copy
        });
    }

    fn meanwhile(&mut self) -> Result<()> {
        let originals = &self.exports.to_itself;
        if let Some(plain) = plain::<T>() {
            for (indices, by) in originals.all_parts() {
                plain.append_copies(self.items, 0, indices, |copy| _ = (self.shift)(copy, &by));
            }
        } else {
            let mut copies = self.decoded_copies(originals)?;
            self.items.append(&mut copies);
        }
        Ok(())
    }

    fn unpack(&mut self, piece: Piece<'_>) -> Result<()> {
        let before = self.items.len();
        packing::append(&piece, self.items)?;
        let lacks_repeats =
            self.leaves_out_repeats() && piece.offset + piece.bytes.len() == piece.total;
        let Some(NewLists { imports, repeater }) = &mut self.new_lists else { return Ok(()) };
        let first = if piece.offset == 0 { before } else { imports[piece.link].start };
        if let Some(plain) = plain::<T>().filter(|_| lacks_repeats) {
            let point_of = |ghost: &mut T| (self.shift)(ghost, &[NO_SHIFT; D]);
            for (indices, by) in repeater.find(&mut self.items[first..], point_of).all_parts() {
                plain.append_copies(self.items, first, indices, |copy| _ = (self.shift)(copy, &by));
            }
        }
        imports[piece.link] = first..self.items.len();
        Ok(())
    }
}

/// Gives each ghost the shifted position of its particle.
pub(super) struct Positions<'a, T, S, F, const D: usize> {
    pub(super) ghosts: &'a Ghosts<D>,
    pub(super) owned: usize,
    pub(super) items: &'a mut [T],
    pub(super) position: F,
    pub(super) coordinate: PhantomData<S>,
}

impl<T, S: Coordinate, F, const D: usize> Positions<'_, T, S, F, D> {
    const PLAIN: Plain<[S; D]> = Plain::PROOF.expect("a position is numbers");
}

impl<T, S: Coordinate, F, const D: usize> Load for Positions<'_, T, S, F, D>
where
    F: FnMut(&mut T) -> &mut [S; D],
{
    fn bytes_for(&self, link: usize) -> usize {
        self.ghosts.exports.to_neighbours[link].indices.len() * size_of::<[S; D]>()
    }

    fn pack(&mut self, link: usize, offset: usize, wire: &mut [Byte]) {
        let (items, position) = (&mut *self.items, &mut self.position);
        let originals = &self.ghosts.exports.to_neighbours[link];
        write_shifted(Self::PLAIN, originals, offset, wire, |index, by| {
            shifted(position(&mut items[index]), by)
        });
    }

    fn meanwhile(&mut self) -> Result<()> {
        let position = &mut self.position;
        let (particles, mut ghosts) = self.items.split_at_mut(self.owned);
        for (indices, by) in self.ghosts.exports.to_itself.all_parts() {
            let images = ghosts.split_off_mut(..indices.len()).expect("each has a ghost");
            for (image, &index) in images.iter_mut().zip(indices) {
                *position(image) = shifted(position(&mut particles[index as usize]), &by);
            }
        }
        Ok(())
    }

    fn unpack(&mut self, piece: Piece<'_>) -> Result<()> {
        let ghosts = &mut self.items[self.ghosts.imports[piece.link].clone()];
        let (first, positions) = read_values(Self::PLAIN, &piece, ghosts.len())?;
        for (ghost, position) in ghosts[first..].iter_mut().zip(positions) {
            *(self.position)(ghost) = *position;
        }
        Ok(())
    }
}

/// Combines a field of each ghost with that of its particle.
pub(super) struct Contributions<'a, T, V, F, C, const D: usize> {
    pub(super) ghosts: &'a Ghosts<D>,
    pub(super) owned: usize,
    pub(super) items: &'a mut [T],
    pub(super) plain: Plain<V>,
    pub(super) field: F,
    pub(super) combine: C,
}

impl<T, V: MpiMessage, F, C, const D: usize> Load for Contributions<'_, T, V, F, C, D>
where
    F: FnMut(&mut T) -> &mut V,
    C: FnMut(&mut V, &V),
{
    fn bytes_for(&self, link: usize) -> usize {
        self.ghosts.imports[link].len() * size_of::<V>()
    }

    fn pack(&mut self, link: usize, offset: usize, wire: &mut [Byte]) {
        let (plain, field) = (self.plain, &mut self.field);
        let first = self.ghosts.imports[link].start + offset / size_of::<V>();
        let ghosts = &mut self.items[first..][..wire.len() / size_of::<V>()];
        plain.write(wire, ghosts.iter_mut(), |ghost| plain.copy(field(ghost)));
    }

    fn meanwhile(&mut self) -> Result<()> {
        let (field, combine) = (&mut self.field, &mut self.combine);
        let (particles, images) = self.items.split_at_mut(self.owned);
        for (image, &index) in images.iter_mut().zip(&self.ghosts.exports.to_itself.indices) {
            combine(field(&mut particles[index as usize]), field(image));
        }
        Ok(())
    }

    fn unpack(&mut self, piece: Piece<'_>) -> Result<()> {
        let (items, field, combine) = (&mut *self.items, &mut self.field, &mut self.combine);
        let indices = &self.ghosts.exports.to_neighbours[piece.link].indices;
        let (first, values) = read_values(self.plain, &piece, indices.len())?;
        for (&index, value) in indices[first..].iter().zip(values) {
            combine(field(&mut items[index as usize]), &value);
        }
        Ok(())
    }
}
