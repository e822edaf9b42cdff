//! Patterns: who sends which cells to whom, whatever their type and however they travel.
//!
//! Each part uses only those below it.
//!
//! | Part | Job |
//! |---|---|
//! | `calls` | the user's calls that build a pattern |
//! | `blocks`, `directory`, `lists` | the rounds that find a graph from blocks, from ids, and from one side's list |
//! | `build` | the collective around those rounds |
//! | `value` | the type `Pattern`, and the patterns that follow from one |
//! | `series` | numbers the plans on a pattern, and carries their letters |
//! | `expected` | what a pattern expects of a slice |

mod blocks;
mod build;
mod calls;
mod directory;
mod expected;
mod lists;
mod series;
mod value;

pub(crate) use build::Build;
pub use build::PatternBuilder;
pub(crate) use expected::Expected;
pub(crate) use series::{Correspondence, Letter, Mail};
pub use value::Pattern;
