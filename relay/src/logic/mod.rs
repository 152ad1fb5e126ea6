//! Everything that a relay decides, with no socket and no clock.
//!
//! The caller makes one [`Hub`] and, for each connection, a [`Session`]. It feeds each session
//! frames and the time, and the answers come out through each connection's [`Link`]. This is
//! public only so that simulations can drive it, and may change in any release.

mod budget;
mod frame;
mod hub;
mod session;

#[cfg(test)]
mod tests;

pub use frame::{Frame, FrameKind};
pub use hub::Hub;
pub(crate) use hub::Statistics;
pub use session::{Admission, Session};

/// The way out to one connection. It is called with the hub locked, so it must never wait, and
/// never call back.
pub trait Link: Clone {
    /// Queues a frame. After a frame of kind [`FrameKind::Close`], later ones are to be discarded
    /// and the connection ended.
    fn send(&self, frame: Frame);
}

/// Compares in a time that does not depend on where the two differ.
fn is_same_secret(given: &str, expected: &str) -> bool {
    let pairs = given.bytes().zip(expected.bytes());
    let difference = pairs.fold(0, |seen, (left, right)| std::hint::black_box(seen | (left ^ right)));
    given.len() == expected.len() && difference == 0
}
