//! Our types as buffers of the `mpi` crate.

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
        $crate::ffi::impl_buffer!(@each [$($generics)*] $type, Buffer {} AsDatatype {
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
                $crate::ffi::buffer_address($pointer.cast())
            }
        });
    };
    (
        unsafe impl $generics:tt $type:ty, |$this:ident|
        datatype: $out:ty = $datatype:expr; count = $count:expr; pointer = $pointer:expr;
        pointer_mut = $pointer_mut:expr;
    ) => {
        $crate::ffi::impl_buffer! {
            unsafe impl $generics $type, |$this| datatype: $out = $datatype; count = $count; pointer = $pointer;
        }
        $crate::ffi::impl_buffer!(@each $generics $type, BufferMut {} PointerMut {
            #[inline]
            fn pointer_mut(&mut self) -> *mut std::ffi::c_void {
                let $this = self;
                $crate::ffi::buffer_address($pointer_mut.cast())
            }
        });
    };
    (@each $generics:tt $type:ty, $($trait:ident $body:tt)+) => {
        $($crate::ffi::impl_buffer!(@one $generics $type, $trait $body);)+
    };
    (@one [$($generics:tt)*] $type:ty, $trait:ident { $($body:tt)* }) => {
        // SAFETY: argued where the macro is used.
        unsafe impl<$($generics)*> mpi::datatype::$trait for $type { $($body)* }
    };
}
pub(crate) use impl_buffer;
