//! The attach protocol. Once `client.attach` is answered, the connection carries frames both ways:
//! a little-endian `u32` length, then one message in postcard.

use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use troupe_vt::{Cursor, HostColors, Key, Line, Modes, Mouse, Size};

use crate::error::Doing;
use crate::event::Event;
use crate::layout::Layout;
use crate::{BlockId, BlockInfo, Result, fail, params, replies};

pub const MAX_PASTE: usize = 32 << 20;
/// The longest frame from a client.
pub const MAX_FRAME: usize = MAX_PASTE + 4096;
/// The server sends no more screens while this many bytes are unacknowledged, so a slow client
/// skips frames. A client acknowledges once it has taken half as many.
pub const WINDOW: usize = 64 << 10;

params! {
    /// Turns this connection into a client's stream of frames.
    pub struct Attach {
        /// Random, and kept when the client reconnects.
        pub client: u64,
        #[serde(default)]
        pub read_only: bool,
        /// Where programs' `SSH_AUTH_SOCK` should now lead.
        pub ssh_auth_sock: Option<PathBuf>,
        /// The last event that this client saw, if it is reconnecting.
        pub since: Option<u64>,
    }
}

replies! {
    pub struct Attached {
        pub protocol: u32,
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ToServer {
    Input(Typed),
    /// An input that was sent to the last server, which may or may not have taken it.
    Again(Typed),
    Show(Showing),
    Colors(HostColors),
    /// This many more bytes of frames were taken.
    Ack(usize),
    /// A JSON-RPC request.
    Request(String),
    /// Freezes a block's text for copy mode, and asks for its last page.
    Freeze(BlockId),
    /// Asks for the page that ends `before` a line: a long one, if the client is going `far`.
    Older {
        block: BlockId,
        before: u64,
        far: bool,
    },
    Thaw,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Typed {
    pub block: BlockId,
    /// Rises with each one that the client sends.
    pub number: u64,
    pub inputs: Vec<Input>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Input {
    Key(Key),
    /// A key with Alt that came as ESC and this character, and so may have been two keys.
    Escaped(Key, char),
    /// In the block's own columns and rows.
    Mouse(Mouse),
    Paste(#[serde(with = "serde_bytes")] Vec<u8>),
}

/// What a client has on its screen.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Showing {
    /// The room that it has for a tab.
    pub area: Size,
    /// Each block, and the room that it has for it.
    pub panes: Vec<(BlockId, Size)>,
    pub focus: Option<BlockId>,
    pub zoomed: bool,
    /// Its window has the keyboard, as far as it knows.
    pub active: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum ToClient {
    Screen(ScreenUpdate),
    /// The screens for this are all sent, and any others are forgotten.
    Shown(Showing),
    /// Sent before any layout that holds these blocks, and before the reply to what changed them.
    Blocks {
        changed: Json<Vec<BlockInfo>>,
        removed: Vec<BlockId>,
    },
    Layout(Json<Layout>),
    /// A script asks the client to look at a block.
    Focus {
        block: BlockId,
        zoom: bool,
    },
    Event(Json<Event>),
    /// Something for this client alone to show its user.
    Problem(String),
    /// The client must end, for this reason.
    Refused(String),
    Bell,
    /// A program's OSC 52 write.
    Clipboard(#[serde(with = "serde_bytes")] Vec<u8>),
    /// `config.toml` was saved.
    ConfigChanged,
    /// A JSON-RPC response.
    Reply(String),
    /// Absent if the block is gone.
    Frozen(Option<Frozen>),
    Page(Page),
}

/// How a block's screen differs from the last one sent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ScreenUpdate {
    pub block: BlockId,
    pub size: Size,
    pub rows: Vec<(u16, Row)>,
    pub cursor: Cursor,
    pub modes: Modes,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Row {
    New(Line),
    /// It is what this row was before the update.
    From(u16),
}

/// Part of a frozen text. Pages come newest first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Page {
    /// Logical lines, oldest first.
    pub lines: Vec<Line>,
    /// The number of the first of them, if there are older lines.
    pub more_before: Option<u64>,
}

/// The screen at the moment that its text was frozen.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Frozen {
    pub block: BlockId,
    pub size: Size,
    pub cursor: Cursor,
    /// How many of its rows the text ends with. The rest were blank.
    pub used_rows: u16,
    pub page: Page,
}

/// Carries a type of the JSON API, whose optional and flattened members postcard cannot.
#[derive(Clone, Debug)]
pub struct Json<T>(pub T);

impl<T: Serialize> Serialize for Json<T> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(&serde_json::to_string(&self.0).map_err(serde::ser::Error::custom)?)
    }
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for Json<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        serde_json::from_str(<&str>::deserialize(input)?)
            .map(Json)
            .map_err(serde::de::Error::custom)
    }
}

/// Appends a frame, or nothing if the message cannot be encoded.
pub fn encode(message: &impl Serialize, out: &mut Vec<u8>) -> Result<()> {
    let start = out.len();
    out.extend_from_slice(&[0; 4]);
    let written = postcard::to_extend(message, out);
    written.inspect_err(|_| out.truncate(start)).doing("encode a frame")?;
    let length = (out.len() - start - 4) as u32;
    out[start..start + 4].copy_from_slice(&length.to_le_bytes());
    Ok(())
}

/// The length of the first frame, header included, once that is known.
pub fn frame_length(bytes: &[u8]) -> Option<usize> {
    Some(4 + u32::from_le_bytes(*bytes.first_chunk()?) as usize)
}

/// Takes the first message off `bytes`, if all of it is there.
pub fn decode<T: DeserializeOwned>(bytes: &mut &[u8], limit: usize) -> Result<Option<T>> {
    let Some(length) = frame_length(bytes) else { return Ok(None) };
    if length > limit {
        fail!(TooLarge, "a frame of {length} bytes is over the limit of {limit}");
    }
    let Some(frame) = bytes.split_off(..length) else { return Ok(None) };
    postcard::from_bytes(&frame[4..]).map(Some).doing("decode a frame")
}
