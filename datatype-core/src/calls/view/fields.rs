//! [`select_fields!`], and the list of fields that it builds.
//!
//! Each field's offset is the result of a closure that captures nothing. The closure's type thus
//! carries the offset into the packer as a constant, even where the struct is generic.

use std::marker::PhantomData;
use std::ptr::NonNull;

use super::select::Selection;
use crate::base::error::Result;
use crate::cells::pack::{Element, FieldMover, Mover, Sizes, Whole};
use crate::cells::selection::CompiledSelection;
use crate::cells::selection::ElementType;
use crate::runtime::ffi::Permit;
use crate::types::datatype::MpiDatatype;
use crate::types::layout::{Field, Stretch};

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
///
/// A struct with `#[mpi(validate)]` can only be read this way: its rule needs the whole value, so
/// writing views and plans of its fields are errors.
#[macro_export]
macro_rules! select_fields {
    ($type:path { $($field:tt),+ $(,)? }) => {{
        // Only a struct matches this pattern, and only with distinct, visible fields of its own.
        let _ = |value: &$type| {
            let $type { $($field: _,)+ .. } = *value;
        };
        let has_rule = {
            use $crate::__private::Unrecognised as _;
            $crate::__private::Probe::<$type>::HAS_RULE
        };
        let fields = $crate::__private::FieldList::<$type, _>::new(has_rule)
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
    names: Vec<&'static str>,
    /// `T` has `#[mpi(validate)]`.
    has_rule: bool,
    element: PhantomData<fn(T) -> T>,
    mover: PhantomData<M>,
}

/// Copies no field of a `T`.
pub struct NoFields<T>(PhantomData<T>);

/// Copies what `Before` does, and then the `F` at the offset that `O` returns.
pub struct AndField<Before, F, O>(PhantomData<(Before, F, O)>);

impl<T> FieldList<T, NoFields<T>> {
    /// No fields yet.
    pub fn new(has_rule: bool) -> Self {
        Self { names: Vec::new(), has_rule, element: PhantomData, mover: PhantomData }
    }
}

impl<T, M: FieldMover<T>> FieldList<T, M> {
    /// Appends the field that `_place` points to.
    pub fn and<F: MpiDatatype, O: Fn() -> usize + Copy>(
        mut self,
        name: &'static str,
        _place: impl Fn(&T) -> *const F,
        _offset: O,
    ) -> FieldList<T, AndField<M, F, O>> {
        self.names.push(name);
        FieldList {
            names: self.names,
            has_rule: self.has_rule,
            element: PhantomData,
            mover: PhantomData,
        }
    }

    /// # Safety
    /// `T` is a struct, and each offset is always that of a different field of it, which has the
    /// type given with it.
    pub unsafe fn select(self) -> Result<Selection<T>> {
        let element = Element::fields::<T, M>(&self.names, self.has_rule);
        let element_type = ElementType::fields(Permit::new::<T>()?, element)?;
        // SAFETY: by the caller's promise, the element is fields of `T`.
        Ok(unsafe { Selection::from_compiled(CompiledSelection::every(element_type)) })
    }
}

// SAFETY: it moves nothing.
unsafe impl<T> Mover for NoFields<T> {
    #[inline(always)]
    fn sizes(_: Sizes) -> Sizes {
        Sizes { element: size_of::<T>(), wire: 0 }
    }

    #[inline(always)]
    fn each_move(_: Stretch, _: impl Fn(Stretch) + Copy) {}
}

// SAFETY: it lists nothing.
unsafe impl<T> FieldMover<T> for NoFields<T> {
    fn fields(_: &[&'static str]) -> Vec<Field> {
        Vec::new()
    }
}

impl<Before, F, O: Fn() -> usize + Copy> AndField<Before, F, O> {
    #[inline(always)]
    fn offset() -> usize {
        const { assert!(size_of::<O>() == 0, "an offset must not depend on a variable") };
        // SAFETY: `O` has no bytes, and is `Copy` with a value that `FieldList::and` was given.
        unsafe { NonNull::<O>::dangling().as_ref()() }
    }
}

// SAFETY: it runs only after `select`, by whose terms the item has an `F` at that offset.
unsafe impl<Before: Mover, F: MpiDatatype, O: Fn() -> usize + Copy> Mover
    for AndField<Before, F, O>
{
    #[inline(always)]
    fn sizes(sizes: Sizes) -> Sizes {
        let before = Before::sizes(sizes);
        Sizes { wire: before.wire + const { F::LAYOUT.wire_size() }, ..before }
    }

    #[inline(always)]
    fn each_move(item: Stretch, visit: impl Fn(Stretch) + Copy) {
        let own = const { F::LAYOUT.wire_size() };
        Before::each_move(item.part(0, 0, item.len - own), visit);
        Whole::<F>::each_move(item.part(Self::offset(), item.len - own, own), visit);
    }
}

// SAFETY: it lists the field that `each_move` adds, in the same place.
unsafe impl<T, Before: FieldMover<T>, F: MpiDatatype, O: Fn() -> usize + Copy> FieldMover<T>
    for AndField<Before, F, O>
{
    fn fields(names: &[&'static str]) -> Vec<Field> {
        let (name, before) = names.split_last().expect("each field has a name");
        let mut fields = Before::fields(before);
        fields.push(Field::new(name, Self::offset(), F::LAYOUT));
        fields
    }
}
