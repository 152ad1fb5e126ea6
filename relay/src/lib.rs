//! The Selvage relay, stand-alone or embedded in a host.
