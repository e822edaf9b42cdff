//! Writes a checkpoint of several members to a draft, and puts it in the target's place.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::{fmt, mem};

use mpi::topology::{Communicator, SimpleCommunicator};

use super::archive::{
    Checksum, Kind, LARGEST_DIRECTORY, LONGEST_NAME, LONGEST_TEXT, MOST_MEMBERS, Outline, Piece,
    entry_name, shown,
};
use super::call::{Call, Purpose, check_slice};
use super::draft::{Draft, check_size_limit};
use super::dtype::Dtype;
use super::open::open_to_write;
use super::outgoing::Outgoing;
use super::stripes::Takers;
use crate::base::error::{ArgumentKind, Error, Result};
use crate::base::watch::Watch;
use crate::cells::geometry::Block;
use crate::types::datatype::MpiDatatype;

/// The most that an entry takes in the directory, besides its name.
const ENTRY_OVERHEAD: usize = 80;
/// No member begins sooner.
const FIRST_MEMBER: u64 = 64;

/// Writes values, arrays, lists and text to one `.npz` file, which `numpy.load` opens.
///
/// Every call is collective, and all ranks pass the same names in the same order. The members go
/// to a draft beside the path. Only [`commit`](Self::commit) replaces the file that is there, and
/// only if every call before it has succeeded. Dropping a writer removes its draft.
///
/// ```
/// use mpi_datatype::mpi::traits::*;
/// use mpi_datatype::{Block, npy};
///
/// mpi_datatype::run(|world| {
///     let path = std::env::temp_dir().join("mpi-datatype-state.npz");
///     let block = Block::split(&[40, 30], &[world.size() as usize, 1], world.rank())?;
///     let mut heat = vec![0.5; block.len()];
///
///     let mut out = npy::Writer::create(world, &path)?;
///     out.value("step", &300_u64)?;
///     out.array("heat", &block, &heat)?;
///     out.list("probes", &[[0.5, 1.5]])?;
///     out.text("settings", "rate = 0.2")?;
///     out.commit()?;
///
///     let mut saved = npy::Reader::open(world, &path)?;
///     assert_eq!(saved.value::<u64>("step")?, 300);
///     saved.array("heat", &block, &mut heat)?;
///     assert_eq!(saved.list::<[f64; 2]>("probes")?, [[0.5, 1.5]]);
///     assert_eq!(saved.text("settings")?, "rate = 0.2");
///     Ok(())
/// });
/// ```
///
/// # Errors
/// Any failure reaches every rank. Those of the file system are [`Error::File`].
#[must_use = "nothing is saved until `commit`"]
pub struct Writer<'c, C: ?Sized = SimpleCommunicator> {
    comm: &'c C,
    path: PathBuf,
    /// Or why a member is missing from the draft, which is then gone.
    progress: Result<Progress>,
}

/// What a rank knows of the draft.
struct Progress {
    file: File,
    draft_path: PathBuf,
    needs_sync: bool,
    names: HashSet<String>,
    directory_len: usize,
    /// Rank 0 has it.
    keeper: Option<Keeper>,
}

struct Keeper {
    draft: Draft,
    outline: Outline,
    /// The end of the last member that has bytes.
    written_len: Option<u64>,
}

impl<'c, C: Communicator + ?Sized> Writer<'c, C> {
    /// Begins a checkpoint that will replace the file at `path`.
    #[track_caller]
    pub fn create(comm: &'c C, path: impl AsRef<Path>) -> Result<Self> {
        let _watch = Watch::begin("npy::Writer::create");
        let path = path.as_ref();
        let purpose = Purpose::writing("npy::Writer::create", path);
        let progress = Call::run::<u8, _>(comm, purpose, Ok(()), |call, _| {
            let draft = call.on_first_rank(|| {
                check_size_limit(FIRST_MEMBER)?;
                Draft::create(path)
            })?;
            let draft_path = call.broadcast(draft.as_ref().map(|it| it.path().to_owned()))?;
            let file = match open_to_write(call, &draft_path) {
                Ok(file) => file,
                Err(error) => return call.abandon(draft, error),
            };
            let keeper =
                draft.map(|draft| Keeper { draft, outline: Outline::new(), written_len: None });
            let names = HashSet::new();
            Ok(Progress { file, draft_path, needs_sync: false, names, directory_len: 0, keeper })
        })?;
        Ok(Self { comm, path: path.to_owned(), progress: Ok(progress) })
    }

    /// Adds rank 0's `value`. NumPy shows it as an array without axes.
    #[track_caller]
    pub fn value<T: MpiDatatype>(&mut self, name: &str, value: &T) -> Result<()> {
        let _watch = Watch::begin("npy::Writer::value");
        self.add::<T>("npy::Writer::value", name, Ok(()), |call, dtype, progress| {
            progress.add_array(call, name, Outgoing::of_value(call, dtype, value)?)
        })
    }

    /// Adds the global array that the ranks' blocks make up, as [`write`](super::write()) does.
    #[track_caller]
    pub fn array<T: MpiDatatype>(
        &mut self,
        name: &str,
        blocks: &(impl AsRef<[Block]> + ?Sized),
        data: &[T],
    ) -> Result<()> {
        let _watch = Watch::begin("npy::Writer::array");
        let blocks = blocks.as_ref();
        let checked = check_slice(blocks, data.len());
        self.add::<T>("npy::Writer::array", name, checked, |call, dtype, progress| {
            progress.add_array(call, name, Outgoing::of_blocks(call, dtype, blocks, data)?)
        })
    }

    /// Adds the ranks' slices as one list, in rank order. They may differ in length, or be empty.
    #[track_caller]
    pub fn list<T: MpiDatatype>(&mut self, name: &str, items: &[T]) -> Result<()> {
        let _watch = Watch::begin("npy::Writer::list");
        self.add::<T>("npy::Writer::list", name, Ok(()), |call, dtype, progress| {
            progress.add_array(call, name, Outgoing::of_list(call, dtype, items)?)
        })
    }

    /// Adds rank 0's `text`, of at most 64 MiB. NumPy gives it as UTF-8 `bytes`.
    #[track_caller]
    pub fn text(&mut self, name: &str, text: &str) -> Result<()> {
        let _watch = Watch::begin("npy::Writer::text");
        self.add::<u8>("npy::Writer::text", name, Ok(()), |call, _, progress| {
            progress.add_text(call, name, text)
        })
    }

    /// Syncs the draft and renames it, so the path holds the previous checkpoint or this one, whole.
    ///
    /// # Errors
    /// If any earlier call on this writer has failed, this fails too, and the previous file stays.
    #[track_caller]
    pub fn commit(self) -> Result<()> {
        let _watch = Watch::begin("npy::Writer::commit");
        let Self { comm, path, progress } = self;
        let purpose = Purpose::writing("npy::Writer::commit", &path);
        let checked = progress.as_ref().map(drop).map_err(Error::clone);
        Call::run::<u8, _>(comm, purpose, checked, |call, _| progress?.commit(call))
    }

    /// Runs the collective `call_name`. Unless that succeeds, the draft is given up.
    fn add<T: MpiDatatype>(
        &mut self,
        call_name: &'static str,
        member: &str,
        checked: Result<()>,
        add: impl FnOnce(&Call<'_>, &Dtype, &mut Progress) -> Result<()>,
    ) -> Result<()> {
        let given_up = |cause: &dyn fmt::Display| Error::File {
            action: "write",
            path: self.path.clone(),
            kind: ErrorKind::Other,
            reason: format!(
                "this checkpoint was given up, since its member {} failed: {cause}",
                shown(member)
            ),
        };
        let progress = mem::replace(&mut self.progress, Err(given_up(&"it panicked")));
        let earlier = progress.as_ref().err().cloned();
        let checked = earlier.clone().map_or(checked, Err);
        let purpose = Purpose::writing(call_name, &self.path).on_member(member);
        let outcome = Call::run::<T, _>(self.comm, purpose, checked, |call, dtype| {
            let mut progress = progress?;
            progress.require_same_draft(call)?;
            add(call, dtype, &mut progress).map(|()| progress)
        });
        match outcome {
            Ok(progress) => {
                self.progress = Ok(progress);
                Ok(())
            }
            Err(error) => {
                self.progress = Err(earlier.unwrap_or_else(|| given_up(&error)));
                Err(error)
            }
        }
    }
}

impl<C: ?Sized> fmt::Debug for Writer<'_, C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Writer").field("path", &self.path).finish_non_exhaustive()
    }
}

impl Progress {
    /// A program may have two writers for one path.
    fn require_same_draft(&self, call: &Call<'_>) -> Result<()> {
        call.require_same("draft", format!("{:?}", self.draft_path))
    }

    fn add_array<T: MpiDatatype>(
        &mut self,
        call: &Call<'_>,
        name: &str,
        array: Outgoing<'_, T>,
    ) -> Result<()> {
        let len = array.len();
        let start = self.begin_member(call, name, Kind::Array, len)?;
        let mut checksum = Checksum::ending_at(start + len);
        let takers = Takers::FirstRankAtBothEnds;
        self.needs_sync |= array.store(call, &self.file, start, takers, Some(&mut checksum))?;
        let shares = call.all_gather(&checksum)?;
        let frame = array.into_frame(start);
        let pieces = frame.each_ref().map(|piece| (piece.offset, &piece.bytes[..]));
        call.on_first_rank(|| self.end_member(start, len, &pieces, shares)).map(drop)
    }

    fn add_text(&mut self, call: &Call<'_>, name: &str, text: &str) -> Result<()> {
        let len = call.broadcast((call.collective.rank() == 0).then_some(text.len() as u64))?;
        if len > LONGEST_TEXT as u64 {
            return Err(ArgumentKind::TooLarge.error(format!(
                "the text {} has {len} bytes, and the limit is {LONGEST_TEXT}; store it as a list \
                 of `u8`",
                shown(name)
            )));
        }
        let start = self.begin_member(call, name, Kind::Text, len)?;
        let pieces = [(start, text.as_bytes())];
        call.on_first_rank(|| self.end_member(start, len, &pieces, Vec::new())).map(drop)
    }

    /// Finds room for a member of `len` bytes, and says where it begins.
    fn begin_member(&mut self, call: &Call<'_>, name: &str, kind: Kind, len: u64) -> Result<u64> {
        let entry = self.admit(name, kind)?;
        let start = call.on_first_rank(|| self.keeper().outline.begin_member(&entry))?;
        let start = call.broadcast(start)?;
        call.settle(check_size_limit(start + len))?;
        call.on_first_rank(|| self.keeper().draft.reserve(start..start + len))?;
        Ok(start)
    }

    /// Holds a new member to the reader's limits, and names its entry. All ranks decide alike.
    fn admit(&mut self, name: &str, kind: Kind) -> Result<String> {
        let too_large = |excess: String| {
            let reason = format!("the member {} is past the limit of {excess}", shown(name));
            Err(ArgumentKind::TooLarge.error(reason))
        };
        if name.len() > LONGEST_NAME {
            return too_large(format!("{LONGEST_NAME} bytes for a name; shorten it"));
        }
        if !self.names.insert(name.to_owned()) {
            return Err(ArgumentKind::Overlap.error(format!(
                "the checkpoint already has a member {}; give each its own name",
                shown(name)
            )));
        }
        let entry = entry_name(name, kind);
        self.directory_len += ENTRY_OVERHEAD + entry.len();
        if self.names.len() > MOST_MEMBERS || self.directory_len > LARGEST_DIRECTORY {
            return too_large(format!(
                "{MOST_MEMBERS} members, or {LARGEST_DIRECTORY} bytes of directory; join some in \
                 a list"
            ));
        }
        Ok(entry)
    }

    /// On rank 0: writes the `pieces` that no stripe has, each at its offset. `shares` are the
    /// checksums of the rest.
    fn end_member(
        &mut self,
        start: u64,
        len: u64,
        pieces: &[(u64, &[u8])],
        mut shares: Vec<Checksum>,
    ) -> io::Result<()> {
        let mut checksum = Checksum::ending_at(start + len);
        for &(offset, bytes) in pieces {
            self.file.write_all_at(bytes, offset)?;
            checksum.add(offset, bytes);
        }
        shares.push(checksum);
        self.needs_sync = true;
        let crc = Checksum::of_whole(&shares, len).expect("every byte has been written once");
        let keeper = self.keeper();
        if len > 0 {
            keeper.written_len = Some(start + len);
        }
        keeper.outline.end_member(len, crc)
    }

    fn keeper(&mut self) -> &mut Keeper {
        self.keeper.as_mut().expect("this is rank 0")
    }

    fn commit(self, call: &Call<'_>) -> Result<()> {
        self.require_same_draft(call)?;
        let Self { file, needs_sync, keeper, .. } = self;
        let synced = if needs_sync { file.sync_data() } else { Ok(()) };
        drop(file);
        if let Err(error) = call.settle(synced) {
            return call.abandon(keeper, error);
        }
        call.settle(keeper.map_or(Ok(()), |Keeper { draft, outline, written_len }| {
            let pieces = outline.finish()?;
            check_size_limit(pieces.last().map_or(0, Piece::end))?;
            draft.commit(written_len, &pieces)
        }))
    }
}
