//! Divides a file's axes into those of the array and those of one value.
//!
//! An axis of length 1 moves no element, so a file may have more or fewer of those. Each function
//! gives the header with just the array's axes first. Each error completes "cannot read".

use super::dtype::Dtype;
use super::header::Header;
use super::literal;
use super::mapping::{MatrixAxes, conversions};
use crate::cells::geometry::Order;
use crate::types::layout::Layout;

/// The type that a file is read as.
pub(super) struct Wanted<'a> {
    pub(super) layout: &'a Layout,
    pub(super) dtype: &'a Dtype,
    pub(super) unmarked: Option<MatrixAxes>,
}

enum Misfit {
    Shape,
    Type(String),
}

impl Wanted<'_> {
    pub(super) fn as_array(&self, header: &Header, global: &[usize]) -> Result<Header, String> {
        let own_axes = axes_after(header.shape(), global).ok_or(Misfit::Shape);
        own_axes.and_then(|own_axes| self.fit(header, global, own_axes)).map_err(|misfit| {
            misfit.explain(header, &literal::tuple(&[global, self.dtype.shape()].concat()))
        })
    }

    /// The list's length is the first axis of the result.
    pub(super) fn as_list(&self, header: &Header) -> Result<Header, String> {
        let shape = header.shape();
        // `numpy.array([])` has to have some type, but means none.
        if shape == [0] && header.dtype().code().is_some() {
            return Header::new(self.dtype, &[0], Order::RowMajor).map_err(|it| it.to_string());
        }
        let along = |axis: usize| match shape.get(axis) {
            Some(&len) => self.fit(header, &[len], &shape[axis + 1..]),
            None => self.fit(header, &[1], &[]),
        };
        // A row of shape (1, n) is one value if it can be, and otherwise n.
        let row = shape.iter().position(|&len| len != 1).unwrap_or(0);
        along(0).or_else(|misfit| along(row).map_err(|_| misfit)).map_err(|misfit| {
            let own_axes = self.dtype.shape().iter().map(|len| format!(", {len}"));
            let rest = Some(String::from_iter(own_axes)).filter(|rest| !rest.is_empty());
            misfit.explain(header, &format!("(n{})", rest.as_deref().unwrap_or(",")))
        })
    }

    fn fit(&self, header: &Header, global: &[usize], own_axes: &[usize]) -> Result<Header, Misfit> {
        let with_axes = |axes: &[usize]| header.dtype().clone().repeated(axes);
        let stored = with_axes(own_axes);
        let Err(reason) = conversions(self.layout, &stored, self.unmarked) else {
            if stored.size() == 0 {
                return Err(Misfit::Type("its elements have no bytes".to_owned()));
            }
            return Ok(header.reshaped([global, own_axes].concat()));
        };
        // The axes of a matrix may be in either order, which its own error explains.
        let is_matrix =
            !self.dtype.meaning.matrices.is_empty() && own_axes.len() == self.dtype.shape().len();
        if is_matrix || own_axes == self.dtype.shape() {
            return Err(Misfit::Type(reason));
        }
        let rightly_shaped = with_axes(self.dtype.shape());
        match conversions(self.layout, &rightly_shaped, Some(MatrixAxes::RowsFirst)) {
            Ok(_) => Err(Misfit::Shape),
            Err(_) => Err(Misfit::Type(reason)),
        }
    }
}

impl Misfit {
    fn explain(self, header: &Header, expected: &str) -> String {
        match self {
            Self::Type(reason) => reason,
            Self::Shape => format!(
                "its shape is {}, but the program expects {expected}; `npy::read_header` and \
                 `npy::Reader::header` tell a shape",
                literal::tuple(header.shape())
            ),
        }
    }
}

/// The rest of `shape`, if it begins with `global`, but for axes of length 1.
fn axes_after<'a>(shape: &'a [usize], global: &[usize]) -> Option<&'a [usize]> {
    let after = |rest: &'a [usize], &len: &usize| {
        let first = rest.iter().position(|&len| len != 1)?;
        rest[first..].strip_prefix(&[len])
    };
    let mut long_axes = global.iter().filter(|&&len| len != 1);
    shape.strip_prefix(global).or_else(|| long_axes.try_fold(shape, after))
}
