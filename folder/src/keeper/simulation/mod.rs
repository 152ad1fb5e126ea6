//! Real seats, relay logic, keepers and buffer reconciliation, on a virtual clock, network and disk.
//!
//! `SELVAGE_TEST_SEEDS=FIRST..END` runs other seeds than the quick fixed set.

mod checks;
mod disk;
mod editor;
mod network;
mod process;
mod script;
mod world;

use std::{
    ops::Range,
    panic::{AssertUnwindSafe, catch_unwind},
};

use script::Step;
use world::World;

const QUICK_SEEDS: Range<u64> = 0..24;
/// Each of these once found a fault.
const PROVEN_SEEDS: [u64; 1] = [142];

#[test]
fn nothing_is_lost_doubled_or_miscredited_whatever_fails() {
    let asked = std::env::var("SELVAGE_TEST_SEEDS").ok().and_then(|seeds| {
        let (first, end) = seeds.split_once("..").unwrap_or(("0", &seeds));
        Some(first.parse().ok()?..end.parse().ok()?)
    });
    let seeds: Vec<_> = asked.map_or_else(|| QUICK_SEEDS.chain(PROVEN_SEEDS).collect(), Range::collect);
    for seed in seeds {
        let steps = script::draw(seed);
        if let Err(fault) = play(seed, &steps) {
            let (steps, fault) = shrink(seed, steps, fault);
            let listed: Vec<_> = steps.iter().map(|step| format!("  {step:?}")).collect();
            panic!("seed {seed}: {fault}\nafter only these steps:\n{}", listed.join("\n"));
        }
    }
}

fn play(seed: u64, steps: &[Step]) -> Result<(), String> {
    let played = catch_unwind(AssertUnwindSafe(|| {
        let mut world = World::new(seed);
        steps.iter().for_each(|step| world.take(step));
        world.come_to_rest();
        checks::at_rest(&mut world)
    }));
    played.unwrap_or_else(|_| Err("something panicked".into()))
}

/// Drops ever shorter runs of steps, for as long as something still fails.
fn shrink(seed: u64, mut steps: Vec<Step>, mut fault: String) -> (Vec<Step>, String) {
    for length in [16, 8, 4, 2, 1, 1] {
        let mut start = 0;
        while start < steps.len() {
            let mut fewer = steps.clone();
            fewer.drain(start..steps.len().min(start + length));
            match play(seed, &fewer) {
                Err(other) => (steps, fault) = (fewer, other),
                Ok(()) => start += length,
            }
        }
    }
    (steps, fault)
}
