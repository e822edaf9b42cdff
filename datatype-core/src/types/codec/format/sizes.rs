//! Which blocks of a message are large enough to move without a copy. These sizes are no part of the
//! format: a receiver decodes a message however its sender has laid it out.

/// From this size a block leads its message, and is received straight into its `Vec`.
pub(in crate::types::codec) const LEADING_BYTES: usize = 4 << 10;

/// From this size any other block is described to MPI rather than copied.
pub(super) const BORROWED_BYTES: usize = 32 << 10;
