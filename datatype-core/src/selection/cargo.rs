//! The contents of one message: one or more parts.

use std::borrow::Cow;
use std::sync::Arc;

use mpi::datatype::DatatypeRef;

use super::packer::Direction;
use super::part::Part;
use super::plan::{Join, Plan};
use super::route::Route;
use crate::datatype::MpiDatatype;
use crate::error::{Error, Fault, Result};
use crate::layout::Scalar;
use crate::raw::{Committed, Datatype, Member, Session, packed_datatype, predefined};

/// How many datatypes of joined views one selection keeps.
const KEPT_JOINS: usize = 16;

/// What [`send_view`](crate::ViewDestination::send_view) can send: any view, and any slice, `Vec`
/// or array of an [`MpiDatatype`](trait@MpiDatatype). The trait is sealed.
pub trait AnyView: Lend {}

impl<V: Lend + ?Sized> AnyView for V {}

/// What [`receive_view`](crate::ViewSource::receive_view) can fill: any writing view, and any
/// slice, `Vec` or array of an [`MpiDatatype`](trait@MpiDatatype). The trait is sealed.
pub trait AnyViewMut: LendMut {}

impl<V: LendMut + ?Sized> AnyViewMut for V {}

/// Lends parts that can be read for as long as they are borrowed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a view, nor a slice of an `MpiDatatype`",
    note = "make a view with `selection.view(&data)?`, or send a single value with `send_message`"
)]
pub trait Lend {
    fn lend(&self) -> Result<Cargo<'_>>;
}

/// Lends parts that can be written for as long as they are borrowed, and that never overlap.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a writing view, nor a slice of an `MpiDatatype`",
    note = "make a writing view with `selection.view_mut(&mut data)?`"
)]
pub trait LendMut {
    fn lend_mut(&mut self) -> Result<Cargo<'_>>;
}

pub struct Cargo<'a> {
    parts: Parts<'a>,
    pub(super) route: Route,
}

enum Parts<'a> {
    One(Part<'a>),
    Many(&'a [Part<'a>]),
}

/// A datatype that lives long enough for one call.
pub(super) enum Held<'a> {
    Borrowed(DatatypeRef<'a>),
    Shared(Arc<Committed>),
}

impl Held<'_> {
    #[inline]
    pub(super) fn get(&self) -> DatatypeRef<'_> {
        match self {
            Self::Borrowed(datatype) => *datatype,
            Self::Shared(datatype) => Committed::as_ref(datatype),
        }
    }
}

impl<'a> Cargo<'a> {
    #[inline]
    pub(super) fn one(part: Part<'a>, route: Route) -> Self {
        Self { parts: Parts::One(part), route }
    }

    #[inline]
    pub(super) fn many(parts: &'a [Part<'a>], route: Route) -> Self {
        Self { parts: Parts::Many(parts), route }
    }

    #[inline]
    fn slice<T: MpiDatatype>(slice: *mut [T]) -> Result<Self> {
        let plan = Cow::Borrowed(Plan::of_slices::<T>()?);
        Ok(Self::one(Part { plan, slice: slice.cast(), len: slice.len() }, Route::Auto))
    }

    #[inline]
    pub(super) fn parts(&self) -> &[Part<'a>] {
        match &self.parts {
            Parts::One(part) => std::slice::from_ref(part),
            Parts::Many(parts) => parts,
        }
    }

    #[inline]
    pub(super) fn wire_bytes(&self) -> Result<usize> {
        let total = self
            .parts()
            .iter()
            .try_fold(0_isize, |sum, part| sum.checked_add_unsigned(part.wire_bytes()));
        total.map(isize::cast_unsigned).ok_or_else(|| {
            Error::invalid_argument(format!(
                "the size of `{}` overflows; send the views one by one",
                self.name()
            ))
        })
    }

    #[inline]
    pub(super) fn refuse_opaque(&self, action: &'static str) -> Result<()> {
        self.parts().iter().try_for_each(|part| part.element().refuse_opaque(action))
    }

    pub(super) fn name(&self) -> String {
        match self.parts() {
            [part] => part.name(),
            parts => format!("({})", parts.iter().map(Part::name).collect::<Vec<_>>().join(", ")),
        }
    }

    /// Each part, with its offset on the wire.
    fn placed(&self) -> impl Iterator<Item = (&Part<'a>, usize)> + Clone {
        self.parts()
            .iter()
            .scan(0, |end, part| Some((part, std::mem::replace(end, *end + part.wire_bytes()))))
    }

    /// # Safety
    /// As [`Part::copy`], for all parts in a row.
    #[inline]
    pub(super) unsafe fn copy(&self, direction: Direction, wire: *mut u8) {
        // SAFETY: the caller's promise.
        self.placed().for_each(|(part, offset)| unsafe { part.copy(direction, wire.add(offset)) });
    }

    /// # Safety
    /// MPI has written all parts in a row at `wire`, and no member is opaque.
    #[inline]
    pub(super) unsafe fn validate(&self, wire: *const u8) -> Result<(), Fault> {
        self.placed().enumerate().try_for_each(|(nth, (part, offset))| {
            // SAFETY: the caller's promise.
            let checked = unsafe { part.element().validate(wire.add(offset), part.len) };
            checked.map_err(|fault| {
                if self.parts().len() > 1 { fault.in_field(&nth.to_string()) } else { fault }
            })
        })
    }

    /// The lowest address that is selected.
    #[inline]
    pub(super) fn pointer(&self) -> *mut u8 {
        let filled = self.parts().iter().filter(|part| part.wire_bytes() > 0);
        filled.map(Part::pointer).min().unwrap_or(std::ptr::dangling_mut())
    }

    /// A count and a datatype for the parts where they lie, from [`pointer`](Self::pointer).
    #[inline]
    pub(super) fn in_place(&self, session: Session) -> Result<(usize, Held<'_>)> {
        match self.parts() {
            [part] => Ok((part.count(), Held::Borrowed(part.datatype()))),
            _ => Ok((1, Held::Shared(self.as_one_item(session)?))),
        }
    }

    /// One datatype for all parts where they lie, from [`pointer`](Self::pointer).
    pub(super) fn as_one_item(&self, session: Session) -> Result<Arc<Committed>> {
        if let [part] = self.parts()
            && let Some(shaped) = &part.plan.shaped
            && part.count() == 1
        {
            return Ok(Arc::clone(&shaped.datatype));
        }
        let base = self.pointer().addr();
        // Exposed, because MPI reaches each part by arithmetic on the first one's address.
        let offset = move |part: &Part<'_>| part.pointer().expose_provenance().wrapping_sub(base);
        self.joined(session, false, self.parts().iter().map(move |part| (part, offset(part))))
    }

    /// A count and a datatype for the packed parts, which match those [in place](Self::in_place).
    /// No member is opaque, and [`wire_bytes`](Self::wire_bytes) gave `bytes`.
    #[inline]
    pub(super) fn on_wire(&self, session: Session, bytes: usize) -> Result<(usize, Held<'_>)> {
        let parts = self.parts();
        if let [part] = parts {
            let (count, datatype) = part.plan.unit.on_wire(session, part.len)?;
            return Ok((count, Held::Borrowed(datatype)));
        }
        let first = parts.first().map_or(Some(Scalar::U8), |part| part.element().uniform);
        if let Some(scalar) = first
            && parts.iter().all(|part| part.element().uniform == first)
        {
            return Ok((bytes / scalar.size(), Held::Borrowed(predefined(scalar))));
        }
        Ok(match packed_datatype(session) {
            Some(packed) => (bytes, Held::Borrowed(packed)),
            None => (1, Held::Shared(self.joined(session, true, self.placed())?)),
        })
    }

    /// A struct of the parts at the given offsets, which the first part's plan remembers.
    fn joined<'p>(
        &self,
        session: Session,
        packed: bool,
        placed: impl Iterator<Item = (&'p Part<'p>, usize)> + Clone,
    ) -> Result<Arc<Committed>> {
        let placed = placed.filter(|(part, _)| part.wire_bytes() > 0);
        let build = || {
            let member = |(part, offset): (&'p Part<'p>, usize)| {
                let (count, item) = if packed {
                    part.plan.unit.on_wire(session, part.len)?
                } else {
                    (part.count(), part.datatype())
                };
                Ok(Member { offset: offset as isize, count, item: item.into() })
            };
            let members = placed.clone().map(member).collect::<Result<Vec<_>>>()?;
            Datatype::structure(session, &members)?.commit(session).map(Arc::new)
        };
        let Some(first) = self.parts().first() else { return build() };
        let key = placed.clone().map(|(part, offset)| (part.plan.id, offset, part.len));
        let joins = &mut first.plan.memory().joins;
        let is_ours =
            |join: &Join| join.packed == packed && join.parts.iter().copied().eq(key.clone());
        let join = match joins.iter().rposition(is_ours) {
            Some(index) => joins.remove(index),
            None => Join { packed, parts: key.collect(), datatype: build()? },
        };
        if joins.len() == KEPT_JOINS {
            joins.remove(0);
        }
        let datatype = Arc::clone(&join.datatype);
        joins.push(join);
        Ok(datatype)
    }
}

macro_rules! lend_as_slice {
    ($([$($generics:tt)*] $type:ty),*) => {$(
        impl<T: MpiDatatype, $($generics)*> Lend for $type {
            #[inline]
            fn lend(&self) -> Result<Cargo<'_>> {
                Cargo::slice((&raw const self[..]).cast_mut())
            }
        }

        impl<T: MpiDatatype, $($generics)*> LendMut for $type {
            #[inline]
            fn lend_mut(&mut self) -> Result<Cargo<'_>> {
                Cargo::slice(&raw mut self[..])
            }
        }
    )*};
}

lend_as_slice!([] [T], [] Vec<T>, [const N: usize] [T; N]);
