//! nalgebra's matrices and vectors with a dynamic size.

use std::mem;

use super::library::{Const, Dim, Dyn, Matrix, RawStorage, VecStorage};
use crate::types::codec::impls::collections::survey_slice;
use crate::types::codec::impls::conversion::Converted;
use crate::types::codec::{Decoder, Encoder, MpiMessage, Schema, Sendable, Step, Summary, Survey, impl_message, in_field, part};

type Dynamic<T, R, C> = Matrix<T, R, C, VecStorage<T, R, C>>;

macro_rules! matrices {
    ($([$($generics:tt)*] $rows:ty, $columns:ty;)+) => {$(
        // SAFETY: the rows, the columns and the elements are described, written and read in that
        // order.
        impl_message! {
            unsafe impl[T: Sendable, $($generics)*] Dynamic<T, $rows, $columns> {
                fn describe(schema: &mut Schema) -> Summary {
                    let (len, elements) = (u64::describe(schema), <[T]>::describe(schema));
                    Summary::structure(&[("rows", len.clone()), ("columns", len), ("elements", elements)])
                        .named("Matrix")
                }

                fn encode<'a>(&'a self, encoder: &mut Encoder<'a>) -> Step<()> {
                    let (rows, columns) = self.shape();
                    encoder.length(rows);
                    encoder.length(columns);
                    in_field("elements", self.data.as_slice().encode(encoder))
                }
            } receive[T: MpiMessage] {
                fn decode(decoder: &mut Decoder<'_>) -> Step<Self> {
                    decode_reusing(Vec::new(), decoder)
                }

                fn decode_into(&mut self, decoder: &mut Decoder<'_>) -> Step<()> {
                    decode_reusing(take_elements(self), decoder).map(|matrix| *self = matrix)
                }

                fn survey(&mut self, survey: &mut Survey) {
                    survey.small(2 * size_of::<u64>());
                    let (len, take) = (self.data.len(), |matrix: &mut Self| Some(take_elements(matrix)));
                    survey_slice((self, len), |matrix| matrix.data.as_mut_slice(), take, survey);
                }
            }
        }
    )+};
}

matrices! {
    [C: Dim] Dyn, C;
    [const R: usize] Const<R>, Dyn;
}

fn decode_reusing<T: MpiMessage, R: Dim, C: Dim>(
    mut elements: Vec<T>,
    decoder: &mut Decoder<'_>,
) -> Step<Dynamic<T, R, C>>
where
    VecStorage<T, R, C>: RawStorage<T, R, C>,
{
    let rows = part!("rows", decoder.word());
    let columns = part!("columns", decoder.word());
    in_field("elements", elements.decode_into(decoder))?;
    let matrix = match (dimension::<R>(rows), dimension::<C>(columns)) {
        _ if rows.checked_mul(columns) != Some(elements.len() as u64) => {
            Err(format!("{} elements do not fill {rows} by {columns}", elements.len()))
        }
        (Some(rows), Some(columns)) => {
            Ok(Matrix::from_data(VecStorage::new(rows, columns, elements)))
        }
        _ => Err(format!("the sender's has {rows} rows and {columns} columns")),
    };
    matrix.into_step()
}

fn dimension<D: Dim>(len: u64) -> Option<D> {
    let len = usize::try_from(len).ok()?;
    D::try_to_usize().is_none_or(|fixed| fixed == len).then(|| D::from_usize(len))
}

/// Leaves a matrix whose dynamic dimensions are zero.
fn take_elements<T, R: Dim, C: Dim>(matrix: &mut Dynamic<T, R, C>) -> Vec<T> {
    fn least<D: Dim>() -> D {
        D::from_usize(D::try_to_usize().unwrap_or(0))
    }
    mem::replace(&mut matrix.data, VecStorage::new(least(), least(), Vec::new())).into()
}
