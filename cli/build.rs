//! Links the binary so that it starts quickly: scripts and hooks run it all day.

fn main() {
    println!("cargo::rerun-if-changed=cli/build.rs");
    let is = |name, value| std::env::var(name).is_ok_and(|found| found == value);
    if is("CARGO_CFG_TARGET_OS", "linux") && is("CARGO_CFG_TARGET_ENV", "gnu") {
        // At a fixed address there are no pointers to patch, in 300 KB of private pages,
        // in every process. The heap, stack and libraries are still placed at random.
        println!("cargo::rustc-link-arg-bins=-no-pie");
        // The unwinder, so that there is one shared library fewer to load.
        println!("cargo::rustc-link-lib=static:-bundle=gcc_eh");
    }
}
