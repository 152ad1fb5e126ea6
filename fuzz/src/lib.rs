//! What the targets share. Their checks and seeds are the `fuzzing` modules of the other crates.

use std::{env, fs, path::PathBuf};

/// Writes `seeds` into the directory that `SELVAGE_FUZZ_CORPUS` names, before libFuzzer reads it.
pub fn plant(seeds: Vec<Vec<u8>>) {
    let Some(corpus) = env::var_os("SELVAGE_FUZZ_CORPUS").map(PathBuf::from) else { return };
    for (index, seed) in seeds.iter().enumerate() {
        fs::write(corpus.join(format!("seed-{index}")), seed).expect("the corpus directory is writable");
    }
}
