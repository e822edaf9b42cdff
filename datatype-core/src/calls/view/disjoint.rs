//! The check behind `split_views`, and the memory of lists that passed it.

use super::select::Selection;
use crate::base::error::{ArgumentKind, Error, Result};
use crate::cells::geometry::{Shape, ShapeAccess, contested_index};
use crate::cells::selection::CompiledSelection;
use crate::types::layout::Field;

/// How many lists that start with the same writer are remembered.
const REMEMBERED: usize = 64;

/// No selection has this id.
const SEPARATOR: u64 = u64::MAX;

/// Lists of selections, by id, that start with one writer and were found disjoint.
#[derive(Default)]
struct Disjoint(Vec<Box<[u64]>>);

/// All selections fit a slice of `len` elements, and no writer repeats one.
pub(super) fn check_disjoint<T>(
    reading: &[&Selection<T>],
    writing: &[&Selection<T>],
    len: usize,
) -> Result<()> {
    let Some(first) = writing.first().filter(|_| len > 0) else { return Ok(()) };
    let id = |selection: &&Selection<T>| selection.compiled().id();
    let ids = || writing.iter().map(id).chain([SEPARATOR]).chain(reading.iter().map(id));
    let is_ours = |known: &[u64]| known.iter().copied().eq(ids());
    if first.compiled().cache().record::<Disjoint>().0.iter().rev().any(|known| is_ours(known)) {
        return Ok(());
    }
    // The verdict holds for any length, since a selection without a shape meets every other.
    let [readers, writers] =
        [reading, writing].map(|list| Vec::from_iter(list.iter().map(|one| one.compiled())));
    let every = Shape::contiguous(len.min(isize::MAX as usize))?;
    Lists { reading: &readers, writing: &writers, every }.check(len)?;
    let mut cache = first.compiled().cache();
    let Disjoint(known) = cache.record();
    if known.len() == REMEMBERED {
        known.remove(0);
    }
    known.push(ids().collect());
    Ok(())
}

struct Lists<'a> {
    reading: &'a [&'a CompiledSelection],
    writing: &'a [&'a CompiledSelection],
    every: Shape,
}

/// A selection that holds a given byte of its elements.
struct Holder<'a> {
    access: ShapeAccess<'a>,
    position: usize,
    field: &'static str,
}

impl Lists<'_> {
    fn check(&self, len: usize) -> Result<()> {
        // Two fields share a byte only if one of them holds the other's first.
        let all = self.reading.iter().chain(self.writing);
        let mut starts =
            Vec::from_iter(all.flat_map(|one| members(one)).map(|field| field.offset()));
        starts.sort_unstable();
        starts.dedup();
        starts.into_iter().try_for_each(|byte| {
            let accesses = self.holders(byte).map(|holder| holder.access).collect();
            contested_index(accesses).map_or(Ok(()), |index| Err(self.explain(byte, index, len)))
        })
    }

    /// Readers first.
    fn holders(&self, byte: usize) -> impl Iterator<Item = Holder<'_>> {
        [(self.reading, false), (self.writing, true)].into_iter().flat_map(move |(list, writes)| {
            list.iter().enumerate().filter_map(move |(position, selection)| {
                let holds = |field: &&Field| (field.offset()..field.end()).contains(&byte);
                let field = members(selection).iter().find(holds)?.name();
                let shape = selection.shape().unwrap_or(&self.every);
                Some(Holder { access: ShapeAccess { shape, writes }, position, field })
            })
        })
    }

    #[cold]
    fn explain(&self, byte: usize, index: usize, len: usize) -> Error {
        let mut holders = self.holders(byte).filter(|holder| holder.access.shape.holds(index));
        let other = holders.next().expect("the index is contested");
        let writer = holders.find(|holder| holder.access.writes).expect("the index is contested");
        let role = if other.access.writes { "writing" } else { "reading" };
        let field = [writer.field, other.field].into_iter().find(|name| !name.is_empty());
        ArgumentKind::Overlap.error(format!(
            "writing selection {} and {role} selection {} both hold {}index {index} of the slice \
             of `{}` with length {len}; a writing view may overlap no other view",
            writer.position,
            other.position,
            field.map(|name| format!("`{name}` at ")).unwrap_or_default(),
            self.writing[0].element().name()
        ))
    }
}

fn members(selection: &CompiledSelection) -> &[Field] {
    selection.element().members()
}
