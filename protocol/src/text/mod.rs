//! Pure operations on text: offsets, edits, diffs and merges.

mod align;
mod delta;
mod diff;
mod offset;
mod transform;

pub use delta::{Delta, Hunk, OutOfRange};
pub use offset::{ByteOffset, CharOffset, LineColumn, Utf16Offset};
pub use ropey::Rope;
pub use transform::Bias;
