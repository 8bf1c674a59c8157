//! The test harness, stand-in programs and benchmark for Troupe.
