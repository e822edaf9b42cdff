//! Checkpoints, which `numpy.load` opens. Needs the feature `npy`.
//!
//! | To | Use |
//! |---|---|
//! | keep values, arrays, lists and text together in one `.npz` file | [`Writer`] and [`Reader`] |
//! | keep one array or list in a `.npy` file | [`write()`], [`write_list`], [`read`] and [`read_list`] |
//! | open a `.npz` file in ParaView | [`Xdmf`] |
//!
//! Every call is collective. A file can be read on any number of ranks, and by a program whose
//! type has the same fields in another order, fewer of them, or more that have `#[mpi(default)]`.
//! Its enums may have their variants in another order, or more of them.
//!
//! ```
//! use mpi_datatype::mpi::traits::*;
//! use mpi_datatype::{Block, MpiDatatype, npy};
//!
//! #[derive(Clone, Copy, Debug, Default, PartialEq, MpiDatatype)]
//! #[repr(C)]
//! struct Cell { kind: u8, heat: f64 }
//!
//! mpi_datatype::run(|world| {
//!     let ranks = world.size() as usize;
//!     let path = std::env::temp_dir().join("mpi-datatype-cells.npy");
//!
//!     let rows = Block::split(&[40, 30], &[ranks, 1], world.rank())?.with_ghosts(&[1, 1])?;
//!     npy::write(world, &path, &rows, &vec![Cell { kind: 2, heat: 0.5 }; rows.len()])?;
//!
//!     let columns = Block::split(&[40, 30], &[1, ranks], world.rank())?;
//!     let mut cells = vec![Cell::default(); columns.len()];
//!     npy::read(world, &path, &columns, &mut cells)?;
//!     assert!(cells.iter().all(|cell| cell.heat == 0.5));
//!     Ok(())
//! });
//! ```
//!
//! | Rust | NumPy |
//! |---|---|
//! | integers, floats, `half::f16`, `bool`, `Complex` of a float | the same, little-endian |
//! | `char` | `U1` |
//! | `i128`, `u128` | the fields `low` and `high` |
//! | `[T; N]` | one more axis |
//! | matrix of nalgebra or glam | two more axes, with entry (i, j) at `[i, j]` |
//! | struct, tuple | named fields, without padding; a newtype is its one field |
//! | enum | its tag; with payloads, `tag` and a field for each variant, zero where unused; the variants' names follow the data |
//! | `#[mpi(pod)]` field | its bytes |
//! | field of no size | nothing |
//! | `#[mpi(equivalence)]` field | refused |

mod access;
mod archive;
#[allow(unsafe_code)]
mod batch;
mod call;
mod cells;
mod conversion;
#[allow(unsafe_code)]
mod convert;
mod draft;
mod dtype;
mod fitting;
mod form;
mod header;
mod incoming;
mod invalid;
mod literal;
mod loading;
mod mapping;
mod number;
mod open;
mod options;
mod outgoing;
mod reader;
mod reading;
mod shuffle;
mod slab;
mod source;
mod storing;
mod stripes;
mod sweep;
#[allow(unsafe_code)]
mod system;
mod text;
mod trailer;
mod variants;
mod writer;
mod writing;
mod xdmf;

pub use dtype::{Dtype, Field};
pub use header::Header;
pub use mapping::MatrixAxes;
pub use options::ReadOptions;
pub use reader::Reader;
pub use reading::{read, read_header, read_list};
pub use writer::Writer;
pub use writing::{write, write_list};
pub use xdmf::Xdmf;
