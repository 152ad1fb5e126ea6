//! Agents that use their own file tools.

mod measure;
mod members;
