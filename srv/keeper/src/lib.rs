//! The process that holds every program and PTY while Troupe's server comes and goes.
