//! Reads a header on rank 0, and then every rank's share.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{self, Path};

use mpi::topology::Communicator;

use super::call::{Call, invalid_data};
use super::convert::{Converter, Destination, Filling};
use super::draft::require_regular_file;
use super::dtype::Dtype;
use super::header::Header;
use super::loading::load;
use super::open::{Identity, changed, open_to_read};
use super::source::Source;
use crate::datatype::MpiDatatype;
use crate::error::Result;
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
    let converter = checkpoint.converter(&dtype, block)?;
    checkpoint.load(block, &mut Destination::new(&converter, data))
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
    let converter = checkpoint.converter(&dtype, &block)?;
    let list = call.settle(Filling::new(&converter).ok_or_else(|| {
        let reason = format!("there is no memory for {} values; use more ranks", block.len());
        io::Error::new(ErrorKind::OutOfMemory, reason)
    }))?;
    list.fill(|destination| checkpoint.load(&block, destination))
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

/// A file that all ranks have open, and whose header they know.
struct Checkpoint<'a> {
    call: &'a Call<'a>,
    file: File,
    /// As rank 0 saw it before it read the header.
    identity: Identity,
    header: Header,
    data_start: u64,
}

impl<'a> Checkpoint<'a> {
    fn find(call: &'a Call<'a>) -> Result<Self> {
        let found = call.on_first_rank(|| {
            // Opening a pipe would wait for a writer.
            require_regular_file(&fs::metadata(call.path)?)?;
            let file = File::open(call.path)?;
            let identity = Identity::of(&file)?;
            let (text, data_start) = Header::read_text(&file, identity.len())?;
            Ok((file, (path::absolute(call.path)?, identity, text, data_start)))
        })?;
        // While it is held open, no other file can take its inode.
        let (_held, about) = found.unzip();
        let (path, identity, text, data_start) = call.broadcast(about)?;
        let header = Header::parse(&text, identity.len() - data_start)
            .map_err(|reason| call.error(ErrorKind::InvalidData, reason))?;
        let file = open_to_read(call, &path, &identity)?;
        Ok(Self { call, file, identity, header, data_start })
    }

    fn converter<'b, T: MpiDatatype>(
        &self,
        own: &Dtype,
        block: &'b Block,
    ) -> Result<Converter<'b, T>> {
        self.call.settle(Converter::new(own, &self.header, block).map_err(invalid_data))
    }

    /// `destination` is that of a converter for `block`.
    fn load<T: MpiDatatype>(
        &self,
        block: &Block,
        destination: &mut Destination<'_, T>,
    ) -> Result<()> {
        let holders = self.call.holders(block, self.header.order())?;
        let axes = block.global().len();
        let mut source = Source::new(&self.file, &self.header, axes, self.data_start);
        load(self.call, &mut source, &holders, destination)?;
        // A rename over the file does no harm, but `numpy.save` and `cp` write into it.
        let is_unchanged = || Ok::<_, io::Error>(Identity::of(&self.file)? == self.identity);
        self.call.on_first_rank(|| if is_unchanged()? { Ok(()) } else { Err(changed()) })?;
        Ok(())
    }
}
