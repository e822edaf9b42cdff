//! Puts a name to the fingerprint of a message that was not expected.

use std::any::type_name;
use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use super::format::summary::Schema;
use super::format::value::Sendable;
use crate::base::error::Fault;
use crate::types::layout::short_name;

/// The first type that this process has described with each fingerprint.
static DESCRIBED: Mutex<BTreeMap<u64, &'static str>> = Mutex::new(BTreeMap::new());

pub(super) fn remember<T: ?Sized>(fingerprint: u64) {
    let mut described = DESCRIBED.lock().unwrap_or_else(PoisonError::into_inner);
    described.entry(fingerprint).or_insert(type_name::<T>());
}

#[cold]
pub(super) fn name_sender(mut fault: Box<Fault>) -> Box<Fault> {
    if let Fault::OtherType { found, sent, .. } = &mut *fault {
        let described =
            || DESCRIBED.lock().unwrap_or_else(PoisonError::into_inner).get(found).copied();
        *sent = common(*found).or_else(described).map(short_name);
    }
    fault
}

fn common(fingerprint: u64) -> Option<&'static str> {
    fn name_if<T: Sendable>(fingerprint: u64) -> Option<&'static str> {
        (Schema::walk(T::describe).fingerprint == fingerprint).then(type_name::<T>)
    }
    macro_rules! search {
        ($($type:ty),+) => {
            [$(name_if::<$type>, name_if::<Option<$type>>, name_if::<Vec<$type>>, name_if::<Vec<Vec<$type>>>),+]
        };
    }
    search!(u8, u16, u32, u64, i8, i16, i32, i64, f32, f64, bool, char, (), String)
        .iter()
        .find_map(|name_if| name_if(fingerprint))
}
