//! The one error that a request can end in: a kind for programs and a line for people.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ErrorKind {
    Parse,
    InvalidRequest,
    UnknownMethod,
    InvalidParams,
    NotFound,
    /// A name or key is already in use.
    Conflict,
    AlreadyRunning,
    NotRunning,
    /// The program or its folder does not exist, or cannot be run.
    CannotStart,
    /// Understood, and not allowed as things stand.
    Refused,
    TooLarge,
    Timeout,
    Unsupported,
    /// The server died in mid-request, and the request is not safe to repeat.
    OutcomeUnknown,
    Version,
    NoServer,
    /// ssh could not get through to another machine.
    Unreachable,
    #[serde(other)]
    Failed,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
#[error("{message}")]
#[serde(from = "Wire", into = "Wire")]
pub struct Error {
    pub kind: ErrorKind,
    /// The cause and the remedy, on one line.
    pub message: String,
}

impl ErrorKind {
    pub fn with(self, message: impl ToString) -> Error {
        Error { kind: self, message: message.to_string() }
    }

    fn code(self) -> i32 {
        match self {
            ErrorKind::Parse => -32700,
            ErrorKind::InvalidRequest => -32600,
            ErrorKind::UnknownMethod => -32601,
            ErrorKind::InvalidParams => -32602,
            _ => -32000,
        }
    }
}

/// Returns an [`Error`] of the given kind: `fail!(NotFound, "no block {name}")`.
#[macro_export]
macro_rules! fail {
    ($kind:ident, $($message:tt)+) => {
        return Err($crate::ErrorKind::$kind.with(format_args!($($message)+)).into())
    };
}

/// Turns another library's error into ours, saying what was being done.
pub trait Doing<T> {
    fn doing(self, what: impl std::fmt::Display) -> Result<T>;
}

impl<T, E: std::fmt::Display> Doing<T> for Result<T, E> {
    fn doing(self, what: impl std::fmt::Display) -> Result<T> {
        self.map_err(|cause| ErrorKind::Failed.with(format_args!("cannot {what}: {cause}")))
    }
}

/// A JSON-RPC error object.
#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Error")]
pub(crate) struct Wire {
    code: i32,
    message: String,
    data: Data,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
struct Data {
    kind: ErrorKind,
}

impl From<Wire> for Error {
    fn from(wire: Wire) -> Error {
        Error { kind: wire.data.kind, message: wire.message }
    }
}

impl From<Error> for Wire {
    fn from(Error { kind, message }: Error) -> Wire {
        Wire { code: kind.code(), message, data: Data { kind } }
    }
}

impl From<troupe_vt::BadSize> for Error {
    fn from(cause: troupe_vt::BadSize) -> Error {
        ErrorKind::InvalidParams.with(cause)
    }
}
