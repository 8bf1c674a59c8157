//! The tables. A file's `user_version` is the number of these steps that it has had, so a step that
//! has been released never changes.

pub const MIGRATIONS: &[&str] = &[include_str!("v1.sql")];
