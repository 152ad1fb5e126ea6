//! The paths that a room offers.

use std::sync::Arc;

use crate::RoomPath;

/// The paths that a room offers, in byte order. Cheap to clone.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Listing(Arc<[RoomPath]>);

impl Listing {
    /// Whether `path` is offered.
    pub fn contains(&self, path: &str) -> bool {
        self.0.binary_search_by(|listed| listed.as_str().cmp(path)).is_ok()
    }

    /// Every path.
    pub fn paths(&self) -> &[RoomPath] {
        &self.0
    }

    /// The paths that start with `prefix`.
    pub fn with_prefix(&self, prefix: &str) -> &[RoomPath] {
        let rest = &self.0[self.0.partition_point(|path| path.as_str() < prefix)..];
        &rest[..rest.partition_point(|path| path.as_str().starts_with(prefix))]
    }

    /// The paths that `other` lacks.
    pub fn without(&self, other: &Self) -> Vec<RoomPath> {
        let mut theirs = other.0.iter().peekable();
        let is_only_ours = |path: &&RoomPath| {
            while theirs.next_if(|their| their < path).is_some() {}
            theirs.peek() != Some(path)
        };
        self.0.iter().filter(is_only_ours).cloned().collect()
    }
}

impl FromIterator<RoomPath> for Listing {
    fn from_iter<I: IntoIterator<Item = RoomPath>>(paths: I) -> Self {
        let mut paths: Vec<_> = paths.into_iter().collect();
        paths.sort();
        paths.dedup();
        Self(paths.into())
    }
}
