//! ndarray's owned arrays, and its views, which are sent as those.

use std::mem;

use super::library::{Array, ArrayView, ArrayViewMut, Dimension, ShapeBuilder};
use crate::types::codec::impls::collections::{encode_sequence, survey_slice};
use crate::types::codec::impls::conversion::{Converted, unsendable};
use crate::types::codec::{Decoder, Encoder, MpiMessage, Schema, Sendable, SendsAs, Step, Summary, Survey, impl_message, in_field, part};
use crate::base::error::Fault;
use crate::types::layout::short_name_of;

/// NumPy's limit. With one, the elements are the message's only block, and can land in place.
const MOST_AXES: usize = 64;

macro_rules! arrays {
    ($($type:ty $(, receive $bounds:tt $receiving:tt)?;)+) => {$(impl_message! {
        // SAFETY: `describe`, `encode` and `decode_reusing` take the same parts in the same order.
        unsafe impl[T: Sendable, D: Dimension] $type {
            fn describe(schema: &mut Schema) -> Summary {
                describe::<T>(schema)
            }

            fn encode<'a>(&'a self, encoder: &mut Encoder<'a>) -> Step<()> {
                encode(self.view(), encoder)
            }
        } $(receive $bounds $receiving)?
    })+};
}

arrays! {
    ArrayView<'_, T, D>;
    ArrayViewMut<'_, T, D>;
    Array<T, D>, receive[T: MpiMessage] {
        fn decode(decoder: &mut Decoder<'_>) -> Step<Self> {
            decode_reusing(Vec::new(), decoder)
        }

        fn decode_into(&mut self, decoder: &mut Decoder<'_>) -> Step<()> {
            decode_reusing(take_elements(self).unwrap_or_default(), decoder).map(|array| *self = array)
        }

        fn survey(&mut self, survey: &mut Survey) {
            if self.as_slice_memory_order().is_none() {
                return survey.unknown();
            }
            survey.small((1 + self.ndim()) * size_of::<u64>() + 1);
            let len = self.len();
            survey_slice((self, len), |array| array.as_slice_memory_order_mut().unwrap_or_default(), take_elements, survey);
        }
    };
}

#[diagnostic::do_not_recommend]
impl<T: MpiMessage, D: Dimension> SendsAs<Array<T, D>> for ArrayView<'_, T, D> {}
#[diagnostic::do_not_recommend]
impl<T: MpiMessage, D: Dimension> SendsAs<Array<T, D>> for ArrayViewMut<'_, T, D> {}

fn describe<T: Sendable>(schema: &mut Schema) -> Summary {
    Summary::structure(&[
        ("shape", <[u64]>::describe(schema).at_most((1 + MOST_AXES) * size_of::<u64>())),
        ("column_major", bool::describe(schema)),
        ("elements", <[T]>::describe(schema)),
    ])
    .named("Array")
}

fn encode<'a, T: Sendable, D: Dimension>(
    array: ArrayView<'a, T, D>,
    encoder: &mut Encoder<'a>,
) -> Step<()> {
    if array.ndim() > MOST_AXES {
        return Err(unsendable(&format!("{} axes exceed the limit of {MOST_AXES}", array.ndim())));
    }
    encoder.length(array.ndim());
    array.shape().iter().for_each(|&len| encoder.length(len));
    let (by_rows, by_columns) = (array.to_slice(), array.clone().reversed_axes().to_slice());
    encoder.copy(&[u8::from(by_rows.is_none() && by_columns.is_some())]);
    let elements = match by_rows.or(by_columns) {
        Some(elements) => elements.encode(encoder),
        // A broadcast view can have more elements than any memory.
        None => encoder
            .make_room(array.len().saturating_mul(size_of::<T>()))
            .and_then(|()| encode_sequence(array, encoder)),
    };
    in_field("elements", elements)
}

fn decode_reusing<T: MpiMessage, D: Dimension>(
    mut elements: Vec<T>,
    decoder: &mut Decoder<'_>,
) -> Step<Array<T, D>> {
    let shape: D = part!("shape", decode_shape(decoder));
    let column_major = part!("column_major", bool::decode(decoder));
    in_field("elements", elements.decode_into(decoder))?;
    let len = elements.len();
    Array::from_shape_vec(shape.clone().set_f(column_major), elements)
        .map_err(|_| format!("{len} elements do not fill the shape {shape:?}"))
        .into_step()
}

fn decode_shape<D: Dimension>(decoder: &mut Decoder<'_>) -> Step<D> {
    let axes = decoder.length()?;
    if axes > MOST_AXES || D::NDIM.is_some_and(|fixed| fixed != axes) {
        let reason = format!("{axes} axes do not fit a `{}`", short_name_of::<D>());
        return Err(Fault::invalid_value(reason).into());
    }
    let mut shape = D::zeros(axes);
    for axis in 0..axes {
        shape[axis] = decoder.word()?.try_into().unwrap_or(usize::MAX);
    }
    Ok(shape)
}

/// Leaves an empty array, which one without axes cannot be.
#[allow(deprecated, reason = "0.15 has nothing else")]
fn take_elements<T, D: Dimension>(array: &mut Array<T, D>) -> Option<Vec<T>> {
    let empty = Array::from_shape_vec(D::zeros(array.ndim()), Vec::new()).ok()?;
    Some(mem::replace(array, empty).into_raw_vec())
}
