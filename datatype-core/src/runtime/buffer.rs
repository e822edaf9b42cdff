//! Slices, and our other types, as buffers of the `mpi` crate.

use mpi::Count;
use mpi::datatype::DatatypeRef;

use crate::runtime::ffi::predefined;
use crate::runtime::registry::datatype_or_panic;
use crate::types::datatype::MpiDatatype;

/// Implements `Buffer`, and `BufferMut` if there is a `pointer_mut`.
///
/// # Safety
/// `count` of the datatype from either pointer are memory that the value borrows or owns, and for
/// writing exclusively. Like every plain MPI call, a receive trusts the sender to use the same type.
macro_rules! impl_buffer {
    (
        unsafe impl[$($generics:tt)*] $type:ty, |$this:ident|
        datatype: $out:ty = $datatype:expr; count = $count:expr; pointer = $pointer:expr;
    ) => {
        $crate::runtime::buffer::impl_buffer!(@each [$($generics)*] $type, Buffer {} AsDatatype {
            type Out = $out;

            #[inline]
            fn as_datatype(&self) -> $out {
                #[allow(unused_variables)]
                let $this = self;
                $datatype
            }
        } Collection {
            #[inline]
            fn count(&self) -> mpi::Count {
                #[allow(unused_variables)]
                let $this = self;
                $count
            }
        } Pointer {
            #[inline]
            fn pointer(&self) -> *const std::ffi::c_void {
                let $this = self;
                $crate::runtime::ffi::buffer_address($pointer.cast())
            }
        });
    };
    (
        unsafe impl $generics:tt $type:ty, |$this:ident|
        datatype: $out:ty = $datatype:expr; count = $count:expr; pointer = $pointer:expr;
        pointer_mut = $pointer_mut:expr;
    ) => {
        $crate::runtime::buffer::impl_buffer! {
            unsafe impl $generics $type, |$this| datatype: $out = $datatype; count = $count; pointer = $pointer;
        }
        $crate::runtime::buffer::impl_buffer!(@each $generics $type, BufferMut {} PointerMut {
            #[inline]
            fn pointer_mut(&mut self) -> *mut std::ffi::c_void {
                let $this = self;
                $crate::runtime::ffi::buffer_address($pointer_mut.cast())
            }
        });
    };
    (@each $generics:tt $type:ty, $($trait:ident $body:tt)+) => {
        $($crate::runtime::buffer::impl_buffer!(@one $generics $type, $trait $body);)+
    };
    (@one [$($generics:tt)*] $type:ty, $trait:ident { $($body:tt)* }) => {
        // SAFETY: argued where the macro is used.
        unsafe impl<$($generics)*> mpi::datatype::$trait for $type { $($body)* }
    };
}
pub(crate) use impl_buffer;

/// A slice of any [`MpiDatatype`], as a buffer for the `mpi` crate's calls. See [`as_buffer`].
#[repr(transparent)]
pub struct SliceBuffer<T>([T]);

/// Lends `elements` to any call of the `mpi` crate.
///
/// A derived type needs no such help. This is for element types that no crate but `mpi` could
/// give its `Equivalence` trait: arrays, tuples, `u128`, `char` and other crates' types.
///
/// Arrays of one plain number, such as `[f64; 3]` or a `nalgebra` vector, are presented as that
/// number with a multiplied count, so that MPI's built-in reductions work on them. The counts of a
/// `Partition` over such a buffer are in numbers too.
///
/// # Panics
/// In the call that it is passed to, if the count is 2^31 or more.
///
/// ```
/// use mpi_datatype::mpi::{collective::SystemOperation, traits::*};
/// use mpi_datatype::prelude::*;
///
/// mpi_datatype::run(|world| {
///     let forces = vec![[1.0, 2.0, 3.0]; 100];
///     let mut total = vec![[0.0; 3]; 100];
///     world.all_reduce_into(as_buffer(&forces), as_buffer_mut(&mut total), SystemOperation::sum());
///     Ok(())
/// });
/// ```
pub fn as_buffer<T: MpiDatatype>(elements: &[T]) -> &SliceBuffer<T> {
    // SAFETY: `SliceBuffer` is a transparent wrapper.
    unsafe { &*(std::ptr::from_ref(elements) as *const SliceBuffer<T>) }
}

/// As [`as_buffer`], for calls that write.
pub fn as_buffer_mut<T: MpiDatatype>(elements: &mut [T]) -> &mut SliceBuffer<T> {
    // SAFETY: `SliceBuffer` is a transparent wrapper.
    unsafe { &mut *(std::ptr::from_mut(elements) as *mut SliceBuffer<T>) }
}

impl<T: MpiDatatype> SliceBuffer<T> {
    fn checked_count(&self) -> Count {
        let len = self.0.len();
        let numbers = const { T::LAYOUT.plain_numbers() };
        let count = numbers.map_or(len, |scalar| size_of_val(self) / scalar.size());
        Count::try_from(count).unwrap_or_else(|_| {
            panic!(
                "{len} values of `{}` are more than MPI can count; use `send_view` or `send_message`",
                T::LAYOUT.name()
            )
        })
    }
}

// SAFETY: with its count, the datatype spans exactly the slice.
impl_buffer! {
    unsafe impl[T: MpiDatatype] SliceBuffer<T>, |buffer|
    datatype: DatatypeRef<'static> = const { T::LAYOUT.plain_numbers() }.map_or_else(datatype_or_panic::<T>, predefined);
    count = buffer.checked_count();
    pointer = buffer.0.as_ptr();
    pointer_mut = buffer.0.as_mut_ptr();
}
