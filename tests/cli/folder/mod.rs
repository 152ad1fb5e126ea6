//! A folder that is alive on several machines, with real hosts, mirrors and relays.

mod commands;
mod confinement;
mod crashes;
mod divergence;
mod editors;
mod files;
mod full_disk;
mod git;
mod mirrors;
mod moves;
mod offline;
mod outside;
mod restarts;
mod same_file;
mod size;
mod stage;
mod stored;
