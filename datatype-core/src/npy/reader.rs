//! Reads the members of a `.npz` file.

use std::collections::HashMap;
use std::fmt;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use mpi::topology::{Communicator, SimpleCommunicator};

use super::archive::{Directory, Entry, Kind};
use super::call::{Call, Purpose, check_slice};
use super::dtype::Dtype;
use super::header::Header;
use super::incoming::Incoming;
use super::open::Opened;
use super::options::ReadOptions;
use super::text::read_text;
use crate::base::error::Result;
use crate::base::watch::Watch;
use crate::cells::geometry::Block;
use crate::types::datatype::MpiDatatype;

/// Reads the members of a `.npz` file, on any number of ranks and in any order.
///
/// The file may be from a [`Writer`](super::Writer), which has an example, from `numpy.savez` or
/// `savez_compressed`, or from a zip tool. Each call that returns a `Result` is collective. All
/// members come from the file as it was opened, even if a new checkpoint has replaced it since.
///
/// # Errors
/// Any failure reaches every rank, and leaves the reader usable. A member that is absent, is
/// damaged or does not fit the type gives [`Error::File`](crate::Error::File) with the kind
/// `InvalidData`. A member that the ranks together read whole is checked against its CRC-32.
pub struct Reader<'c, C: ?Sized = SimpleCommunicator> {
    comm: &'c C,
    path: PathBuf,
    options: ReadOptions,
    opened: Opened,
    /// In the order of the file.
    names: Vec<String>,
    kinds: HashMap<String, Kind>,
    /// Rank 0 has it.
    directory: Option<Directory>,
}

impl ReadOptions {
    /// As [`Reader::open`], with these options.
    #[track_caller]
    pub fn open<'c, C: Communicator + ?Sized>(
        &self,
        comm: &'c C,
        path: impl AsRef<Path>,
    ) -> Result<Reader<'c, C>> {
        let _watch = Watch::begin("npy::Reader::open");
        let path = path.as_ref();
        Call::run::<u8, _>(comm, Purpose::reading("npy::Reader::open", path), Ok(()), |call, _| {
            call.require_same("options", format!("{self:?}"))?;
            let opened = Opened::on_all_ranks(call)?;
            let directory = call.on_first_rank(|| Directory::read(&opened.file))?;
            let members = call.broadcast(directory.as_ref().map(Directory::members))?;
            Ok(Reader {
                comm,
                path: path.to_owned(),
                options: *self,
                opened,
                names: members.iter().map(|(name, _)| name.clone()).collect(),
                kinds: members.into_iter().collect(),
                directory,
            })
        })
    }
}

impl<'c, C: Communicator + ?Sized> Reader<'c, C> {
    /// Opens the file on every rank, and reads the names of its members. The error has the kind
    /// `NotFound` only if there is no such file.
    #[track_caller]
    pub fn open(comm: &'c C, path: impl AsRef<Path>) -> Result<Self> {
        let _watch = Watch::begin("npy::Reader::open");
        ReadOptions::new().open(comm, path)
    }

    /// The members' names, in the order of the file.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// Whether there is a member of this name.
    pub fn contains(&self, name: &str) -> bool {
        self.kinds.contains_key(name)
    }

    /// Whether there is a value, array or list of this name, which so has a [`header`](Self::header).
    pub fn is_array(&self, name: &str) -> bool {
        self.kinds.get(name) == Some(&Kind::Array)
    }

    /// Tells a member's shape and fields, without reading its elements.
    #[track_caller]
    pub fn header(&mut self, name: &str) -> Result<Header> {
        let _watch = Watch::begin("npy::Reader::header");
        self.run::<u8, _>("npy::Reader::header", name, Ok(()), |call, _, opened, entry| {
            Ok(Incoming::find(call, opened, Some(entry))?.header)
        })
    }

    /// Gives every rank the member's one value.
    #[track_caller]
    pub fn value<T: MpiDatatype>(&mut self, name: &str) -> Result<T> {
        let _watch = Watch::begin("npy::Reader::value");
        let options = self.options;
        self.run::<T, _>("npy::Reader::value", name, Ok(()), |call, dtype, opened, entry| {
            find(call, opened, entry, &options)?.read_value(dtype, options.unmarked_matrices)
        })
    }

    /// Reads this rank's blocks of a member, as [`read`](super::read) does.
    ///
    /// Damage shows only once all elements have been read, so `data` may then hold wrong values.
    #[track_caller]
    pub fn array<T: MpiDatatype>(
        &mut self,
        name: &str,
        blocks: &(impl AsRef<[Block]> + ?Sized),
        data: &mut [T],
    ) -> Result<()> {
        let _watch = Watch::begin("npy::Reader::array");
        let options = self.options;
        let blocks = blocks.as_ref();
        let checked = check_slice(blocks, data.len());
        self.run::<T, _>("npy::Reader::array", name, checked, |call, dtype, opened, entry| {
            let array = find(call, opened, entry, &options)?;
            array.read_blocks(dtype, options.unmarked_matrices, blocks, data)
        })
    }

    /// Reads this rank's even share of a member, as [`read_list`](super::read_list) does.
    #[track_caller]
    pub fn list<T: MpiDatatype>(&mut self, name: &str) -> Result<Vec<T>> {
        let _watch = Watch::begin("npy::Reader::list");
        let options = self.options;
        self.run::<T, _>("npy::Reader::list", name, Ok(()), |call, dtype, opened, entry| {
            find(call, opened, entry, &options)?.read_list(dtype, options.unmarked_matrices)
        })
    }

    /// Gives every rank a member that is UTF-8 text, or one string that NumPy saved.
    #[track_caller]
    pub fn text(&mut self, name: &str) -> Result<String> {
        let _watch = Watch::begin("npy::Reader::text");
        self.run::<u8, _>("npy::Reader::text", name, Ok(()), |call, _, opened, entry| {
            call.broadcast(call.on_first_rank(|| read_text(&opened.file, &entry))?)
        })
    }

    /// Runs the collective `call_name` on the member's entry.
    fn run<T: MpiDatatype, V>(
        &mut self,
        call_name: &'static str,
        member: &str,
        checked: Result<()>,
        read: impl FnOnce(&Call<'_>, &Dtype, &Opened, Entry) -> Result<V>,
    ) -> Result<V> {
        let Self { comm, path, opened, directory, .. } = self;
        let purpose = Purpose::reading(call_name, path).on_member(member);
        Call::run::<T, _>(*comm, purpose, checked, |call, dtype| {
            // A program may have opened one path twice, before and after it was replaced.
            call.require_same("file of", opened.description())?;
            let entry = directory.as_mut().map(|directory| {
                opened.require_unchanged()?;
                directory.entry(member)
            });
            let entry = call.broadcast(call.settle(entry.transpose())?)?;
            read(call, dtype, opened, entry)
        })
    }
}

impl<C: ?Sized> fmt::Debug for Reader<'_, C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { path, names, .. } = self;
        f.debug_struct("Reader").field("path", path).field("names", names).finish_non_exhaustive()
    }
}

/// A member whose elements are about to be read.
fn find<'a>(
    call: &'a Call<'a>,
    opened: &'a Opened,
    entry: Entry,
    options: &ReadOptions,
) -> Result<Incoming<'a>> {
    call.on_first_rank(|| {
        if entry.deflated_len.is_none() || entry.len <= options.largest_inflated {
            return Ok(());
        }
        let reason = format!(
            "it inflates to {} bytes, and the limit is {}; raise that with \
             `npy::ReadOptions::largest_inflated`, or save it with `numpy.savez`",
            entry.len, options.largest_inflated
        );
        Err(io::Error::new(ErrorKind::FileTooLarge, reason))
    })?;
    Incoming::find(call, opened, Some(entry))?.with_trailer()
}
