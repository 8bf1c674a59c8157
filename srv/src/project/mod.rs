//! Projects: which one a folder belongs to, its `troupe.toml`, and the `project.*` methods.

mod checkout;
mod down;
mod file;
mod members;
mod up;

pub use self::checkout::{Checkout, root};
pub use self::file::ProjectFile;
pub use self::members::declared_env;
