//! The thresholds that a user can set, since their best value depends on the host. Each chooses
//! between two ways to the same result, so any value is right, and ranks may differ in it: the tests
//! also pass with `MPI_DATATYPE_TUNING=all=0` and `all=max`.
//!
//! A size that neither the tuning program nor the manual sets is a constant beside its code.

use std::env;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::base::error::{ArgumentKind, Result};

const VARIABLE: &str = "MPI_DATATYPE_TUNING";
const NEVER: usize = usize::MAX;

/// A threshold's value for each MPI library. A derivative counts as version 4.
struct Defaults {
    open_mpi_4: usize,
    open_mpi_5: usize,
    mpich_4: usize,
    mpich_5: usize,
}

impl Defaults {
    const fn everywhere(value: usize) -> Self {
        Self { open_mpi_4: value, open_mpi_5: value, mpich_4: value, mpich_5: value }
    }

    fn for_library(&self, is_mpich: bool, release: Option<u32>) -> usize {
        match release {
            Some(5) if is_mpich => self.mpich_5,
            Some(5) => self.open_mpi_5,
            _ if is_mpich => self.mpich_4,
            _ => self.open_mpi_4,
        }
    }
}

macro_rules! thresholds {
    ($($(#[$doc:meta])+ $threshold:ident, $name:literal: $defaults:expr;)+) => {
        #[derive(Clone, Copy)]
        pub(crate) enum Threshold {
            $($(#[$doc])+ $threshold,)+
        }

        const NAMES: &[&str] = &[$($name),+];
        const DEFAULTS: &[Defaults] = &[$($defaults),+];
        static VALUES: [AtomicUsize; NAMES.len()] = [$(AtomicUsize::new($defaults.open_mpi_4)),+];
    };
}

thresholds! {
    /// In a message of one fragment, MPI's datatype engine beats our packer from blocks of this many
    /// bytes.
    EagerBlock, "eager_block":
        Defaults { open_mpi_4: 256, open_mpi_5: 256, mpich_4: NEVER, mpich_5: NEVER };
    /// The same in a longer message, for blocks that are evenly spaced.
    StridedBlock, "strided_block":
        Defaults { open_mpi_4: 64, open_mpi_5: 4, mpich_4: 256, mpich_5: 8192 };
    /// The same for thousands of evenly spaced blocks that lie about a page apart or more.
    DistantBlock, "distant_block":
        Defaults { open_mpi_4: 16, open_mpi_5: 4, mpich_4: 256, mpich_5: 8192 };
    /// The same for blocks that are listed.
    ListedBlock, "listed_block":
        Defaults { open_mpi_4: 256, open_mpi_5: 256, mpich_4: 1024, mpich_5: 8192 };
    /// Up to this size a packed view goes in fragments within a host. They stay in cache, while a
    /// contiguous message is copied by the kernel, which pins its pages.
    FragmentedBytes, "fragmented_bytes": Defaults { mpich_5: 0, ..Defaults::everywhere(512 << 10) };
    /// A rank reads or writes this much of a checkpoint at a time, rounded up to whole blocks of the
    /// file system. It stays in cache while it is gathered.
    #[cfg_attr(not(feature = "npy"), allow(dead_code))]
    StripeBytes, "stripe_bytes": Defaults::everywhere(1 << 20);
}

impl Threshold {
    #[inline(always)]
    pub(crate) fn get(self) -> usize {
        VALUES[self as usize].load(Relaxed)
    }
}

/// Takes the defaults for a library, and then what the environment says.
pub(crate) fn load(is_mpich: bool, release: Option<u32>) -> Result<()> {
    let mut values: Vec<usize> =
        DEFAULTS.iter().map(|defaults| defaults.for_library(is_mpich, release)).collect();
    apply(&env::var_os(VARIABLE).unwrap_or_default().to_string_lossy(), &mut values)?;
    VALUES.iter().zip(values).for_each(|(stored, value)| stored.store(value, Relaxed));
    Ok(())
}

fn index_of(name: &str) -> Option<usize> {
    NAMES.iter().position(|known| *known == name)
}

fn stored(name: &str) -> &'static AtomicUsize {
    &VALUES[index_of(name).expect("a threshold has this name")]
}

/// The value of the threshold `name`, for the tuning program.
pub fn threshold(name: &str) -> usize {
    stored(name).load(Relaxed)
}

/// Runs `work` with another value of the threshold `name`, for the tuning program and the benchmarks.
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
        match (index_of(name.trim()), value) {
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
