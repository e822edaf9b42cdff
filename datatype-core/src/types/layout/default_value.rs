//! `#[mpi(default)]`: a user's function that gives a field which a checkpoint lacks.

use std::{mem, slice};

use crate::base::memory::Byte;

/// A `fn() -> T` for any `T`, with the function that knows that type.
#[derive(Clone, Copy, Debug)]
pub(crate) struct DefaultValue {
    make: fn(),
    image: unsafe fn(fn()) -> Vec<Byte>,
}

impl DefaultValue {
    pub(super) const fn new<T>(make: fn() -> T) -> Self {
        // SAFETY: only `image` calls it, under its own type.
        let make = unsafe { mem::transmute::<fn() -> T, fn()>(make) };
        Self { make, image: image::<T> }
    }

    /// The value as it lies in memory. This runs the user's function, which may panic.
    #[cfg_attr(not(feature = "npy"), allow(dead_code))]
    pub(crate) fn image(self) -> Vec<Byte> {
        // SAFETY: both functions are for the same type.
        unsafe { (self.image)(self.make) }
    }
}

/// # Safety
/// `make` is a `fn() -> T`.
unsafe fn image<T>(make: fn()) -> Vec<Byte> {
    // SAFETY: the caller's promise.
    let value = mem::ManuallyDrop::new(unsafe { mem::transmute::<fn(), fn() -> T>(make) }());
    // SAFETY: these are the bytes of `value`, and a `Byte` may be padding.
    unsafe { slice::from_raw_parts((&raw const value).cast(), size_of::<T>()) }.to_vec()
}
