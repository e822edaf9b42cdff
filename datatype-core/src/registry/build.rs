//! From a layout to an MPI datatype.

use std::collections::HashMap;

use crate::error::{ArgumentKind, Result};
use crate::layout::{Block, Item, Kind, Layout, LendDatatype};
use crate::raw::{Datatype, Member, Session, TypeRef, predefined, true_bounds, type_size};

/// `MPI_Type_create_struct` over the layout's blocks, resized to its size. Not committed.
pub(crate) fn build(session: Session, layout: &'static Layout) -> Result<Datatype> {
    if layout.sends_opaque_as_bytes() {
        layout.refuse_opaque("sent as plain bytes, as `send_padding` and enum payloads are")?;
    }
    Builder { session, whole: layout, nested: HashMap::new() }.build(layout)
}

struct Builder {
    session: Session,
    whole: &'static Layout,
    /// By address, so that a type that is used in many places is built once.
    nested: HashMap<*const Layout, Datatype>,
}

impl Builder {
    fn build(&mut self, layout: &'static Layout) -> Result<Datatype> {
        if let Kind::Opaque(lend) = layout.kind {
            return self.opaque(layout, lend);
        }
        let blocks = layout.blocks();
        for block in &blocks {
            if let Item::Nested(nested) = block.item
                && !self.nested.contains_key(&(&raw const *nested))
            {
                let datatype = self.build(nested)?;
                self.nested.insert(nested, datatype);
            }
        }
        let members: Vec<Member<'_>> = blocks.iter().map(|block| self.member(block)).collect();
        self.sized(layout, Datatype::structure(self.session, &members)?.as_ref())
    }

    fn member(&self, block: &Block) -> Member<'_> {
        let item = match block.item {
            Item::Scalar(scalar) => predefined(scalar).into(),
            Item::Nested(nested) => self.nested[&(&raw const *nested)].as_ref(),
        };
        Member { offset: block.offset as isize, count: block.count, item }
    }

    /// MPI's own guess at the extent is wrong for packed and over-aligned types.
    fn sized(&self, layout: &Layout, datatype: TypeRef<'_>) -> Result<Datatype> {
        Datatype::resized(self.session, datatype, layout.size as isize)
    }

    fn opaque(&self, layout: &Layout, lend: LendDatatype) -> Result<Datatype> {
        let mut built = None;
        lend(&mut |datatype| {
            built =
                Some(self.check_fit(layout, datatype).and_then(|()| self.sized(layout, datatype)));
        });
        built.expect("the datatype is always lent")
    }

    fn check_fit(&self, layout: &Layout, datatype: TypeRef<'_>) -> Result<()> {
        let reach = true_bounds(self.session, datatype)?;
        let sent = type_size(self.session, datatype)?;
        if sent == 0
            || (sent <= layout.size && reach.start >= 0 && reach.end as usize <= layout.size)
        {
            return Ok(());
        }
        Err(ArgumentKind::Type.error(format!(
            "the `#[mpi(equivalence)]` field `{}` of `{}` has {} bytes, but the datatype of `{}` \
             moves {sent} bytes at offsets {reach:?}; correct its `Equivalence` impl",
            self.whole.path_to_opaque(&|field| std::ptr::eq(field, layout)).unwrap_or_default(),
            self.whole.name(),
            layout.size,
            layout.name(),
        )))
    }
}
