//! One selected element as MPI sees it, in its slice and packed.

use std::collections::HashMap;
use std::sync::OnceLock;

use mpi::datatype::DatatypeRef;

use super::packer::Element;
use crate::datatype::MpiDatatype;
use crate::error::Result;
use crate::layout::{Block, Field, Item, Layout};
use crate::raw::{Committed, Datatype, Member, Session, packed_datatype, predefined};
use crate::registry::{build, datatype_of};

pub(super) struct Unit {
    pub(super) element: Element,
    in_place: InPlace,
    /// Built on first use, and only if no predefined type will do.
    packed: OnceLock<Committed>,
}

enum InPlace {
    Registered(DatatypeRef<'static>),
    Fields(Committed),
}

// SAFETY: a registry handle is a name that is valid on every thread.
unsafe impl Send for InPlace {}
// SAFETY: as above.
unsafe impl Sync for InPlace {}

impl Unit {
    pub(super) fn whole<T: MpiDatatype>() -> Result<Self> {
        let in_place = InPlace::Registered(datatype_of::<T>()?);
        Ok(Self { element: Element::whole::<T>().clone(), in_place, packed: OnceLock::new() })
    }

    pub(super) fn fields(session: Session, element: Element) -> Result<Self> {
        let field_types = element.members.iter().map(|field| build(session, field.layout));
        let field_types = field_types.collect::<Result<Vec<_>>>()?;
        let members: Vec<_> = (element.members.iter().zip(&field_types))
            .map(|(field, item)| Member {
                offset: field.offset as isize,
                count: 1,
                item: item.as_ref(),
            })
            .collect();
        let fields = Datatype::structure(session, &members)?;
        let sized = Datatype::resized(session, fields.as_ref(), element.size as isize)?;
        let in_place = InPlace::Fields(sized.commit(session)?);
        Ok(Self { element, in_place, packed: OnceLock::new() })
    }

    /// The element in its slice. The extent is the element's size.
    #[inline]
    pub(super) fn datatype(&self) -> DatatypeRef<'_> {
        match &self.in_place {
            InPlace::Registered(datatype) => *datatype,
            InPlace::Fields(datatype) => datatype.as_ref(),
        }
    }

    /// A count and a datatype for `len` packed elements, which match the same number in place.
    /// The element has no opaque member.
    #[inline]
    pub(super) fn on_wire(&self, session: Session, len: usize) -> Result<(usize, DatatypeRef<'_>)> {
        let bytes = len * self.element.wire_size;
        if let Some(scalar) = self.element.uniform {
            return Ok((bytes / scalar.size(), predefined(scalar)));
        }
        if let Some(packed) = packed_datatype(session) {
            return Ok((bytes, packed));
        }
        let datatype = match self.packed.get() {
            Some(datatype) => datatype,
            None => {
                let mut gapless = Gapless { session, nested: HashMap::new() };
                let built = gapless.fields(&self.element.members)?.commit(session)?;
                self.packed.get_or_init(|| built)
            }
        };
        Ok((if bytes == 0 { 0 } else { len }, datatype.as_ref()))
    }
}

/// Builds datatypes that have a layout's signature, with every item right after the last.
struct Gapless {
    session: Session,
    /// By address, so that a type that is used in many places is built once.
    nested: HashMap<*const Layout, Datatype>,
}

impl Gapless {
    fn fields(&mut self, fields: &[Field]) -> Result<Datatype> {
        self.blocks(fields.iter().flat_map(|field| field.layout.blocks()).collect())
    }

    fn blocks(&mut self, blocks: Vec<Block>) -> Result<Datatype> {
        for block in &blocks {
            if let Item::Nested(nested) = block.item
                && !self.nested.contains_key(&std::ptr::from_ref(nested))
            {
                let datatype = self.blocks(nested.blocks())?;
                self.nested.insert(nested, datatype);
            }
        }
        let (mut members, mut end) = (Vec::new(), 0);
        for Block { count, item, .. } in blocks {
            let (item, size) = match item {
                Item::Scalar(scalar) => (predefined(scalar).into(), scalar.size()),
                Item::Nested(nested) => {
                    (self.nested[&std::ptr::from_ref(nested)].as_ref(), nested.wire_size)
                }
            };
            members.push(Member { offset: end, count, item });
            end += (count * size) as isize;
        }
        Datatype::resized(self.session, Datatype::structure(self.session, &members)?.as_ref(), end)
    }
}
