#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| troupe_tui::fuzz::host(input));
