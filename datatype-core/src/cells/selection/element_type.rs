//! One selected element as MPI sees it, in its slice and on the wire.

use std::sync::OnceLock;

use mpi::datatype::DatatypeRef;

use crate::base::error::Result;
use crate::cells::pack::Element;
use crate::runtime::ffi::{Committed, Datatype, Member, Permit, packed_datatype, predefined};
use crate::runtime::registry::datatype_of;
use crate::runtime::registry::{Builder, Placement};
use crate::types::datatype::MpiDatatype;

/// MPI pads a struct of predefined types to a multiple of at most this many bytes.
pub(crate) const WORD: usize = 8;

pub(crate) struct ElementType {
    element: Element,
    in_memory: Committed,
    /// Built on first use, and only if no predefined type will do.
    on_wire: OnceLock<Committed>,
    /// The fewest elements on the wire that make a whole number of words.
    period: OnceLock<Datatype>,
}

impl ElementType {
    #[inline(always)]
    pub(crate) fn element(&self) -> &Element {
        &self.element
    }

    pub(crate) fn whole<T: MpiDatatype>() -> Result<Self> {
        Ok(Self::new(Element::whole::<T>().clone(), Committed::permanent(datatype_of::<T>()?)))
    }

    pub(crate) fn fields(permit: Permit, element: Element) -> Result<Self> {
        let datatype =
            Builder::new(permit, Placement::InMemory, element.members()).element(element.size())?;
        Ok(Self::new(element, datatype.commit(permit)?))
    }

    fn new(element: Element, in_memory: Committed) -> Self {
        Self { element, in_memory, on_wire: OnceLock::new(), period: OnceLock::new() }
    }

    /// The element in its slice. The extent is the element's size.
    #[inline]
    pub(crate) fn in_memory(&self) -> DatatypeRef<'_> {
        self.in_memory.get()
    }

    /// `len` packed elements, which match the same number in memory. No member is opaque.
    #[inline]
    pub(crate) fn on_wire(&self, permit: Permit, len: usize) -> Result<(usize, DatatypeRef<'_>)> {
        let bytes = len * self.element.wire_size();
        Ok(if let Some(scalar) = self.element.uniform() {
            (bytes / scalar.size(), predefined(scalar))
        } else if let Some(packed) = packed_datatype(permit) {
            (bytes, packed)
        } else {
            (if bytes == 0 { 0 } else { len }, self.gapless(permit)?)
        })
    }

    /// `len` packed elements from byte `offset`, as members that MPICH copies in large blocks.
    pub(crate) fn in_periods(
        &self,
        permit: Permit,
        offset: usize,
        len: usize,
    ) -> Result<Vec<Member<'_>>> {
        let wire_size = self.element.wire_size();
        if let Some(scalar) = self.element.uniform() {
            return Ok(vec![Member::new(
                offset,
                len * wire_size / scalar.size(),
                predefined(scalar),
            )]);
        }
        let elements = WORD >> wire_size.trailing_zeros().min(WORD.trailing_zeros());
        let period = get_or_build(&self.period, || self.build_period(permit, elements))?;
        let left = len % elements;
        Ok(vec![
            Member::new(offset, len / elements, period.as_ref()),
            Member::new(offset + (len - left) * wire_size, left, self.gapless(permit)?),
        ])
    }

    fn gapless(&self, permit: Permit) -> Result<DatatypeRef<'_>> {
        let build = || {
            Builder::new(permit, Placement::OnWire, self.element.members())
                .element(0)?
                .commit(permit)
        };
        get_or_build(&self.on_wire, build).map(Committed::get)
    }

    /// MPICH copies a struct as one block only if it needs no padding, and searches a struct's
    /// members one by one for the end of each fragment. So the period is made of a few smaller
    /// structs, each of which is a whole number of words too.
    fn build_period(&self, permit: Permit, elements: usize) -> Result<Datatype> {
        let mut builder = Builder::new(permit, Placement::OnWire, self.element.members());
        let segments = builder.segments().repeat(elements);
        let (mut pieces, mut first, mut start, mut end) = (Vec::new(), 0, 0, 0);
        for (nth, segment) in segments.iter().enumerate() {
            end += segment.wire_size();
            if end % WORD == 0 {
                pieces.push((start, builder.structure(&segments[first..=nth], 0)?));
                (first, start) = (nth + 1, end);
            }
        }
        let members = pieces.iter().map(|(offset, piece)| Member::new(*offset, 1, piece.as_ref()));
        // The bounds of a piece that was resized would hide those of the others.
        Datatype::structure(permit, &Vec::from_iter(members))?.with_extent(permit, end)
    }
}

/// `OnceLock::get_or_try_init`, which is not stable.
#[inline]
pub(crate) fn get_or_build<T>(cell: &OnceLock<T>, build: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(built) => Ok(built),
        None => build().map(|built| cell.get_or_init(|| built)),
    }
}
