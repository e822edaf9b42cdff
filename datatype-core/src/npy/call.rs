//! One collective call on a file, in which every step ends alike on all ranks.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use mpi::topology::Communicator;

use super::cells::Cells;
use super::dtype::Dtype;
use super::form::dtype_of;
use super::trailer;
use crate::base::error::{ArgumentKind, Error, Result};
use crate::cells::geometry::{Block, Decomposition, Order, total_len};
use crate::engine::collective::{Collective, Extremes, Terms};
use crate::engine::ffi::Flow;
use crate::types::codec::MpiMessage;
use crate::types::datatype::MpiDatatype;
use crate::types::layout::Fingerprint;

/// The kinds of error that keep their name on the way to other ranks.
const KINDS: &[ErrorKind] = &[
    ErrorKind::Other,
    ErrorKind::FileTooLarge,
    ErrorKind::InvalidData,
    ErrorKind::InvalidFilename,
    ErrorKind::InvalidInput,
    ErrorKind::IsADirectory,
    ErrorKind::NotADirectory,
    ErrorKind::NotFound,
    ErrorKind::OutOfMemory,
    ErrorKind::PermissionDenied,
    ErrorKind::QuotaExceeded,
    ErrorKind::ReadOnlyFilesystem,
    ErrorKind::StaleNetworkFileHandle,
    ErrorKind::StorageFull,
    ErrorKind::WriteZero,
];

pub(super) struct Call<'a> {
    pub(super) collective: Collective<'a>,
    pub(super) name: &'static str,
    pub(super) path: &'a Path,
}

impl<'a> Call<'a> {
    /// Checks the arguments on all ranks. `slice` is the blocks, if the call has them, and the length
    /// of the data.
    pub(super) fn begin<T: MpiDatatype>(
        comm: &'a (impl Communicator + ?Sized),
        name: &'static str,
        path: &'a Path,
        slice: Option<(&[Block], usize)>,
    ) -> Result<(Self, Dtype)> {
        let collective = Collective::begin::<T>(comm)?;
        let local = dtype_of(T::LAYOUT).and_then(|dtype| match slice {
            Some((blocks, len)) => check_slice(blocks, len).map(|()| dtype),
            None => Ok(dtype),
        });
        // The ranks may lay the type out differently, if they store it alike.
        let describe =
            |dtype: &Dtype| format!("{dtype}{}", trailer::text(dtype).unwrap_or_default());
        let stored = local.as_ref().map(describe).unwrap_or_default();
        let fingerprint = Fingerprint::new().name(&stored).finish();
        let dtype =
            collective.agree::<T, _>(Terms { call: name, fingerprint, root: 0, len: 0 }, local)?;

        let call = Self { collective, name, path };
        call.require_same("path", format!("{:?}", PathBuf::from_iter(path.components())))?;
        Ok((call, dtype))
    }

    /// The global shape of all ranks' blocks, of which this rank may have none.
    pub(super) fn global_shape(&self, blocks: &[Block]) -> Result<Vec<usize>> {
        let own = blocks.first().map(|block| block.global().to_vec());
        let Some((first_rank, global)) = self.collective.first_complaint(own.clone())? else {
            return Err(ArgumentKind::Length.error(format!(
                "`{}` was called off: no rank has a block, so the array has no shape; pass at \
                 least one, which may be empty",
                self.name
            )));
        };
        match self.collective.first_complaint(own.filter(|own| *own != global))? {
            None => Ok(global),
            Some((rank, other)) => Err(ArgumentKind::RanksDiffer.error(format!(
                "`{}` was called off: rank {first_rank} has the global shape {global:?}, and rank \
                 {rank} has {other:?}; all ranks share one file, so pass the same on all",
                self.name
            ))),
        }
    }

    /// Fails on every rank, unless all have the same text for `what`.
    pub(super) fn require_same(&self, what: &str, own: String) -> Result<()> {
        let fingerprint = Fingerprint::new().name(&own).finish();
        let explain = || {
            let sides = self.collective.two_sides(fingerprint as i64, &own)?;
            Ok(ArgumentKind::RanksDiffer.error(format!(
                "`{}` was called off: rank 0 has the {what} {}, and rank {} has {}; all ranks share \
                 one file, so pass the same on all",
                self.name, sides.first, sides.rank, sides.other
            )))
        };
        let terms = Terms { call: self.name, fingerprint, root: 0, len: 0 };
        self.collective.agree_or_explain(terms, Ok(()), Extremes::NONE, &explain).map(drop)
    }

    /// Fails on every rank, with the same error, if `local` failed on any.
    pub(super) fn settle<V>(&self, local: io::Result<V>) -> Result<V> {
        let failure = local.as_ref().err().map(|error| {
            (KINDS.iter().position(|&kind| kind == error.kind()).unwrap_or(0), error.to_string())
        });
        match self.collective.first_complaint(failure)? {
            None => Ok(local.expect("no rank has failed")),
            Some((0, (kind, reason))) => Err(self.error(KINDS[kind], reason)),
            Some((rank, (kind, reason))) => {
                Err(self.error(KINDS[kind], format!("on rank {rank}, {reason}")))
            }
        }
    }

    /// Runs `step` on rank 0 alone, and gives the other ranks `None` or its error.
    pub(super) fn on_first_rank<V>(
        &self,
        step: impl FnOnce() -> io::Result<V>,
    ) -> Result<Option<V>> {
        self.settle((self.collective.rank() == 0).then(step).transpose())
    }

    /// The value that rank 0 has.
    pub(super) fn broadcast<M: MpiMessage + Default>(&self, value: Option<M>) -> Result<M> {
        let mut value = value.unwrap_or_default();
        self.collective.broadcast_message(0, &mut value)?;
        Ok(value)
    }

    pub(super) fn all_gather<M: MpiMessage>(&self, own: &M) -> Result<Vec<M>> {
        let mut all = Vec::new();
        self.collective.exchange(self.name, Flow::AllGather, Ok([own]), &mut all)?;
        Ok(all)
    }

    /// Where the blocks of each rank lie in a file of `order`, which can hold their array.
    pub(super) fn holders(
        &self,
        global: &[usize],
        blocks: &[Block],
        order: Order,
    ) -> Result<Vec<Vec<Cells>>> {
        let own = blocks.iter().map(|block| (block.start().to_vec(), block.shape().to_vec()));
        let cells =
            |(start, shape): (Vec<usize>, Vec<usize>)| Cells::new(global, &start, &shape, order);
        let boxes = self.all_gather(&Vec::from_iter(own))?.into_iter();
        Ok(boxes.map(|of_rank| of_rank.into_iter().map(cells).collect()).collect())
    }

    /// Describes a cell that lies in two blocks, if there is one.
    pub(super) fn find_overlap(
        &self,
        global: &[usize],
        blocks: &[Block],
    ) -> Result<Option<String>> {
        let words = self.all_gather(&Block::words(blocks))?;
        let all = Decomposition::new(global, &words, self.collective.rank(), blocks);
        let own = all.refuse_second_owner().err();
        Ok(self
            .collective
            .first_complaint(own.map(|error| error.to_string()))?
            .map(|(_, reason)| reason))
    }

    pub(super) fn error(&self, kind: ErrorKind, reason: String) -> Error {
        let action = if self.name.contains("write") { "write" } else { "read" };
        Error::File { action, path: self.path.to_owned(), kind, reason }
    }
}

/// Fails unless the blocks are of one array, and lie end to end in a slice of `len` elements.
fn check_slice(blocks: &[Block], len: usize) -> Result<()> {
    Block::common_global(blocks)?;
    let needed = total_len(blocks)?;
    let subject = match blocks {
        _ if len == needed => return Ok(()),
        [block] => {
            format!("a block of shape {:?} with ghosts {:?} needs", block.shape(), block.ghosts())
        }
        _ => format!("{} blocks, end to end and with their ghosts, need", blocks.len()),
    };
    Err(ArgumentKind::Length.error(format!("the slice has {len} elements, but {subject} {needed}")))
}
