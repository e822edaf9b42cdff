//! The one error type.

use std::any::Any;
use std::fmt;

use mpi::{Rank, Tag};

/// A path to a field is cut after so many characters. A recursive value's can run to thousands of steps.
const LONGEST_PATH: usize = 200;

/// The result of every fallible call in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong. The text names the type, field or rank at fault, and the fix. `Debug` shows
/// that text too, since it is what `unwrap` and `main` print.
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
// A tag of a whole word. With one byte, the compiler copies the rest of a `Result` by overlapping
// moves, and the processor stalls on reading them back, which slows short sends.
#[repr(usize)]
pub enum Error {
    /// MPI has not been started.
    #[error("`{type_name}` was used before MPI was initialised; call `mpi::initialize()` first")]
    #[non_exhaustive]
    NotInitialized {
        /// The type that was used.
        type_name: String,
    },

    /// MPI has been shut down.
    #[error(
        "`{type_name}` was used after MPI was finalized; keep the `Universe` alive until the last MPI call"
    )]
    #[non_exhaustive]
    Finalized {
        /// The type that was used.
        type_name: String,
    },

    /// The threading level lets only the main thread call MPI.
    #[error(
        "`{type_name}` needs an MPI call, which the threading level allows only on the main thread; \
         make this call there, or initialise MPI with `Threading::Serialized` or `Threading::Multiple`"
    )]
    #[non_exhaustive]
    WrongThread {
        /// The type that was used.
        type_name: String,
    },

    /// MPI returned an error, as it does under `MPI_ERRORS_RETURN`.
    #[error("{call} failed: {message}")]
    #[non_exhaustive]
    Mpi {
        /// The MPI function.
        call: &'static str,
        /// MPI's error code.
        code: i32,
        /// MPI's own explanation.
        message: String,
    },

    /// The call needs the bytes of a type that hides them in an `#[mpi(equivalence)]` field.
    #[error(
        "`{type_name}` cannot be {action}: its field `{field}` is `#[mpi(equivalence)]`, so only MPI \
         knows its bytes; derive `MpiDatatype` for that field's type and remove the attribute"
    )]
    #[non_exhaustive]
    Opaque {
        /// The type that holds the field.
        type_name: String,
        /// The path to the field.
        field: String,
        /// What was refused.
        action: &'static str,
    },

    /// Another language cannot express the type.
    #[error("`{type_name}` cannot be exported to {language}: {} {reason}", it_or_its(.field))]
    #[non_exhaustive]
    Export {
        /// The type that was exported.
        type_name: String,
        /// `C`, `Fortran` or `Python`.
        language: &'static str,
        /// The path to the field at fault; empty for the type itself.
        field: String,
        /// What is wrong, and the fix.
        reason: String,
    },

    /// An argument cannot be used. Nothing was delivered.
    #[error("{reason}")]
    #[non_exhaustive]
    InvalidArgument {
        /// What is wrong, for a program to match on.
        kind: ArgumentKind,
        /// What is wrong, and the fix.
        reason: String,
    },

    /// A value could not be encoded. Nothing was sent.
    #[error("cannot send `{type_name}`: {}{reason}", at(.path))]
    #[non_exhaustive]
    Encode {
        /// The type of the message.
        type_name: String,
        /// The path to the field at fault; empty for the value itself.
        path: String,
        /// What is wrong.
        reason: String,
    },

    /// What arrived is not a value of the expected type. The message has been consumed.
    #[error("cannot receive `{expected}` from rank {source_rank}{}: {fault}", with_tag(.tag))]
    #[non_exhaustive]
    Receive {
        /// The type that the receiver asked for.
        expected: String,
        /// The sender.
        source_rank: Rank,
        /// The message's tag; `None` in a collective.
        tag: Option<Tag>,
        /// What is wrong with the message.
        fault: Fault,
    },

    /// The bytes given to [`from_bytes`](crate::from_bytes) are not a value of the expected type.
    #[error("cannot read `{expected}` from the bytes: {fault}")]
    #[non_exhaustive]
    Decode {
        /// The type that was asked for.
        expected: String,
        /// What is wrong with the bytes.
        fault: Fault,
    },

    /// `verify` found that the ranks have different layouts for a type.
    #[error(
        "the ranks disagree on the layout of `{type_name}`: {}{reason}; build every program from \
         the same definition",
        at(.path)
    )]
    #[non_exhaustive]
    LayoutMismatch {
        /// Rank 0's name for the type.
        type_name: String,
        /// The path to the first field that differs; empty for the type itself.
        path: String,
        /// The ranks whose layout is not rank 0's.
        ranks: Vec<Rank>,
        /// What rank 0 and the first of `ranks` have there.
        reason: String,
    },

    /// A checkpoint could not be written or read. Every rank gets the same error.
    #[error("cannot {action} {path:?}: {reason}")]
    #[non_exhaustive]
    File {
        /// `read` or `write`.
        action: &'static str,
        /// The path as it was given.
        path: std::path::PathBuf,
        /// Such as `NotFound` or `StorageFull`. `InvalidData` means that the file is damaged, or
        /// does not hold what was asked for.
        kind: std::io::ErrorKind,
        /// What is wrong.
        reason: String,
    },

    /// A collective was called off because of another rank.
    #[error("the collective was called off because it failed on rank {rank}: {reason}")]
    #[non_exhaustive]
    PeerFailed {
        /// The lowest rank that failed.
        rank: Rank,
        /// That rank's error.
        reason: String,
    },
}

/// What is wrong with an argument. See [`Error::argument_kind`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ArgumentKind {
    /// An index lies outside its slice or array.
    OutOfBounds,
    /// An element would be written twice, or has two owners.
    Overlap,
    /// A list or slice has the wrong length, or is missing.
    Length,
    /// A size is past a documented limit, or past the memory that can be had.
    TooLarge,
    /// The data cannot be divided evenly among the ranks.
    Indivisible,
    /// A rank is not in the communicator, or is `MPI_PROC_NULL` where a value must come from it.
    Rank,
    /// A tag is out of MPI's range.
    Tag,
    /// The call cannot use this communicator.
    Communicator,
    /// The call cannot use this type.
    Type,
    /// A value is not valid for its type.
    Value,
    /// The ranks of a collective differ in their call, type, root or length.
    RanksDiffer,
    /// A collective was started inside another, where the other ranks cannot join it.
    NestedCollective,
    /// An environment variable holds a setting that is not understood.
    Setting,
    /// Two threads of a rank were in collectives at once, on one communicator or under
    /// `Threading::Serialized`. A target may have been written.
    OverlappingCollectives,
}

/// What is wrong with a received message.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Fault {
    /// The bytes do not end in this crate's envelope.
    #[error(
        "its {bytes} bytes have no message envelope, so they are truncated or were not sent by \
         `send_message`; pair plain sends with plain receives"
    )]
    #[non_exhaustive]
    Foreign {
        /// The size of the message.
        bytes: usize,
    },

    /// The envelope has a format version that this release does not know.
    #[error(
        "its envelope has the unknown format version {found}; it was not sent by `send_message`, \
         or this program needs the sender's release of mpi-datatype"
    )]
    #[non_exhaustive]
    Version {
        /// The version in the envelope.
        found: u8,
    },

    /// The sender used another type.
    #[error(
        "the sender used a different type (fingerprint {found:016x}, expected {expected:016x}){}; \
         receive the type that was sent, and use the same definition on both ranks",
        which_matches(.sent)
    )]
    #[non_exhaustive]
    OtherType {
        /// The fingerprint of the receiver's type.
        expected: u64,
        /// The fingerprint of the sender's type.
        found: u64,
        /// A type with the sender's fingerprint, if it is a common one or this process has used it.
        sent: Option<String>,
    },

    /// The message is shorter or longer than its contents or its target allow.
    #[error("{}{reason}", at(.path))]
    #[non_exhaustive]
    Length {
        /// The path to the field being read; empty for the value itself.
        path: String,
        /// The sizes that disagree.
        reason: String,
    },

    /// A field holds bytes that are no value of its type.
    #[error("{}{reason}", at(.path))]
    #[non_exhaustive]
    InvalidValue {
        /// The path to the field, such as `cars[2].kind`; empty for the value itself.
        path: String,
        /// What the field held.
        reason: String,
    },
}

impl Error {
    /// What is wrong with the argument, if this is an [`InvalidArgument`](Self::InvalidArgument).
    pub fn argument_kind(&self) -> Option<ArgumentKind> {
        if let Self::InvalidArgument { kind, .. } = self { Some(*kind) } else { None }
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl ArgumentKind {
    #[cold]
    pub(crate) fn error(self, reason: impl Into<String>) -> Error {
        Error::InvalidArgument { kind: self, reason: reason.into() }
    }
}

impl Fault {
    /// The error for a message from `source_rank`. A collective has no tag.
    #[cold]
    pub(crate) fn blame(self, expected: String, source_rank: Rank, tag: Option<Tag>) -> Error {
        Error::Receive { expected, source_rank, tag, fault: self }
    }

    pub(crate) fn length(reason: impl Into<String>) -> Self {
        Self::Length { path: String::new(), reason: reason.into() }
    }

    pub(crate) fn invalid_value(reason: impl Into<String>) -> Self {
        Self::InvalidValue { path: String::new(), reason: reason.into() }
    }

    /// Puts the field or variant `name` in front of the path, as the fault is passed up to its owner.
    #[cold]
    pub(crate) fn in_field(mut self, name: &str) -> Self {
        if let Self::Length { path, .. } | Self::InvalidValue { path, .. } = &mut self {
            *path = join_path(name, path);
            if let Some((end, _)) = path.char_indices().nth(LONGEST_PATH) {
                path.replace_range(end.., "...");
            }
        }
        self
    }

    /// As [`in_field`](Self::in_field), for an element of a sequence.
    #[cold]
    pub(crate) fn at_index(self, index: usize) -> Self {
        self.in_field(&format!("[{index}]"))
    }
}

/// `outer.inner`, without the dot before an index or an empty path.
pub(crate) fn join_path(outer: &str, inner: &str) -> String {
    let dot = if outer.is_empty() || inner.is_empty() || inner.starts_with('[') { "" } else { "." };
    format!("{outer}{dot}{inner}")
}

/// The text of a caught panic, which is a `&str` or a `String` if `panic!` made it.
pub(crate) fn panic_message(panic: &(dyn Any + Send)) -> &str {
    let formatted = || panic.downcast_ref().map(String::as_str);
    panic.downcast_ref().copied().or_else(formatted).unwrap_or("(no message)")
}

// Phrases of the error texts above, each for a detail that may be absent.

fn at(path: &str) -> String {
    if path.is_empty() { String::new() } else { format!("at `{path}`, ") }
}

fn which_matches(name: &Option<String>) -> String {
    name.as_ref().map(|name| format!(", which matches `{name}`")).unwrap_or_default()
}

fn it_or_its(field: &str) -> String {
    if field.is_empty() { "it".to_owned() } else { format!("its field `{field}`") }
}

fn with_tag(tag: &Option<Tag>) -> String {
    tag.map(|tag| format!(" with tag {tag}")).unwrap_or_default()
}
