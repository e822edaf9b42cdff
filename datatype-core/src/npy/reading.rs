//! Reads a header on rank 0, and then every rank's share.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{self, Path};
use std::slice;

use mpi::topology::Communicator;

use super::call::Call;
use super::convert::{Converter, Destination, Filling};
use super::draft::require_regular_file;
use super::dtype::Dtype;
use super::header::Header;
use super::invalid::invalid_data;
use super::loading::load;
use super::mapping::MatrixAxes;
use super::open::{Identity, changed, open_to_read};
use super::source::Source;
use super::trailer;
use crate::base::error::Result;
use crate::cells::geometry::Block;
use crate::types::datatype::MpiDatatype;

/// Reads this rank's blocks of the array in a file. Collective.
///
/// `blocks` is one [`Block`], or a slice of any number, which lie end to end in `data`. Their ghosts
/// are left as they are. The blocks
/// need not be those that wrote the file; they may overlap, or leave cells out. Fields are matched
/// by name, and those that `T` lacks are skipped. Variants are matched by name too, where the file
/// has their names. For square matrices that NumPy saved, see [`ReadOptions`].
///
/// # Errors
/// Any failure reaches every rank. A file that is missing or damaged, has another shape, lacks a
/// field, has another type for it or holds an invalid value gives
/// [`Error::File`](crate::Error::File). `data` is untouched if the header is at fault. Otherwise
/// it may be partly overwritten, though only with valid values.
pub fn read<T: MpiDatatype>(
    comm: &(impl Communicator + ?Sized),
    path: impl AsRef<Path>,
    blocks: &(impl AsRef<[Block]> + ?Sized),
    data: &mut [T],
) -> Result<()> {
    ReadOptions::new().read(comm, path, blocks, data)
}

/// Reads this rank's share of the list in a file. Collective.
///
/// The shares are in rank order, and the first ranks take the remainder. Otherwise as [`read`].
pub fn read_list<T: MpiDatatype>(
    comm: &(impl Communicator + ?Sized),
    path: impl AsRef<Path>,
) -> Result<Vec<T>> {
    ReadOptions::new().read_list(comm, path)
}

/// What a program must say about a file that does not say it itself. All ranks pass the same.
///
/// ```
/// use mpi_datatype::npy::{self, MatrixAxes, ReadOptions};
///
/// mpi_datatype::run(|world| {
///     let path = std::env::temp_dir().join("mpi-datatype-matrices.npy");
///     npy::write_list(world, &path, &[[[1.0_f64, 2.0], [3.0, 4.0]]])?;
/// #   #[cfg(feature = "nalgebra")] {
///
///     let by_rows = ReadOptions::new().unmarked_matrices(MatrixAxes::RowsFirst);
///     let matrices: Vec<nalgebra::Matrix2<f64>> = by_rows.read_list(world, &path)?;
///     assert_eq!(matrices[0][(0, 1)], 2.0);
/// #   }
///     Ok(())
/// });
/// ```
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct ReadOptions {
    unmarked_matrices: Option<MatrixAxes>,
}

impl ReadOptions {
    /// The options of [`read`] and [`read_list`].
    pub fn new() -> Self {
        Self::default()
    }

    /// How to take arrays that are read as nalgebra or glam matrices, but that the file does not
    /// mark as matrices. Without this, a square one is an error, and another is told by its shape.
    /// A marked matrix is read rightly whatever this says.
    pub fn unmarked_matrices(mut self, axes: MatrixAxes) -> Self {
        self.unmarked_matrices = Some(axes);
        self
    }

    /// As [`read`], with these options.
    pub fn read<T: MpiDatatype>(
        &self,
        comm: &(impl Communicator + ?Sized),
        path: impl AsRef<Path>,
        blocks: &(impl AsRef<[Block]> + ?Sized),
        mut data: &mut [T],
    ) -> Result<()> {
        let blocks = blocks.as_ref();
        let (call, dtype) =
            Call::begin::<T>(comm, "npy::read", path.as_ref(), Some((blocks, data.len())))?;
        let global = call.global_shape(blocks)?;
        let checkpoint = Checkpoint::find(&call)?;
        let converters = checkpoint.converters(&dtype, blocks, self)?;
        let destinations = converters.iter().zip(blocks).map(|(converter, block)| {
            let part = data.split_off_mut(..block.len()).expect("the slice holds every block");
            Destination::new(converter, part)
        });
        checkpoint.load(&global, blocks, &mut Vec::from_iter(destinations))
    }

    /// As [`read_list`], with these options.
    pub fn read_list<T: MpiDatatype>(
        &self,
        comm: &(impl Communicator + ?Sized),
        path: impl AsRef<Path>,
    ) -> Result<Vec<T>> {
        let (call, dtype) = Call::begin::<T>(comm, "npy::read_list", path.as_ref(), None)?;
        let checkpoint = Checkpoint::find(&call)?;
        let len = checkpoint.header.shape().first().copied().unwrap_or(1);
        let block = Block::split(&[len], &[call.collective.size()], call.collective.rank())?;
        let converters = checkpoint.converters(&dtype, block.as_ref(), self)?;
        let list = call.settle(Filling::new(&converters[0]).ok_or_else(|| {
            let reason = format!("there is no memory for {} values; use more ranks", block.len());
            io::Error::new(ErrorKind::OutOfMemory, reason)
        }))?;
        list.fill(|destination| {
            checkpoint.load(&[len], block.as_ref(), slice::from_mut(destination))
        })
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
        let (held, about) = found.unzip();
        let (path, identity, text, data_start) = call.broadcast(about)?;
        let invalid = |reason| call.error(ErrorKind::InvalidData, reason);
        let mut header = Header::parse(&text, identity.len() - data_start).map_err(invalid)?;
        let rest = data_start + header.data_len()..identity.len();
        if !rest.is_empty() {
            let found =
                call.settle(held.as_ref().map(|it| trailer::read_text(it, rest)).transpose())?;
            if let Some(text) = call.broadcast(found)? {
                header.add_trailer(&text).map_err(invalid)?;
            }
        }
        let file = open_to_read(call, &path, &identity)?;
        Ok(Self { call, file, identity, header, data_start })
    }

    fn converters<'b, T: MpiDatatype>(
        &self,
        own: &Dtype,
        blocks: &'b [Block],
        options: &ReadOptions,
    ) -> Result<Vec<Converter<'b, T>>> {
        let unmarked = options.unmarked_matrices;
        self.call.require_same("`unmarked_matrices`", format!("{unmarked:?}"))?;
        let converter =
            |block| Converter::new(own, &self.header, block, unmarked).map_err(invalid_data);
        self.call.settle(blocks.iter().map(converter).collect())
    }

    /// The `destinations` are those of converters for `blocks`.
    fn load<T: MpiDatatype>(
        &self,
        global: &[usize],
        blocks: &[Block],
        destinations: &mut [Destination<'_, T>],
    ) -> Result<()> {
        let holders = self.call.holders(global, blocks, self.header.order())?;
        let mut source = Source::new(&self.file, &self.header, global.len(), self.data_start);
        load(self.call, &mut source, &holders, destinations)?;
        // A rename over the file does no harm, but `numpy.save` and `cp` write into it.
        let is_unchanged = || Ok::<_, io::Error>(Identity::of(&self.file)? == self.identity);
        self.call.on_first_rank(|| if is_unchanged()? { Ok(()) } else { Err(changed()) })?;
        Ok(())
    }
}
