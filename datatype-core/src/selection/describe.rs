//! The count and datatype of a whole message. All forms have the same signature.

use std::sync::Arc;

use mpi::datatype::DatatypeRef;

use super::cargo::Cargo;
use super::gapless::WORD;
use super::part::Part;
use super::plan::{Form, Join};
use crate::error::Result;
use crate::raw::{Committed, Datatype, Member, Session, packed_datatype, predefined};

/// How many datatypes of whole messages one selection keeps.
const KEPT_JOINS: usize = 16;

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

impl Cargo<'_> {
    /// The parts where they lie, from [`pointer`](Self::pointer).
    #[inline]
    pub(super) fn in_place(&self, session: Session) -> Result<(usize, Held<'_>)> {
        match self.parts() {
            [part] => Ok((part.count(), Held::Borrowed(part.datatype()))),
            _ => Ok((1, Held::Shared(self.as_one_item(session)?))),
        }
    }

    /// As [`in_place`](Self::in_place), with a count of 1.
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
        self.joined(
            session,
            Form::InPlace,
            self.parts().iter().map(move |part| (part, offset(part))),
        )
    }

    /// The packed parts. No member is opaque, and [`wire_bytes`](Self::wire_bytes) gave `bytes`.
    #[inline]
    pub(super) fn on_wire(
        &self,
        session: Session,
        form: Form,
        bytes: usize,
    ) -> Result<(usize, Held<'_>)> {
        if form == Form::Packed {
            if let [part] = self.parts() {
                let (count, datatype) = part.plan.unit.on_wire(session, part.len)?;
                return Ok((count, Held::Borrowed(datatype)));
            }
            if let Some(scalar) = self.uniform() {
                return Ok((bytes / scalar.size(), Held::Borrowed(predefined(scalar))));
            }
            if let Some(packed) = packed_datatype(session) {
                return Ok((bytes, Held::Borrowed(packed)));
            }
        }
        Ok((1, Held::Shared(self.joined(session, form, self.placed())?)))
    }

    /// A struct of the parts at the given offsets, which the first part's plan remembers.
    fn joined<'p>(
        &self,
        session: Session,
        form: Form,
        placed: impl Iterator<Item = (&'p Part<'p>, usize)> + Clone,
    ) -> Result<Arc<Committed>> {
        let placed = placed.filter(|(part, _)| part.wire_bytes() > 0);
        let Some(first) = self.parts().first() else { return commit(session, form, placed) };
        let key = placed.clone().map(|(part, offset)| (part.plan.id, offset, part.len));
        let joins = &mut first.plan.memory().joins;
        let is_ours = |join: &Join| join.form == form && join.parts.iter().copied().eq(key.clone());
        let join = match joins.iter().rposition(is_ours) {
            Some(index) => joins.remove(index),
            None => Join { form, parts: key.collect(), datatype: commit(session, form, placed)? },
        };
        if joins.len() == KEPT_JOINS {
            joins.remove(0);
        }
        let datatype = Arc::clone(&join.datatype);
        joins.push(join);
        Ok(datatype)
    }
}

fn commit<'p>(
    session: Session,
    form: Form,
    placed: impl Iterator<Item = (&'p Part<'p>, usize)>,
) -> Result<Arc<Committed>> {
    let (mut members, mut bytes, mut placed) = (Vec::new(), 0, placed.peekable());
    while let Some((part, offset)) = placed.next() {
        let unit = &part.plan.unit;
        let member = |offset: usize, (count, item): (usize, DatatypeRef<'p>)| Member {
            offset: offset as isize,
            count,
            item: item.into(),
        };
        match form {
            Form::InPlace => members.push(member(offset, (part.count(), part.datatype()))),
            Form::Fragmented => members.extend(unit.in_periods(session, offset, part.len)?),
            Form::Split if placed.peek().is_none() => {
                let last = offset + part.wire_bytes() - unit.element.wire_size;
                members.push(member(offset, unit.on_wire(session, part.len - 1)?));
                members.push(member(last + WORD, unit.on_wire(session, 1)?));
            }
            Form::Packed | Form::Split => {
                members.push(member(offset, unit.on_wire(session, part.len)?))
            }
        }
        bytes += part.wire_bytes();
    }
    let mut datatype = Datatype::structure(session, &members)?;
    if form == Form::Fragmented {
        datatype = Datatype::resized(session, datatype.as_ref(), (bytes + WORD) as isize)?;
    }
    datatype.commit(session).map(Arc::new)
}
