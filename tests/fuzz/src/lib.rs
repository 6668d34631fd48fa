//! What the fuzz targets share. Their checks are in `ack_tower::fuzzing`, beside the private parsers.

pub mod seeds;

use std::fs;
use std::path::Path;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};

/// Declares the target of this name.
#[macro_export]
macro_rules! target {
    ($name:ident) => {
        use ack_tower::fuzzing::$name as check;

        libfuzzer_sys::fuzz_target!(
            init: $crate::plant(stringify!($name), $crate::seeds::$name(), check),
            |input: &[u8]| {
                check(&$crate::expand(input));
            }
        );
    };
}

/// Puts the seeds in the target's corpus. Each must be accepted, or it would lead nowhere.
pub fn plant(target: &str, seeds: Vec<String>, check: fn(&[u8]) -> Option<()>) {
    let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus").join(target);
    fs::create_dir_all(&corpus).expect("a folder for the corpus");
    for (number, seed) in seeds.iter().enumerate() {
        assert!(check(&expand(seed.as_bytes())).is_some(), "this seed is refused: {seed}");
        fs::write(corpus.join(format!("seed-{number}")), seed).expect("room for a seed");
    }
}

/// Turns what stands between `<` and `>` into base64url, so that the fuzzer edits a token's claims
/// as text. Pairs nest up to four deep, and a bracket without a partner stays.
pub fn expand(input: &[u8]) -> Vec<u8> {
    let (mut output, mut starts) = (Vec::new(), Vec::new());
    for &byte in input {
        if let Some(start) = starts.pop_if(|_| byte == b'>') {
            let encoded = BASE64_URL_SAFE_NO_PAD.encode(&output[start + 1..]);
            output.splice(start.., encoded.into_bytes());
            continue;
        }
        if byte == b'<' && starts.len() < 4 {
            starts.push(output.len());
        }
        output.push(byte);
    }
    output
}
