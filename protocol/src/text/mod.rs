//! Pure operations on text.
