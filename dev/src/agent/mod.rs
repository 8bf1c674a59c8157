//! Agent CLIs for tests, with no account and no network.
//!
//! A [`MockApi`] plays the model. A [`Cli`] sets a sandbox up so that `claude`, `codex` or `gemini`
//! talks to it. [`Cli::Fake`] is our own stand-in for Claude Code, which needs no Node; the others
//! are the real programs, for `tests/e2e`. Directives in a prompt script the answer: see [`Reply`].
//!
//! ```ignore
//! let agents = Agents::new(Cli::Fake);
//! let block = agents.start(&[]);
//! assert_eq!(agents.ask(&block, "@@say hello"), "hello\n");
//! assert_eq!(agents.api.prompts(), ["@@say hello"]);
//! ```

pub mod demo;
pub mod fake;
mod mock;
mod notes;
mod setup;

pub use mock::{MockApi, Reply, Request, Tool};
pub use setup::{Agents, Cli};
