//! Every threshold that chooses between two ways to the same result. Any value is right: the tests
//! also pass with `MPI_DATATYPE_TUNING=all=0` and `all=max`.

use std::env;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::base::error::{ArgumentKind, Result};

pub(crate) const VARIABLE: &str = "MPI_DATATYPE_TUNING";
const NEVER: usize = usize::MAX;

macro_rules! thresholds {
    ($($(#[$doc:meta])+ $threshold:ident, $name:literal: $defaults:expr;)+) => {
        #[derive(Clone, Copy)]
        pub(crate) enum Threshold {
            $($(#[$doc])+ $threshold,)+
        }

        const NAMES: &[&str] = &[$($name),+];
        /// For Open MPI 4, Open MPI 5, MPICH 4 and MPICH 5. A derivative counts as version 4.
        const DEFAULTS: &[[usize; 4]] = &[$($defaults),+];
        static VALUES: [AtomicUsize; NAMES.len()] = [$(AtomicUsize::new($defaults[0])),+];
    };
}

thresholds! {
    /// Up to this many bytes a message goes in one fragment, so MPI's datatype engine cannot pack
    /// while the receiver unpacks.
    EagerBytes, "eager_bytes": [4000, 4000, 8200, 8200];
    /// The engine beats our packer from blocks of this many bytes in such a message,
    EagerBlock, "eager_block": [256, 256, NEVER, NEVER];
    /// from these in a longer one if they are evenly spaced,
    StridedBlock, "strided_block": [64, 4, 256, 8192];
    /// and from these if they are listed.
    ListedBlock, "listed_block": [256, 256, 1024, 8192];
    /// From this size a view is left to the engine, since a buffer too large to keep has its pages
    /// faulted in on every call.
    UnpackedBytes, "unpacked_bytes": [128 << 20, 128 << 20, NEVER, NEVER];
    /// Up to this size a packed view goes in fragments within a host. They stay in cache, while a
    /// contiguous message is copied by the kernel, which pins its pages.
    FragmentedBytes, "fragmented_bytes": [512 << 10, 512 << 10, 512 << 10, 0];
    /// Below this size a posted receive that needs a fence is staged, where the fence stays put.
    FencedBytes, "fenced_bytes": [32 << 10; 4];
    /// From this size a block leads its message, and is received straight into its `Vec`.
    LeadingBytes, "leading_bytes": [4 << 10; 4];
    /// From this size any other block is described to MPI rather than copied.
    BorrowedBytes, "borrowed_bytes": [32 << 10; 4];
    /// Below this size a message in pieces is joined, since a datatype would cost more.
    JoinedBytes, "joined_bytes": [0, 0, 32 << 10, 32 << 10];
    /// From this size a header and one block are joined too, so that the kernel can copy them
    /// between ranks at once. That pays only on some hosts, and doubles the sender's memory.
    SingleCopyBytes, "single_copy_bytes": [NEVER; 4];
    /// From this size a receive guesses that a message's blocks have the lengths of its target's.
    GuessedBytes, "guessed_bytes": [64 << 10; 4];
    /// The search for a target's blocks visits one element for so many bytes of the message.
    VisitBytes, "visit_bytes": [512; 4];
    /// What one thread keeps of its buffers between calls.
    KeptBytes, "kept_bytes": [128 << 20; 4];
    /// From this size new memory asks for huge pages. The allocator keeps smaller blocks mapped.
    HugePageBytes, "huge_page_bytes": [32 << 20; 4];
    /// How many sends of a collective are under way at once.
    PendingSends, "pending_sends": [64; 4];
    /// A collective pads its messages to one size if that adds at most this many bytes for all
    /// ranks, which spares the exchange of sizes.
    PaddedBytes, "padded_bytes": [8 << 10; 4];
    /// From this size of its largest message, a collective moves large blocks by themselves.
    DenseBytes, "dense_bytes": [32 << 10; 4];
    /// So many blocks of such a message go by themselves from the size of a leading one.
    EarlyBlocks, "early_blocks": [16; 4];
    /// From this size a rank's own share of a view bypasses MPI. That takes `MPI_Alltoallv`, which
    /// lacks the algorithms that `MPI_Alltoall` has for small shares.
    OwnShareBytes, "own_share_bytes": [32 << 10; 4];
    /// A plan packs and unpacks this much at a time, which stays in the nearest cache.
    ChunkBytes, "chunk_bytes": [16 << 10; 4];
    /// Up to this size, what a plan sends to one neighbour has room for two steps in shared memory.
    RoomyBytes, "roomy_bytes": [512 << 10; 4];
    /// A plan's rings in one direction take this much together even if they need less, since a slot
    /// is quicker to write once the receiver's cache has let go of it.
    RingBytes, "ring_bytes": [1 << 20; 4];
    /// From this size of a step, the sender of a ring tries writing past its cache.
    BypassBytes, "bypass_bytes": [2 << 10; 4];
    /// How often a plan looks at shared memory in vain before it yields its core.
    Spins, "spins": [100; 4];
    /// A rank reads or writes this much of a checkpoint at a time, rounded up to whole blocks of the
    /// file system. It stays in cache while it is gathered.
    #[cfg_attr(not(feature = "npy"), allow(dead_code))]
    StripeBytes, "stripe_bytes": [1 << 20; 4];
}

impl Threshold {
    /// Those that choose the steps of a collective, and so must be the same on all ranks.
    pub(crate) const COLLECTIVE: &[Self] = &[
        Self::PaddedBytes,
        Self::DenseBytes,
        Self::OwnShareBytes,
        Self::ChunkBytes,
        Self::RoomyBytes,
        Self::BypassBytes,
    ];

    #[inline(always)]
    pub(crate) fn get(self) -> usize {
        VALUES[self as usize].load(Relaxed)
    }
}

/// Takes the defaults for a library, and then what the environment says.
pub(crate) fn load(is_mpich: bool, release: Option<u32>) -> Result<()> {
    let column = 2 * usize::from(is_mpich) + usize::from(release == Some(5));
    let mut values: Vec<usize> = DEFAULTS.iter().map(|defaults| defaults[column]).collect();
    apply(&env::var_os(VARIABLE).unwrap_or_default().to_string_lossy(), &mut values)?;
    VALUES.iter().zip(values).for_each(|(stored, value)| stored.store(value, Relaxed));
    Ok(())
}

/// For the tuning program. Ranks may differ in the thresholds that it can reach.
fn stored(name: &str) -> &'static AtomicUsize {
    let index = NAMES.iter().position(|known| *known == name);
    let is_local =
        |index: &usize| Threshold::COLLECTIVE.iter().all(|other| *other as usize != *index);
    &VALUES[index.filter(is_local).expect("a threshold of point-to-point calls has this name")]
}

/// The value of the threshold `name`.
pub fn threshold(name: &str) -> usize {
    stored(name).load(Relaxed)
}

/// Runs `work` with another value of the threshold `name`.
pub fn with_threshold<R>(name: &str, value: usize, work: impl FnOnce() -> R) -> R {
    let before = stored(name).swap(value, Relaxed);
    let result = work();
    stored(name).store(before, Relaxed);
    result
}

fn apply(settings: &str, values: &mut [usize]) -> Result<()> {
    for setting in settings.split(',').map(str::trim).filter(|setting| !setting.is_empty()) {
        let (name, value) = setting.split_once('=').unwrap_or((setting, ""));
        let value = if value.trim() == "max" { Some(NEVER) } else { value.trim().parse().ok() };
        match (NAMES.iter().position(|known| *known == name.trim()), value) {
            (Some(index), Some(value)) => values[index] = value,
            (None, Some(value)) if name.trim() == "all" => values.fill(value),
            _ => {
                return Err(ArgumentKind::Setting.error(format!(
                    "{VARIABLE} holds `{setting}`; write `name=number` or `name=max` between \
                     commas, with the names {}",
                    NAMES.join(", ")
                )));
            }
        }
    }
    Ok(())
}
