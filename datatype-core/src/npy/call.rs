//! One collective call on a file, in which every step ends alike on all ranks.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use mpi::topology::Communicator;

use super::archive::shown;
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

/// Which call it is, and on what.
#[derive(Clone, Copy)]
pub(super) struct Purpose<'a> {
    name: &'static str,
    /// `read` or `write`.
    action: &'static str,
    path: &'a Path,
    member: Option<&'a str>,
}

impl<'a> Purpose<'a> {
    pub(super) fn reading(name: &'static str, path: &'a Path) -> Self {
        Self { name, action: "read", path, member: None }
    }

    pub(super) fn writing(name: &'static str, path: &'a Path) -> Self {
        Self { name, action: "write", path, member: None }
    }

    pub(super) fn on_member(self, member: &'a str) -> Self {
        Self { member: Some(member), ..self }
    }
}

pub(super) struct Call<'a> {
    pub(super) collective: &'a Collective<'a>,
    purpose: Purpose<'a>,
}

impl Call<'_> {
    /// Runs `steps` with the dtype of `T`, if all ranks have the same purpose and type, and have
    /// `checked` their other arguments.
    pub(super) fn run<T: MpiDatatype, V>(
        comm: &(impl Communicator + ?Sized),
        purpose: Purpose<'_>,
        checked: Result<()>,
        steps: impl FnOnce(&Call<'_>, &Dtype) -> Result<V>,
    ) -> Result<V> {
        Collective::run::<T, V>(comm, |collective| {
            let local = dtype_of(T::LAYOUT).and_then(|dtype| checked.map(|()| dtype));
            // The ranks may lay the type out differently, if they store it alike.
            let describe =
                |dtype: &Dtype| format!("{dtype}{}", trailer::text(dtype).unwrap_or_default());
            let stored = local.as_ref().map(describe).unwrap_or_default();
            let fingerprint = Fingerprint::new().name(&stored).finish();
            let terms = Terms { call: purpose.name, fingerprint, root: 0, len: 0 };
            let dtype = collective.agree::<T, _>(terms, local)?;

            let call = Call { collective, purpose };
            let path = PathBuf::from_iter(purpose.path.components());
            call.require_same("path", format!("{path:?}"))?;
            if let Some(member) = purpose.member {
                call.require_same("member", format!("{member:?}"))?;
            }
            steps(&call, &dtype)
        })
    }

    pub(super) fn path(&self) -> &Path {
        self.purpose.path
    }

    /// The global shape of all ranks' blocks, of which this rank may have none.
    pub(super) fn global_shape(&self, blocks: &[Block]) -> Result<Vec<usize>> {
        let own = blocks.first().map(|block| block.global().to_vec());
        let Some((first_rank, global)) = self.collective.first_complaint(own.clone())? else {
            return Err(ArgumentKind::Length.error(format!(
                "`{}` was called off: no rank has a block, so the array has no shape; pass at \
                 least one, which may be empty",
                self.purpose.name
            )));
        };
        match self.collective.first_complaint(own.filter(|own| *own != global))? {
            None => Ok(global),
            Some((rank, other)) => Err(ArgumentKind::RanksDiffer.error(format!(
                "`{}` was called off: rank {first_rank} has the global shape {global:?}, and rank \
                 {rank} has {other:?}; all ranks share one file, so pass the same on all",
                self.purpose.name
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
                self.purpose.name, sides.first, sides.rank, sides.other
            )))
        };
        let terms = Terms { call: self.purpose.name, fingerprint, root: 0, len: 0 };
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

    /// Gives the `error` that all ranks have, but only once rank 0 has removed its `draft`.
    pub(super) fn abandon<V>(&self, draft: impl Sized, error: Error) -> Result<V> {
        drop(draft);
        _ = self.settle(Ok(()));
        Err(error)
    }

    /// The value that rank 0 has.
    pub(super) fn broadcast<M: MpiMessage + Default>(&self, value: Option<M>) -> Result<M> {
        let mut value = value.unwrap_or_default();
        self.collective.broadcast_message(0, &mut value)?;
        Ok(value)
    }

    pub(super) fn all_gather<M: MpiMessage>(&self, own: &M) -> Result<Vec<M>> {
        let mut all = Vec::new();
        self.collective.exchange(self.purpose.name, Flow::AllGather, Ok([own]), &mut all)?;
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
        let Purpose { action, path, member, .. } = self.purpose;
        let reason = match member {
            Some(member) => format!("member {}: {reason}", shown(member)),
            None => reason,
        };
        Error::File { action, path: path.to_owned(), kind, reason }
    }
}

/// Fails unless the blocks are of one array, and lie end to end in a slice of `len` elements.
pub(super) fn check_slice(blocks: &[Block], len: usize) -> Result<()> {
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
