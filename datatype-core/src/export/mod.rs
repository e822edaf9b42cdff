//! C, Fortran and Python source for a Rust type, so that a mixed-language job defines it once.
//!
//! ```
//! use mpi_datatype::{MpiDatatype, export};
//!
//! #[derive(MpiDatatype)]
//! #[repr(C)]
//! struct Particle {
//!     pos: [f64; 3],
//!     id: i32,
//! }
//!
//! let header = export::c::<Particle>()?;
//! assert!(header.contains("double pos[3];"));
//! assert!(header.contains("MPI_Datatype Particle_datatype(void)"));
//! # Ok::<(), mpi_datatype::Error>(())
//! ```
//!
//! Exporting makes no MPI calls, so it also works in a build script. The source describes the
//! layout on the target that the exporting program was compiled for. [`Module`] puts several types
//! in one file.
//!
//! # Names
//!
//! | In Rust | Exported |
//! |---|---|
//! | `Particle`, `Pair<f32, 3>` | `Particle`, `Pair_f32_3` |
//! | its datatype, in C and Fortran | `Particle_datatype()`: committed, and the caller's to free |
//! | the tag of `Cell::Ghost` | the constant `Cell_Ghost` |
//! | a `Cell` seen as `Cell::Ghost` | the type `Cell_Ghost_fields` |
//! | a name that the language reserves | `int_`, `rs_MPI_Comm` |
//! | a name that is taken | `Particle_2` |
//!
//! Fields of size zero are left out.

mod c;
mod fortran;
mod model;
mod names;
mod padding;
mod python;
mod recipe;
mod reserved;
#[cfg(test)]
mod tests;

use self::model::{Model, Root};
use crate::base::error::Result;
use crate::types::datatype::MpiDatatype;

/// A C header for `T` and the types in it. See [`Module::c`].
pub fn c<T: MpiDatatype>() -> Result<String> {
    Module::of::<T>().c()
}

/// A Fortran module for `T` and the types in it, named like `Particle_types`. See
/// [`Module::fortran`].
pub fn fortran<T: MpiDatatype>() -> Result<String> {
    Module::of::<T>().fortran()
}

/// A Python module for `T` and the types in it. See [`Module::python`].
pub fn python<T: MpiDatatype>() -> Result<String> {
    Module::of::<T>().python()
}

/// Several types for one file. A type that they share is defined once.
///
/// ```
/// # use mpi_datatype::{MpiDatatype, export};
/// #[derive(MpiDatatype)]
/// #[repr(C)]
/// struct Range<T> {
///     low: T,
///     high: T,
/// }
///
/// let module = export::Module::new("ranges").with::<Range<f64>>().with_name::<Range<i32>>("Span");
/// assert!(module.fortran()?.contains("type, bind(C), public :: Range_f64"));
/// assert!(module.python()?.contains("Span = numpy.dtype("));
/// # Ok::<(), mpi_datatype::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Module {
    name: String,
    roots: Vec<Root>,
}

impl Module {
    /// A file with no types yet. `name` becomes the name of the Fortran module.
    pub fn new(name: &str) -> Self {
        Self { name: name.to_owned(), roots: Vec::new() }
    }

    fn of<T: MpiDatatype>() -> Self {
        Self::new(&format!("{}_types", names::of_type(&T::LAYOUT.name()))).with::<T>()
    }

    /// Adds `T` and the types in it.
    pub fn with<T: MpiDatatype>(mut self) -> Self {
        self.roots.push(Root { layout: T::LAYOUT, name: None });
        self
    }

    /// Adds `T` and the types in it, and calls it `name` wherever it occurs. A type has one name:
    /// the last one given.
    pub fn with_name<T: MpiDatatype>(mut self, name: &str) -> Self {
        self.roots.push(Root { layout: T::LAYOUT, name: Some(name.to_owned()) });
        self
    }

    /// A header for C11 and C++11. Each type has a definition, static assertions on its size and
    /// offsets, and a function that builds its datatype.
    ///
    /// # Errors
    /// For an `#[mpi(equivalence)]` field, and a type of size zero or of 2 GiB or more.
    pub fn c(&self) -> Result<String> {
        Ok(c::header(&Model::new(&self.roots, "C")?))
    }

    /// A Fortran 2008 module for `mpi_f08`. Each type has a `bind(C)` definition and a function
    /// that builds its datatype. The compiler checks its size, and that function its offsets.
    ///
    /// Array dimensions are reversed, so `a[i][j]` is `a(j + 1, i + 1)`. An unsigned integer
    /// appears as the signed one with the same bits.
    ///
    /// # Errors
    /// As [`c`](Self::c), and for 128-bit integers, fields that `packed` has misaligned, and
    /// arrays of more than 15 dimensions.
    pub fn fortran(&self) -> Result<String> {
        fortran::module(&Model::new(&self.roots, "Fortran")?, &self.name)
    }

    /// A module with a `numpy.dtype` under each type's name, which
    /// `mpi4py.util.dtlib.from_numpy_dtype` turns into its datatype. Field names stay as written.
    ///
    /// # Errors
    /// As [`c`](Self::c), and for 128-bit integers and arrays of more than 31 dimensions.
    pub fn python(&self) -> Result<String> {
        python::module(&Model::new(&self.roots, "Python")?)
    }
}
