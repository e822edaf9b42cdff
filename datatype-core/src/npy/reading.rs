//! Reads a `.npy` file.

use std::path::Path;

use mpi::topology::Communicator;

use super::call::{Call, Purpose, check_slice};
use super::header::Header;
use super::incoming::Incoming;
use super::open::Opened;
use super::options::ReadOptions;
use crate::base::error::Result;
use crate::base::watch::Watch;
use crate::cells::geometry::Block;
use crate::types::datatype::MpiDatatype;

/// Reads this rank's blocks of the array in a file. Collective.
///
/// `blocks` is one [`Block`], or a slice of any number, which lie end to end in `data`. Their ghosts
/// are left as they are. The blocks need not be those that wrote the file; they may overlap, or
/// leave cells out. Fields are matched by name, and those that `T` lacks are skipped. Variants are
/// matched by name too, where the file has their names. A number of another type is converted if
/// that keeps its value. For square matrices that NumPy saved, see [`ReadOptions`].
///
/// # Errors
/// Any failure reaches every rank. A file that is missing or damaged, has another shape, lacks a
/// field without a default, or holds a value that `T` cannot, gives
/// [`Error::File`](crate::Error::File). `data` is untouched if the header is at fault. Otherwise
/// it may be partly overwritten, though only with valid values.
#[track_caller]
pub fn read<T: MpiDatatype>(
    comm: &(impl Communicator + ?Sized),
    path: impl AsRef<Path>,
    blocks: &(impl AsRef<[Block]> + ?Sized),
    data: &mut [T],
) -> Result<()> {
    let _watch = Watch::begin("npy::read");
    ReadOptions::new().read(comm, path, blocks, data)
}

/// Reads this rank's share of the list in a file. Collective.
///
/// The shares are in rank order, and the first ranks take the remainder. Otherwise as [`read`].
#[track_caller]
pub fn read_list<T: MpiDatatype>(
    comm: &(impl Communicator + ?Sized),
    path: impl AsRef<Path>,
) -> Result<Vec<T>> {
    let _watch = Watch::begin("npy::read_list");
    ReadOptions::new().read_list(comm, path)
}

impl ReadOptions {
    /// As [`read`], with these options.
    #[track_caller]
    pub fn read<T: MpiDatatype>(
        &self,
        comm: &(impl Communicator + ?Sized),
        path: impl AsRef<Path>,
        blocks: &(impl AsRef<[Block]> + ?Sized),
        data: &mut [T],
    ) -> Result<()> {
        let _watch = Watch::begin("npy::read");
        let blocks = blocks.as_ref();
        let purpose = Purpose::reading("npy::read", path.as_ref());
        Call::run::<T, _>(comm, purpose, check_slice(blocks, data.len()), |call, dtype| {
            let opened = self.open_file(call)?;
            let array = Incoming::find(call, &opened, None)?.with_trailer()?;
            array.read_blocks(dtype, self.unmarked_matrices, blocks, data)
        })
    }

    /// As [`read_list`], with these options.
    #[track_caller]
    pub fn read_list<T: MpiDatatype>(
        &self,
        comm: &(impl Communicator + ?Sized),
        path: impl AsRef<Path>,
    ) -> Result<Vec<T>> {
        let _watch = Watch::begin("npy::read_list");
        let purpose = Purpose::reading("npy::read_list", path.as_ref());
        Call::run::<T, _>(comm, purpose, Ok(()), |call, dtype| {
            let opened = self.open_file(call)?;
            let list = Incoming::find(call, &opened, None)?.with_trailer()?;
            list.read_list(dtype, self.unmarked_matrices)
        })
    }

    fn open_file(&self, call: &Call<'_>) -> Result<Opened> {
        call.require_same("`unmarked_matrices`", format!("{:?}", self.unmarked_matrices))?;
        Opened::on_all_ranks(call)
    }
}

/// Tells a file's shape and fields, without reading its elements. Collective.
///
/// ```
/// use mpi_datatype::npy;
///
/// mpi_datatype::run(|world| {
///     let path = std::env::temp_dir().join("mpi-datatype-pairs.npy");
///     npy::write_list(world, &path, &[(1_u8, [0.5_f32; 3])])?;
///
///     let header = npy::read_header(world, &path)?;
///     assert_eq!(header.shape().len(), 1);
///     assert_eq!(header.dtype().to_string(), "[('0', '|u1'), ('1', '<f4', (3,))]");
///     Ok(())
/// });
/// ```
#[track_caller]
pub fn read_header(comm: &(impl Communicator + ?Sized), path: impl AsRef<Path>) -> Result<Header> {
    let _watch = Watch::begin("npy::read_header");
    let purpose = Purpose::reading("npy::read_header", path.as_ref());
    Call::run::<u8, _>(comm, purpose, Ok(()), |call, _| {
        let opened = Opened::on_all_ranks(call)?;
        Ok(Incoming::find(call, &opened, None)?.with_trailer()?.header)
    })
}
