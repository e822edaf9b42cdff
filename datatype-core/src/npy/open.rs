//! A file that all ranks have open, and the rounds in which they move their shares.

use std::ffi::{CString, OsStr};
use std::fs;
use std::io::{self, ErrorKind};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};

use super::call::{Call, invalid_data};
use super::draft::lost_bytes;
use super::slab::FileRanges;
use crate::error::Result;
use crate::ffi::{Access, Committed, Datatype, File, Quirk, predefined};
use crate::layout::Scalar;
use crate::memory::Byte;

/// What is safe under [`Quirk::OverflowsOnLongPaths`].
const LONGEST_PATH: usize = 230;
const LONGEST_NAME: usize = 200;

pub(super) struct Open<'a> {
    call: &'a Call<'a>,
    file: File<'a>,
    data_start: u64,
}

/// Where one rank's bytes of one round lie.
pub(super) struct FilePosition<'a> {
    file: &'a File<'a>,
    together: bool,
    offset: u64,
}

impl<'a> Open<'a> {
    /// Has the file at the absolute `path` open during `body`, which must fail on all ranks or none.
    pub(super) fn during<V>(
        call: &'a Call<'a>,
        (path, data_start): (&[u8], u64),
        access: Access,
        body: impl FnOnce(&Self) -> Result<V>,
    ) -> Result<V> {
        let path = Path::new(OsStr::from_bytes(path));
        let (name, _directory) = call.settle(name_for_mpi(path, access != Access::Read))?;
        let open = |prefix: &[u8]| {
            let name = CString::new([prefix, name.as_os_str().as_bytes()].concat())?;
            File::open(*call.collective, &name, access).map_err(io::Error::other)
        };
        // ROMIO takes all before a colon for the name of a driver, unless one is named. Open MPI's
        // own MPI-IO knows no such names, and finds no file under one.
        let has_colon = name.as_os_str().as_bytes().contains(&b':');
        let file = match has_colon.then(|| call.settle(open(b"ufs:"))) {
            Some(Ok(file)) => file,
            _ => call.settle(open(b""))?,
        };
        let open = Self { call, file, data_start };
        let outcome = body(&open);
        let closed = call.settle(open.file.close().map_err(io::Error::other));
        outcome.and_then(|value| closed.map(|()| value))
    }

    /// Calls `step` equally often on all ranks, until each has moved its share or any has failed.
    /// It must make one transfer, which is collective if `together`.
    pub(super) fn each_round(
        &self,
        rounds: usize,
        ranges: impl Fn(usize) -> FileRanges,
        together: bool,
        mut step: impl FnMut(usize, FilePosition<'_>) -> io::Result<()>,
    ) -> Result<()> {
        let is_strided = !ranges(0).axes.is_empty();
        let [rounds, strided] = self.call.collective.max([rounds as i64, is_strided.into()])?;
        (0..rounds as usize).try_for_each(|round| {
            let ranges = ranges(round);
            let mut offset = self.data_start + ranges.start;
            if strided != 0 {
                let view = self.call.settle(self.describe(&ranges).map_err(io::Error::other))?;
                let viewed = self.file.set_view(std::mem::take(&mut offset), view.get());
                self.call.settle(viewed.map_err(io::Error::other))?;
            }
            self.call.settle(step(round, FilePosition { file: &self.file, together, offset }))
        })
    }

    fn describe(&self, ranges: &FileRanges) -> Result<Committed> {
        // Even a rank that moves nothing needs a view with a byte in it.
        let (permit, len) = (self.call.collective.permit, ranges.len.max(1));
        let one = Datatype::strided(permit, 1, len, len as isize, predefined(Scalar::U8).into())?;
        let all = ranges.axes.iter().try_rfold(one, |inner, &(count, stride)| {
            Datatype::strided(permit, count, 1, stride as isize, inner.as_ref())
        });
        all?.commit(permit)
    }

    /// Whether this fault of Open MPI's own MPI-IO must be allowed for.
    pub(super) fn has(&self, quirk: Quirk) -> Result<bool> {
        Ok(quirk.applies() && !self.call.settle(self.file.is_romio().map_err(io::Error::other))?)
    }

    pub(super) fn sync(&self) -> Result<()> {
        self.call.settle(self.file.sync().map_err(io::Error::other))
    }
}

impl FilePosition<'_> {
    pub(super) fn write(self, bytes: &[Byte]) -> io::Result<()> {
        let moved = self.file.write(self.together, self.offset, bytes).map_err(io::Error::other)?;
        if moved >= bytes.len() { Ok(()) } else { Err(lost_bytes("MPI wrote only a part")) }
    }

    pub(super) fn read(self, bytes: &mut [Byte]) -> io::Result<()> {
        let moved = self.file.read(self.together, self.offset, bytes).map_err(io::Error::other)?;
        if moved >= bytes.len() { Ok(()) } else { Err(changed()) }
    }
}

pub(super) fn changed() -> io::Error {
    invalid_data("it was cut short or replaced while it was being read")
}

/// Checks that this rank can open `path`, since `MPI_File_open` may hang if only some can. A long
/// path is shortened by way of its directory, which must then stay open.
fn name_for_mpi(path: &Path, writable: bool) -> io::Result<(PathBuf, Option<OwnedFd>)> {
    fs::File::options().read(true).write(writable).open(path).map_err(|error| {
        io::Error::new(error.kind(), format!("{error}; all ranks must see the same directory"))
    })?;
    if path.as_os_str().len() <= LONGEST_PATH || !Quirk::OverflowsOnLongPaths.applies() {
        return Ok((path.to_owned(), None));
    }
    if let (Some(directory), Some(name)) = (path.parent(), path.file_name()) {
        let directory =
            rustix::fs::open(directory, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
        let short = Path::new(&format!("/proc/self/fd/{}", directory.as_raw_fd())).join(name);
        if name.len() <= LONGEST_NAME && short.exists() {
            return Ok((short, Some(directory)));
        }
    }
    Err(io::Error::new(
        ErrorKind::InvalidFilename,
        format!("this MPI cannot open so long a path; use a link of at most {LONGEST_PATH} bytes"),
    ))
}
