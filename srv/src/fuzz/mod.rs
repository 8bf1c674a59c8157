//! What the fuzz targets in `fuzz/` do with an input. Tests run each on its seeds, so none can rot.

mod output;
mod saved;
mod socket;

pub use self::output::output;
pub use self::saved::{checkpoint, log, snapshot};
pub use self::socket::{frames, request};
pub use crate::agents::fuzz::{hook, transcript};

/// Takes a byte off the front. An input that has run out gives zeros.
fn byte(input: &mut &[u8]) -> u8 {
    input.split_off_first().copied().unwrap_or(0)
}

/// Takes a length off the front, and then up to that many bytes.
fn piece<'a>(input: &mut &'a [u8]) -> &'a [u8] {
    let len = usize::from(byte(input)).min(input.len());
    input.split_off(..len).unwrap_or_default()
}

#[test]
fn every_target_passes_on_its_seeds() {
    let run = |name: &str, target: fn(&[u8])| {
        let seeds = format!("{}/../fuzz/seeds/{name}", env!("CARGO_MANIFEST_DIR"));
        for seed in std::fs::read_dir(seeds).unwrap() {
            target(&std::fs::read(seed.unwrap().path()).unwrap());
        }
    };
    run("output", output);
    run("snapshot", snapshot);
    run("checkpoint", checkpoint);
    run("log", log);
    run("request", request);
    run("frames", frames);
    run("hook", hook);
    run("transcript", transcript);
}
