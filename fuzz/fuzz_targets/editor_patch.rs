//! What editors report of their buffers, through the reconciler.

#![no_main]

use selvage_lsp::fuzzing as lsp;
use selvage_nvim::fuzzing as neovim;

libfuzzer_sys::fuzz_target!(
    init: selvage_fuzz::plant([lsp::seeds(), neovim::seeds()].concat()),
    |input: &[u8]| {
        lsp::check(input);
        neovim::check(input);
    }
);
