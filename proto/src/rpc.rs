//! The JSON-RPC 2.0 envelope, one object per line.

use std::borrow::Cow;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

use crate::Error;
use crate::units::Seconds;

/// The longest request line.
pub const MAX_REQUEST: usize = 32 << 20;

/// Names one request, so that sending it again does not carry it out again.
pub type RequestKey = u64;

#[derive(Debug, Serialize, Deserialize)]
pub struct Request<'a> {
    #[serde(borrow)]
    pub jsonrpc: Cow<'a, str>,
    /// Absent in a notification, which gets no answer.
    #[serde(
        borrow,
        default,
        deserialize_with = "even_null",
        skip_serializing_if = "Option::is_none"
    )]
    pub id: Option<&'a RawValue>,
    #[serde(borrow)]
    pub method: Cow<'a, str>,
    #[serde(borrow, default, skip_serializing_if = "Option::is_none")]
    pub params: Option<&'a RawValue>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub protocol: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<RequestKey>,
    /// Set when the request is sent again after a lost connection: how long ago it was first sent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waited: Option<Seconds>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Response<'a> {
    #[serde(borrow)]
    pub jsonrpc: Cow<'a, str>,
    #[serde(borrow)]
    pub id: &'a RawValue,
    #[serde(
        borrow,
        default,
        deserialize_with = "even_null",
        skip_serializing_if = "Option::is_none"
    )]
    pub result: Option<&'a RawValue>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<Error>,
}

/// Tells a member that is `null` from one that is absent.
fn even_null<'de: 'a, 'a, D: Deserializer<'de>>(
    input: D,
) -> Result<Option<&'a RawValue>, D::Error> {
    <&RawValue>::deserialize(input).map(Some)
}

impl<'a> Request<'a> {
    pub fn notification(method: &'a str, params: &'a RawValue) -> Request<'a> {
        let (jsonrpc, method) = ("2.0".into(), method.into());
        Request {
            jsonrpc,
            id: None,
            method,
            params: Some(params),
            protocol: None,
            key: None,
            waited: None,
        }
    }
}

impl<'a> Response<'a> {
    pub fn new(id: &'a RawValue, outcome: Result<&'a RawValue, Error>) -> Response<'a> {
        Response {
            jsonrpc: "2.0".into(),
            id,
            result: outcome.as_ref().ok().copied(),
            error: outcome.err(),
        }
    }
}
