//! What a thread is doing, in the words of a report.

use std::fmt;
use std::panic::Location;

/// A call, and its place in the user's source.
#[derive(Clone, Copy)]
pub(crate) struct Site {
    pub(super) name: &'static str,
    pub(super) location: &'static Location<'static>,
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` at {}", self.name, self.location)
    }
}

/// What a thread is doing.
#[derive(Clone, Copy)]
pub(super) enum Activity {
    Call(Site),
    /// It has no place of its own, as a drop has none. This is the last call before it.
    Aftermath {
        name: &'static str,
        after: Option<Site>,
    },
}

impl Activity {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Call(Site { name, .. }) | Self::Aftermath { name, .. } => name,
        }
    }
}

impl fmt::Display for Activity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Call(site) => site.fmt(f),
            Self::Aftermath { name, after: None } => f.write_str(name),
            Self::Aftermath { name, after: Some(site) } => write!(f, "{name}, after {site}"),
        }
    }
}
