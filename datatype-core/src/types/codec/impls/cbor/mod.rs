//! `#[mpi(serde)]` fields. The fingerprint cannot see inside one, so it travels as CBOR, which names
//! its own parts, bounds its nesting and spends a byte on every element.
//!
//! CBOR has one null, and `ciborium` one kind of float. What that would change is put right by
//! [`Notes`], which follow the value if it needs any.

mod notes;
mod numbers;
mod reading;
mod writing;

use std::fmt::Display;
use std::io::{self, Write};
use std::rc::Rc;

use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use self::notes::{Notes, SomeLimits};
use crate::base::error::Fault;
use crate::types::codec::format::step::Step;

/// One for each type of field whose reader adds a `Some`; see [`SomeLimits`].
const MOST_REREADINGS: usize = 64;

pub(super) fn write<T: Serialize>(value: &T, output: &mut dyn Write) -> Step<()> {
    let notes = Notes::default();
    ciborium::into_writer(&writing::Noting::new(value, &notes), &mut *output).map_err(failure)?;
    match &notes.into_list()[..] {
        [] => Ok(()),
        list => ciborium::into_writer(list, output).map_err(failure),
    }
}

pub(super) fn read<T: Serialize + DeserializeOwned>(bytes: &[u8]) -> Step<T> {
    // serde reserves up to 1 MiB for each nested length, so first see that none is a lie.
    let after_value = skip_item(bytes)?;
    let item = &bytes[..bytes.len() - after_value.len()];
    let notes: Vec<(u64, u32)> = match after_value {
        [] => Vec::new(),
        list if skip_item(list)?.is_empty() => ciborium::from_reader(list).map_err(failure)?,
        _ => return Err(failure("bytes are left over")),
    };

    let limits = Rc::new(SomeLimits::default());
    let mut outcome = read_item(item, &notes, &limits);
    let mut rereadings = 0;
    while outcome.is_err() && limits.have_tightened() && rereadings < MOST_REREADINGS {
        outcome = read_item(item, &notes, &limits);
        rereadings += 1;
    }
    let value = outcome?;
    if !notes.is_empty() {
        check_notes_were_kept(&value, &notes, rereadings > 0)?;
    }
    Ok(value)
}

fn read_item<T: Serialize + DeserializeOwned>(
    item: &[u8],
    notes: &[(u64, u32)],
    limits: &Rc<SomeLimits>,
) -> Step<T> {
    let mut unread = item;
    // Text that a visitor only borrows must fit in this buffer.
    let buffer = &mut vec![0; item.len()];
    let notes = Notes::from_list(notes.to_vec());
    let read =
        reading::with_notes::<T>(notes, Rc::clone(limits), &mut unread, buffer).map_err(failure)?;
    if !unread.is_empty() {
        return Err(failure("bytes are left over"));
    }
    if read.may_have_rounded {
        numbers::check_none_was_rounded(item, &read.value).map_err(failure)?;
    }
    Ok(read.value)
}

/// Writes `value` again, and refuses it if it has gained a `Some`, or lost one that a visitor
/// `has_refused`. It may lose others with the fields that its type ignores. Only totals are
/// compared, since a map may have changed its order.
fn check_notes_were_kept<T: Serialize>(
    value: &T,
    sent: &[(u64, u32)],
    has_refused: bool,
) -> Step<()> {
    let kept = Notes::default();
    ciborium::into_writer(&writing::Noting::new(value, &kept), io::sink()).map_err(failure)?;
    let total = |notes: &[(u64, u32)]| notes.iter().map(|&(_, note)| u64::from(note)).sum::<u64>();
    let (sent, kept) = (total(sent), total(&kept.into_list()));
    if kept > sent || (has_refused && kept < sent) {
        return Err(failure(
            "a `None` or `()` would arrive inside another number of `Some`s; receive the type that \
             was sent",
        ));
    }
    Ok(())
}

/// What follows the first CBOR item of `bytes`.
fn skip_item(mut bytes: &[u8]) -> Step<&[u8]> {
    let IgnoredAny = ciborium::from_reader(&mut bytes).map_err(failure)?;
    Ok(bytes)
}

fn failure(error: impl Display) -> Box<Fault> {
    Fault::invalid_value(format!("serde failed: {error}")).into()
}
