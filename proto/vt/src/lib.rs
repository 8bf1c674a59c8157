//! What a screen shows and what a user types. The terminal model and the clients share these types
//! and so need not know each other.

mod input;
mod line;
mod screen;
mod style;

pub use input::*;
pub use line::*;
pub use screen::*;
pub use style::*;
