//! One selected element as MPI sees it, in its slice and packed.

use std::sync::OnceLock;

use mpi::datatype::DatatypeRef;

use super::gapless;
use crate::datatype::MpiDatatype;
use crate::error::Result;
use crate::pack::Element;
use crate::raw::{Committed, Datatype, Member, Session, packed_datatype, predefined};
use crate::registry::{build, datatype_of};

pub(super) struct Unit {
    pub(super) element: Element,
    in_place: InPlace,
    /// Built on first use, and only if no predefined type will do.
    packed: OnceLock<Committed>,
    /// Several packed elements that make a whole number of words.
    period: OnceLock<Datatype>,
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
        Ok(Self {
            element: Element::whole::<T>().clone(),
            in_place,
            packed: OnceLock::new(),
            period: OnceLock::new(),
        })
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
        Ok(Self { element, in_place, packed: OnceLock::new(), period: OnceLock::new() })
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
        Ok((if bytes == 0 { 0 } else { len }, self.packed(session)?))
    }

    /// `len` packed elements from byte `offset`, as members that MPICH copies in large blocks.
    pub(super) fn in_periods(
        &self,
        session: Session,
        offset: usize,
        len: usize,
    ) -> Result<Vec<Member<'_>>> {
        let Element { members, wire_size, uniform, .. } = &self.element;
        let member = |offset: usize, count, item| Member { offset: offset as isize, count, item };
        if let Some(scalar) = *uniform {
            return Ok(vec![member(
                offset,
                len * wire_size / scalar.size(),
                predefined(scalar).into(),
            )]);
        }
        let elements = gapless::period_len(*wire_size);
        let period = get_or_build(&self.period, || gapless::period(session, members, elements))?;
        let left = len % elements;
        Ok(vec![
            member(offset, len / elements, period.as_ref()),
            member(offset + (len - left) * wire_size, left, self.packed(session)?.into()),
        ])
    }

    fn packed(&self, session: Session) -> Result<DatatypeRef<'_>> {
        let build = || gapless::element(session, &self.element.members)?.commit(session);
        get_or_build(&self.packed, build).map(Committed::as_ref)
    }
}

#[inline]
fn get_or_build<T>(cell: &OnceLock<T>, build: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(built) => Ok(built),
        None => build().map(|built| cell.get_or_init(|| built)),
    }
}
