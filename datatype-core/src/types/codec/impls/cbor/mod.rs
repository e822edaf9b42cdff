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
use std::io::Write;

use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use self::notes::Notes;
use crate::base::error::Fault;
use crate::types::codec::format::step::Step;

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
    let notes = match after_value {
        [] => Notes::default(),
        list if skip_item(list)?.is_empty() => {
            Notes::from_list(ciborium::from_reader(list).map_err(failure)?)
        }
        _ => return Err(failure("bytes are left over")),
    };

    let mut unread = item;
    // Text that a visitor only borrows must fit in this buffer.
    let buffer = &mut vec![0; item.len()];
    let read = reading::with_notes::<T>(notes, &mut unread, buffer).map_err(failure)?;
    if !unread.is_empty() {
        return Err(failure("bytes are left over"));
    }
    if read.may_have_rounded {
        numbers::check_none_was_rounded(item, &read.value).map_err(failure)?;
    }
    Ok(read.value)
}

/// What follows the first CBOR item of `bytes`.
fn skip_item(mut bytes: &[u8]) -> Step<&[u8]> {
    let IgnoredAny = ciborium::from_reader(&mut bytes).map_err(failure)?;
    Ok(bytes)
}

fn failure(error: impl Display) -> Box<Fault> {
    Fault::invalid_value(format!("serde failed: {error}")).into()
}
