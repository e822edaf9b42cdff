//! The table of committed types.

use std::any::TypeId;
use std::sync::{Mutex, MutexGuard, PoisonError};

use mpi::datatype::DatatypeRef;

use super::builder::{Builder, Placement};
use crate::base::error::Result;
use crate::base::type_map::TypeMap;
use crate::runtime::ffi::{Committed, MpiLock, Permit, is_finalized, predefined, type_size};
use crate::types::datatype::MpiDatatype;
use crate::types::layout::{Field, Kind, Layout, Scalar};

static ENTRIES: TypeMap<Committed> = TypeMap::new();

/// A type whose datatype has been committed. See [`registered_types`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RegisteredType {
    /// The type's name, without module paths.
    pub name: String,
    /// The bytes that one value takes in memory.
    pub size: usize,
    /// The bytes of one value that MPI sends.
    pub wire_size: usize,
    /// See [`Layout::fingerprint`].
    pub fingerprint: u64,
}

/// The MPI datatype of `T`.
///
/// The first call commits it. Later calls return the same handle from any thread, without a lock
/// or an MPI call. It is freed at the start of `MPI_Finalize`.
///
/// # Errors
/// Before MPI is initialised and after it is finalized; for a first call on a thread that may not
/// call MPI; and for an `#[mpi(equivalence)]` field whose datatype does not fit it. An error
/// leaves nothing behind, so a later call can succeed.
///
/// ```
/// mpi_datatype::run(|_| {
///     let datatype = mpi_datatype::datatype_of::<(f64, i32)>()?;
///     Ok(())
/// });
/// ```
#[inline]
pub fn datatype_of<T: MpiDatatype>() -> Result<DatatypeRef<'static>> {
    match ENTRIES.get::<T>() {
        Some(entry) if !is_finalized() => Ok(entry.get()),
        _ => register::<T>(),
    }
}

/// For the `mpi` crate's traits, which cannot return an error.
#[inline]
#[track_caller]
pub fn datatype_or_panic<T: MpiDatatype>() -> DatatypeRef<'static> {
    match datatype_of::<T>() {
        Ok(datatype) => datatype,
        Err(error) => panic!("{error}"),
    }
}

/// The types that have been committed and not yet freed, oldest first. Plain numbers and their
/// transparent wrappers use MPI's predefined types, and are not listed.
pub fn registered_types() -> Vec<RegisteredType> {
    if is_finalized() { Vec::new() } else { listed().clone() }
}

fn listed() -> MutexGuard<'static, Vec<RegisteredType>> {
    static LISTED: Mutex<Vec<RegisteredType>> = Mutex::new(Vec::new());
    LISTED.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cold]
fn register<T: MpiDatatype>() -> Result<DatatypeRef<'static>> {
    register_as(Permit::new::<T>()?, typeid::of::<T>(), T::LAYOUT)
}

fn register_as(
    permit: Permit,
    id: TypeId,
    layout: &'static Layout,
) -> Result<DatatypeRef<'static>> {
    // A bare `bool` keeps the handle that the `mpi` crate gives it.
    let bare_bool = matches!(layout.node(), Kind::Scalar(Scalar::Bool)) && layout.name() == "bool";
    if let Some(scalar) = layout.plain_number().or(bare_bool.then_some(Scalar::Bool)) {
        return Ok(ENTRIES.insert_at(id, Committed::permanent(predefined(scalar))).get());
    }
    let _lock = MpiLock::for_handles();
    let whole = [Field::new("", 0, layout)];
    let build = || Builder::new(permit, Placement::InMemory, &whole).element(layout.size());
    // An opaque field's `Equivalence` impl may take locks and call back in, so it runs outside
    // the list's.
    let early = layout.has_opaque().then(build).transpose()?;
    // One thread at a time, so that each type is committed once.
    let mut listed = listed();
    if let Some(entry) = ENTRIES.get_at(id) {
        return Ok(entry.get());
    }
    let committed = early.map_or_else(build, Ok)?.commit(permit)?;
    listed.push(RegisteredType {
        name: layout.name(),
        size: layout.size(),
        wire_size: type_size(permit, committed.get().into())?,
        fingerprint: layout.fingerprint(),
    });
    Ok(ENTRIES.insert_at(id, committed).get())
}
