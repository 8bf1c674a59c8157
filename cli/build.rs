//! Links the binary so that it starts quickly: scripts and hooks run it all day.

use std::{env, fs, path::Path};

fn main() {
    println!("cargo::rerun-if-changed=cli/build.rs");
    println!("cargo::rerun-if-changed=cli/hot-code.txt");
    let is = |name, value| env::var(name).unwrap_or_default() == value;
    if !(is("CARGO_CFG_TARGET_OS", "linux") && is("CARGO_CFG_TARGET_ENV", "gnu")) {
        return;
    }
    // At a fixed address there are no pointers to patch, in 300 KB of private pages,
    // in every process. The heap, stack and libraries are still placed at random.
    println!("cargo::rustc-link-arg-bins=-no-pie");
    // The unwinder, so that there is one shared library fewer to load.
    println!("cargo::rustc-link-lib=static:-bundle=gcc_eh");
    // A linker that the user chose, such as mold, may not read scripts.
    if is("PROFILE", "release") && is("RUSTC_LINKER", "") && is("CARGO_ENCODED_RUSTFLAGS", "") {
        let script = Path::new(&env::var_os("OUT_DIR").expect("set by cargo")).join("hot-code.ld");
        fs::write(&script, hot_code_first()).expect("a writable OUT_DIR");
        println!("cargo::rustc-link-arg-bins=-T{}", script.display());
    }
}

/// Puts the functions that `scripts/hot-code` saw run side by side. The kernel maps code 64 KB at a
/// time, so scattered ones cost a fault each, and memory.
fn hot_code_first() -> String {
    let rule = |name| format!("*(.text.{name} .text.unlikely.{name})\n");
    let hot: String = include_str!("hot-code.txt").lines().map(rule).collect();
    // `trim_memory` unmaps all that follows the entry point.
    format!("SECTIONS {{ .text.hot : {{\n{hot}*crt1.o(.text)\n}} }} INSERT BEFORE .text;")
}
