//! A folder that is alive on several machines, with real hosts, mirrors and relays.

mod commands;
mod confinement;
mod conflicts;
mod crashes;
mod divergence;
mod editors;
mod files;
mod full_disk;
mod git;
mod housekeeping;
mod mirrors;
mod moves;
mod offline;
mod outside;
mod privacy;
mod replaced;
mod restarts;
mod same_file;
mod size;
mod stage;
mod stale_writes;
mod stored;
