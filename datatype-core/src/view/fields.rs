//! [`select_fields!`], and the list of fields that it builds.
//!
//! Each field's offset is the result of a closure that captures nothing. The closure's type thus
//! carries the offset into the packer as a constant, even where the struct is generic.

use std::marker::PhantomData;
use std::ptr::NonNull;

use super::select::Selection;
use crate::datatype::MpiDatatype;
use crate::error::Result;
use crate::layout::Field;
use crate::pack::{Element, Mover, Sizes, Whole};

/// Selects the named fields of every element of a slice, as a [`Result`] of a [`Selection`].
///
/// The fields travel in the order given here. Each must be an [`MpiDatatype`]; the struct need
/// not be one, and its other fields are never read or written. The selection fits a slice of any
/// length, until [`with_shape`](Selection::with_shape) narrows it to some of the elements.
///
/// ```
/// use mpi_datatype::mpi::traits::*;
/// use mpi_datatype::prelude::*;
///
/// struct Body { name: String, id: u32, pos: [f64; 3] }
///
/// # mpi_datatype::run(|world| {
/// # let root = world.process_at_rank(0);
/// # let mut bodies = Vec::from_iter((0..8).map(|id| Body { name: String::new(), id, pos: [0.0; 3] }));
/// let moving = select_fields!(Body { pos, id })?;
/// root.broadcast_into(&mut moving.view_mut(&mut bodies)?);
///
/// let of_three = moving.with_shape(Shape::indexed(&[7, 2, 5])?)?;
/// root.broadcast_into(&mut of_three.view_mut(&mut bodies)?);
/// # Ok(()) });
/// ```
///
/// Write a generic struct with its arguments, as `Pair<f32> { left }`, and a tuple struct with
/// numbers, as `Span { 0, 2 }`. A union, a repeated field and a field that is private here are
/// compile errors.
#[macro_export]
macro_rules! select_fields {
    ($type:path { $($field:tt),+ $(,)? }) => {{
        // Only a struct matches this pattern, and only with distinct, visible fields of its own.
        let _ = |value: &$type| {
            let $type { $($field: _,)+ .. } = *value;
        };
        let fields = $crate::__private::FieldList::<$type, _>::new()
            $(.and(
                ::core::stringify!($field),
                |value| &raw const value.$field,
                || ::core::mem::offset_of!($type, $field),
            ))+;
        // SAFETY: the pattern above proves the fields distinct, and `offset_of!`, which never
        // dereferences, gives each the offset of the place that its type was taken from.
        unsafe { fields.select() }
    }};
}

/// Fields of `T`, with the mover `M` that copies them.
pub struct FieldList<T, M> {
    members: Vec<Field>,
    element: PhantomData<fn(T) -> T>,
    mover: PhantomData<M>,
}

/// Copies no field of a `T`.
pub struct NoFields<T>(PhantomData<T>);

/// Copies what `Before` does, and then the `F` at the offset that `O` returns.
pub struct AndField<Before, F, O>(PhantomData<(Before, F, O)>);

impl<T> FieldList<T, NoFields<T>> {
    /// No fields yet.
    #[expect(clippy::new_without_default, reason = "only `select_fields!` builds one")]
    pub fn new() -> Self {
        Self { members: Vec::new(), element: PhantomData, mover: PhantomData }
    }
}

impl<T, M: Mover> FieldList<T, M> {
    /// Appends the field that `_place` points to.
    pub fn and<F: MpiDatatype, O: Fn() -> usize + Copy>(
        mut self,
        name: &'static str,
        _place: impl Fn(&T) -> *const F,
        offset: O,
    ) -> FieldList<T, AndField<M, F, O>> {
        self.members.push(Field::new(name, offset(), F::LAYOUT));
        FieldList { members: self.members, element: PhantomData, mover: PhantomData }
    }

    /// # Safety
    /// `T` is a struct, and each offset is always that of a different field of it, which has the
    /// type given with it.
    pub unsafe fn select(self) -> Result<Selection<T>> {
        // SAFETY: the caller's promise; `M` grew in step with the members.
        unsafe { Selection::of_every(Element::fields::<T, M>(self.members)) }
    }
}

impl<T> Mover for NoFields<T> {
    #[inline(always)]
    fn sizes(_: Sizes) -> Sizes {
        Sizes { element: size_of::<T>(), wire: 0 }
    }

    #[inline(always)]
    unsafe fn copy<const PACK: bool>(_: *mut u8, _: *mut u8, _: usize) {}
}

impl<Before: Mover, F: MpiDatatype, O: Fn() -> usize + Copy> Mover for AndField<Before, F, O> {
    #[inline(always)]
    fn sizes(sizes: Sizes) -> Sizes {
        let before = Before::sizes(sizes);
        Sizes { wire: before.wire + const { F::LAYOUT.wire_size }, ..before }
    }

    #[inline(always)]
    unsafe fn copy<const PACK: bool>(memory: *mut u8, wire: *mut u8, bytes: usize) {
        const { assert!(size_of::<O>() == 0, "an offset must not depend on a variable") };
        let own = const { F::LAYOUT.wire_size };
        // SAFETY: `O` has no bytes, and is `Copy` with a value that `FieldList::and` was given.
        // The field lies within the item, and is the last of it on the wire.
        unsafe {
            let offset = NonNull::<O>::dangling().as_ref()();
            Before::copy::<PACK>(memory, wire, bytes - own);
            Whole::<F>::copy::<PACK>(memory.add(offset), wire.add(bytes - own), own);
        }
    }
}
