//! The cells at one end of a link while its plan is built, and how MPI can reach them.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use mpi::Rank;

use super::chunks::{Chunks, Packer, SideKey};
use crate::base::error::Result;
use crate::cells::geometry::{Shape, Shares};
use crate::cells::selection::shaped_datatype;
use crate::engine::transfer::{Part, packing_pays};
use crate::runtime::ffi::{Committed, Datatype, Member, Permit, Quirk};

/// For each rank, its shapes in order.
pub(super) fn by_rank(shares: &Shares) -> BTreeMap<Rank, Vec<Shape>> {
    let mut shapes = BTreeMap::<_, Vec<_>>::new();
    for (rank, shape) in shares {
        shapes.entry(*rank).or_default().push(shape.clone());
    }
    shapes
}

/// How MPI can reach a link's cells where they lie, in a plan's only array.
#[derive(Clone)]
pub(crate) enum InPlace {
    No,
    /// They are in wire format already.
    Block {
        first_byte: usize,
    },
    Scattered {
        datatype: Arc<Committed>,
        first_byte: usize,
    },
}

pub(crate) struct LinkShapes {
    chunks: Arc<Chunks>,
    shapes: Vec<Shape>,
    arrays: usize,
    /// Both directions share the datatype.
    described: OnceCell<InPlace>,
}

impl LinkShapes {
    pub(super) fn new(
        packer: &Packer,
        shapes: Vec<Shape>,
        arrays: usize,
        side: SideKey,
    ) -> Result<Self> {
        let chunks = Chunks::new(packer, &shapes, arrays, side)?;
        Ok(Self { chunks, shapes, arrays, described: OnceCell::new() })
    }

    pub(crate) fn chunks(&self) -> Arc<Chunks> {
        Arc::clone(&self.chunks)
    }

    /// For the end that `receives`, or else the one that sends. Scattered cells get a datatype only if `by_datatype`.
    pub(crate) fn in_place(&self, permit: Permit, receives: bool, by_datatype: bool) -> InPlace {
        let element = self.chunks.packer().element();
        // Values that may be invalid must be checked in a buffer, before they reach the array.
        if self.arrays > 1 || element.has_opaque() || receives && element.has_invalid_values() {
            return InPlace::No;
        }
        // Only packing zeroes what an enum leaves unused.
        if element.needs_clearing() {
            return InPlace::No;
        }
        if let [shape] = &self.shapes[..]
            && let Some(run) = shape.as_run().filter(|_| element.dense())
        {
            return InPlace::Block { first_byte: run.start * element.size() };
        }
        let may_be_cut =
            receives && element.uniform().is_none() && Quirk::NeedsWholeNumbers.applies();
        if may_be_cut || !by_datatype {
            return InPlace::No;
        }
        self.described.get_or_init(|| self.describe(permit).unwrap_or(InPlace::No)).clone()
    }

    /// Whether our packer beats a datatype, by the thresholds that a view of these shapes would go by.
    pub(crate) fn packing_pays(&self) -> bool {
        let element = self.chunks.packer().element();
        let parts = self.shapes.iter().map(|shape| Part { element, shape: Some(shape) });
        packing_pays(parts, self.chunks.bytes())
    }

    fn describe(&self, permit: Permit) -> Result<InPlace> {
        let shapes = &self.shapes;
        let element_type = self.chunks.packer().element_type();
        let size = element_type.element().size();
        let item = element_type.in_memory();
        let low = shapes.iter().map(|shape| shape.low()).min().unwrap_or(0);
        let parts = shapes.iter().map(|shape| shaped_datatype(permit, shape, size, item.into()));
        let mut parts = parts.collect::<Result<Vec<_>>>()?;
        let whole = if parts.len() == 1 {
            parts.remove(0)
        } else {
            let placed = shapes.iter().zip(&parts);
            let members = placed
                .map(|(shape, part)| Member::new((shape.low() - low) * size, 1, part.as_ref()));
            Datatype::structure(permit, &Vec::from_iter(members))?
        };
        Ok(InPlace::Scattered { datatype: Arc::new(whole.commit(permit)?), first_byte: low * size })
    }
}
