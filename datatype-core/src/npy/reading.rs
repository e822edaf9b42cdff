//! Reads a header on rank 0, and then every rank's share with MPI-IO.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{self, Path};

use mpi::topology::Communicator;

use super::call::{Call, invalid_data};
use super::convert::{Converter, Filling};
use super::draft::require_regular_file;
use super::dtype::Dtype;
use super::header::Header;
use super::open::{FilePosition, Open, changed};
use crate::datatype::MpiDatatype;
use crate::error::Result;
use crate::ffi::{Access, Quirk};
use crate::geometry::Block;

/// Reads this rank's block of the array in a file. Collective.
///
/// `data` has [`block.len()`](Block::len) elements, and its ghosts are left as they are. The blocks
/// need not be those that wrote the file; they may overlap, or leave cells out. Fields are matched
/// by name, and those that `T` lacks are skipped.
///
/// # Errors
/// Any failure reaches every rank. A file that is missing or damaged, has another shape, lacks a
/// field, has another type for it or holds an invalid value gives
/// [`Error::File`](crate::Error::File). `data` is untouched if the header is at fault. Otherwise
/// it may be partly overwritten, though only with valid values.
pub fn read<T: MpiDatatype>(
    comm: &(impl Communicator + ?Sized),
    path: impl AsRef<Path>,
    block: &Block,
    data: &mut [T],
) -> Result<()> {
    let (call, dtype) =
        Call::begin::<T>(comm, "npy::read", path.as_ref(), Some((block, data.len())))?;
    let checkpoint = Checkpoint::find(&call)?;
    let (converter, mut buffer) = (checkpoint.converter(&dtype, block)?, Vec::new());
    checkpoint.each_round(&converter, Some(block), |round, position| {
        converter.load(round, data, &mut buffer, position)
    })
}

/// Reads this rank's share of the list in a file. Collective.
///
/// The shares are in rank order, and the first ranks take the remainder. Otherwise as [`read`].
pub fn read_list<T: MpiDatatype>(
    comm: &(impl Communicator + ?Sized),
    path: impl AsRef<Path>,
) -> Result<Vec<T>> {
    let (call, dtype) = Call::begin::<T>(comm, "npy::read_list", path.as_ref(), None)?;
    let checkpoint = Checkpoint::find(&call)?;
    let len = checkpoint.header.shape().first().copied().unwrap_or(1);
    let block = Block::split(&[len], &[call.collective.size], call.collective.rank)?;
    let (converter, mut buffer) = (checkpoint.converter(&dtype, &block)?, Vec::new());
    let mut list = call.settle(Filling::new(&converter).ok_or_else(|| {
        let reason = format!("there is no memory for {} values; use more ranks", block.len());
        io::Error::new(ErrorKind::OutOfMemory, reason)
    }))?;
    checkpoint.each_round(&converter, None, |_, position| list.load(&mut buffer, position))?;
    Ok(list.finish())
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
pub fn read_header(comm: &(impl Communicator + ?Sized), path: impl AsRef<Path>) -> Result<Header> {
    let (call, _) = Call::begin::<u8>(comm, "npy::read_header", path.as_ref(), None)?;
    Ok(Checkpoint::find(&call)?.header)
}

/// A file whose header all ranks know.
struct Checkpoint<'a> {
    call: &'a Call<'a>,
    header: Header,
    path: Vec<u8>,
    data_start: u64,
    /// What rank 0 read the header from.
    file: Option<fs::File>,
}

impl<'a> Checkpoint<'a> {
    fn find(call: &'a Call<'a>) -> Result<Self> {
        let found = call.on_first_rank(|| {
            // Opening a pipe would wait for a writer.
            require_regular_file(&fs::metadata(call.path)?)?;
            let file = fs::File::open(call.path)?;
            let len = file.metadata()?.len();
            let (text, data_start) = Header::read_text(&file, len)?;
            let path = path::absolute(call.path)?.into_os_string().into_vec();
            Ok((file, (path, text, data_start, len - data_start)))
        })?;
        let (file, about) = found.unzip();
        let (path, text, data_start, available) = call.broadcast(about)?;
        let header =
            Header::parse(&text, available).map_err(|it| call.error(ErrorKind::InvalidData, it))?;
        Ok(Self { call, header, path, data_start, file })
    }

    fn converter<'b, T: MpiDatatype>(
        &self,
        own: &Dtype,
        block: &'b Block,
    ) -> Result<Converter<'b, T>> {
        self.call.settle(Converter::new(own, &self.header, block).map_err(invalid_data))
    }

    /// `block` is given if it may overlap those of other ranks.
    fn each_round<T: MpiDatatype>(
        &self,
        converter: &Converter<'_, T>,
        block: Option<&Block>,
        step: impl FnMut(usize, FilePosition<'_>) -> io::Result<()>,
    ) -> Result<()> {
        Open::during(self.call, (&self.path, self.data_start), Access::Read, |open| {
            // Another job may have renamed its checkpoint over the one that the header is from.
            self.require_unchanged(|held| {
                let named = fs::metadata(self.call.path)?;
                Ok((named.dev(), named.ino()) == (held.dev(), held.ino()))
            })?;
            let together = match block {
                Some(block) if open.has(Quirk::MixesUpOverlappingReads)? => {
                    self.call.find_overlap(block)?.is_none()
                }
                _ => true,
            };
            open.each_round(converter.rounds(), |round| converter.ranges(round), together, step)?;
            // A collective read may pass the end of a file without saying so.
            self.require_unchanged(
                |held| Ok(held.len() >= self.data_start + self.header.data_len()),
            )
        })
    }

    fn require_unchanged(&self, test: impl FnOnce(fs::Metadata) -> io::Result<bool>) -> Result<()> {
        let check = |file: &fs::File| if test(file.metadata()?)? { Ok(()) } else { Err(changed()) };
        self.call.settle(self.file.as_ref().map_or(Ok(()), check))
    }
}
