//! The methods that give a block input, or stand in for its output.

use troupe_proto::block::{Keys, PushLog, SendText};
use troupe_proto::vt::{Key, KeyCode, Mods};
use troupe_proto::{ErrorKind, Result};
use troupe_term::Terminal;

use crate::listener::{Call, Handler};
use crate::shell;

async fn write(
    call: &Call,
    block: &str,
    encode: impl FnOnce(&Terminal, &mut Vec<u8>),
) -> Result<()> {
    let block = call.server.blocks.find(block)?;
    tokio::select! {
        biased;
        taken = block.console.write(call.key, encode) => {
            taken.map_err(|error| error.kind.with(format_args!("{}: {error}", block.id)))
        }
        // The input stays queued. The program may never read it, and the connection would stay too.
        () = call.peer.gone() => Ok(()),
    }
}

impl Handler for SendText {
    async fn handle(self, call: &Call) -> Result<()> {
        if self.paste && self.text.contains(['\n', '\r']) {
            shell::await_paste_mode(&call.server.blocks.find(&self.block)?.console).await;
        }
        let encode = |term: &Terminal, out: &mut Vec<u8>| {
            match self.paste {
                true => term.encode_paste(self.text.as_bytes(), out),
                false => out.extend_from_slice(self.text.as_bytes()),
            }
            if self.enter {
                term.encode_key(Key::new(KeyCode::Enter, Mods::empty()), out);
            }
        };
        write(call, &self.block, encode).await
    }
}

impl Handler for Keys {
    async fn handle(self, call: &Call) -> Result<()> {
        let keys: Result<Vec<Key>, _> = self.keys.iter().map(|name| name.parse()).collect();
        let keys = keys.map_err(|cause| ErrorKind::InvalidParams.with(cause))?;
        write(call, &self.block, |term, out| {
            keys.into_iter().for_each(|key| term.encode_key(key, out))
        })
        .await
    }
}

impl Handler for PushLog {
    async fn handle(self, call: &Call) -> Result<()> {
        call.server.runtime.push_log(self.block, self.line)
    }
}
