//! The environment variables that turn watching on.

use std::env;
use std::sync::OnceLock;
use std::time::Duration;

use crate::base::error::{ArgumentKind, Error, Result};

const STALL_VARIABLE: &str = "MPI_DATATYPE_STALL_SECONDS";
pub(crate) const PROFILE_VARIABLE: &str = "MPI_DATATYPE_PROFILE";

#[derive(Clone, Copy, Default)]
pub(crate) struct Settings {
    /// A call that has lasted this long is reported.
    pub(crate) stall: Option<Duration>,
    /// `run` prints a table of the calls.
    pub(crate) is_profiling: bool,
}

impl Settings {
    pub(crate) fn current() -> Result<Self> {
        static CURRENT: OnceLock<Result<Settings>> = OnceLock::new();
        let read = || Ok(Self { stall: stall()?, is_profiling: is_profiling()? });
        CURRENT.get_or_init(read).clone()
    }
}

fn value_of(variable: &str) -> String {
    env::var_os(variable).unwrap_or_default().to_string_lossy().trim().to_owned()
}

fn refusal(variable: &str, expected: &str) -> Error {
    let value = value_of(variable);
    ArgumentKind::Setting.error(format!("{variable} holds `{value}`; write {expected}"))
}

fn stall() -> Result<Option<Duration>> {
    let value = value_of(STALL_VARIABLE);
    let seconds = if value.is_empty() { Some(0.0) } else { value.parse().ok() };
    match seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()) {
        Some(stall) => Ok((!stall.is_zero()).then_some(stall)),
        None => Err(refusal(STALL_VARIABLE, "a number of seconds, or 0 for never")),
    }
}

fn is_profiling() -> Result<bool> {
    match &value_of(PROFILE_VARIABLE)[..] {
        "" | "0" => Ok(false),
        "1" => Ok(true),
        _ => Err(refusal(PROFILE_VARIABLE, "1 or 0")),
    }
}
