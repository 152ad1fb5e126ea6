//! What the fuzz targets in `fuzz/` check, and the inputs that they start from.
//!
//! Each module has a `check`, which panics when a property fails, and its `seeds`. Most read their
//! input as a script: steps divided by a byte that no UTF-8 holds, each led by a byte that chooses
//! what to do with the rest.

pub mod link;
pub mod merge;
pub mod message_stream;
mod pair;
pub mod sealed_frame;
pub mod team_message;
pub mod text_frame;
pub mod update;

use sha2::{Digest, Sha256};

const DIVIDER: u8 = 0xfe;
const MAX_STEPS: usize = 16;

fn steps(input: &[u8]) -> impl Iterator<Item = (u8, &[u8])> {
    let steps = input.split(|byte| *byte == DIVIDER).filter_map(<[u8]>::split_first);
    steps.map(|(choice, rest)| (*choice, rest)).take(MAX_STEPS)
}

fn script(steps: &[(u8, &[u8])]) -> Vec<u8> {
    steps.iter().map(|(choice, rest)| [&[*choice], *rest].concat()).collect::<Vec<_>>().join(&DIVIDER)
}

/// Gives every run the same keys and ids, so that an input can name them, and a failure repeats.
fn fix_randomness() {
    let mut state = [0; 32];
    crate::simulate_randomness(move |bytes| {
        for chunk in bytes.chunks_mut(state.len()) {
            state = Sha256::digest(state).into();
            // A seed's ids must not hold the divider.
            chunk.copy_from_slice(&state.map(|byte| byte & 0x37)[..chunk.len()]);
        }
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_check_passes_its_seeds_and_damaged_copies_of_them() {
        let mut random = fastrand::Rng::with_seed(10);
        let mut exercise = |check: fn(&[u8]), seeds: Vec<Vec<u8>>| {
            for mut seed in seeds {
                for _ in 0..6 {
                    check(&seed);
                    let at = random.usize(..seed.len());
                    seed[at] ^= 1 << random.u8(..8);
                }
            }
        };
        exercise(link::check, link::seeds());
        exercise(merge::check, merge::seeds());
        exercise(text_frame::check, text_frame::seeds());
        exercise(sealed_frame::check, sealed_frame::seeds());
        exercise(message_stream::check, message_stream::seeds());
        exercise(update::check, update::seeds());
        exercise(team_message::check, team_message::seeds());
    }
}
