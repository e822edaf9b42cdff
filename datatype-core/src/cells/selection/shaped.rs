//! From a shape to an MPI datatype.

use crate::base::error::Result;
use crate::cells::geometry::{Leaf, Run, Shape};
use crate::runtime::ffi::{Datatype, Member, Permit, TypeRef};

/// The datatype of `shape`, counted from index `shape.low`, over items of `size` bytes.
pub(crate) fn shaped_datatype(
    permit: Permit,
    shape: &Shape,
    size: usize,
    item: TypeRef<'_>,
) -> Result<Datatype> {
    if shape.is_empty() || size == 0 {
        return Datatype::structure(permit, &[]);
    }
    let bytes = |elements: isize| elements * size as isize;
    // `origin` is the index that the type being built counts from.
    let (mut datatype, origin, outer) = match (shape.leaf(), shape.axes().split_last()) {
        (Leaf::One(run), Some((axis, outer))) => {
            let blocks = Datatype::strided(permit, axis.count, run.len, bytes(axis.stride), item)?;
            (blocks, run.start, outer)
        }
        (leaf, _) => {
            let mut runs: Vec<Run> = Vec::new();
            leaf.find_run(0, &mut |run| {
                run.append_to(&mut runs);
                None::<()>
            });
            let blocks = runs.iter().map(|run| (run.start - shape.low(), run.len));
            (Datatype::listed(permit, blocks, size, item)?, shape.low(), shape.axes())
        }
    };
    for axis in outer.iter().rev() {
        datatype = Datatype::strided(permit, axis.count, 1, bytes(axis.stride), datatype.as_ref())?;
    }
    if origin == shape.low() {
        return Ok(datatype);
    }
    Datatype::structure(permit, &[Member::new((origin - shape.low()) * size, 1, datatype.as_ref())])
}
