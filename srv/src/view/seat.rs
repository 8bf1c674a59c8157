//! A client's say in the server: its typing, its focus and its size. A read-only client has no seat.

use std::sync::Arc;

use troupe_proto::BlockId;
use troupe_proto::client::new_key;
use troupe_proto::view::{Input, Showing, Typed};
use troupe_proto::vt::{HostColors, KeyAction, MouseAction, Size};
use troupe_term::Terminal;

use super::clients::{ClientId, Clients};
use crate::layout;
use crate::server::Server;

pub struct Seat {
    server: Arc<Server>,
    pub id: ClientId,
    /// What the client calls itself, from one server to the next.
    client: u64,
    last_input: u64,
}

impl Seat {
    pub fn take(server: Arc<Server>, client: u64) -> Seat {
        let id = new_key();
        server.clients.lock().join(id);
        Seat { server, id, client, last_input: 0 }
    }

    pub fn show(&self, showing: Showing) {
        let model = self.server.layout.borrow().clone();
        let sized = |id| {
            let size = self.server.blocks.get(id).ok()?.console.with(|term| term.size());
            Some((size, model.guessed.get(&id) == Some(&size)))
        };
        for block in showing.panes.iter().filter_map(|(id, _)| self.server.blocks.get(*id).ok()) {
            block.console.set_typed(self.client, self.last_input);
        }
        let (focus, zoomed) = (showing.focus, showing.zoomed);
        self.resize(self.change(|clients| clients.show(self.id, showing, sized)));
        if let Some(focus) = focus.filter(|_| self.server.clients.lock().latest() == Some(self.id))
        {
            drop(layout::change(&self.server, move |model| model.remember(focus, zoomed)));
        }
    }

    pub fn set_colors(&self, colors: HostColors) {
        self.change(|clients| clients.set_colors(self.id, colors));
    }

    /// Its user has done something.
    pub fn used(&self) {
        if self.server.clients.lock().used(self.id) {
            self.change(|_| {});
        }
    }

    /// Input that comes `again` reaches the program only if it certainly did not the first time.
    pub fn input(&mut self, Typed { block, number, inputs }: &Typed, again: bool) {
        self.last_input = *number;
        let block = self.server.blocks.get(*block).ok();
        let Some(block) =
            block.filter(|block| !again || block.console.missed(self.client, *number))
        else {
            return;
        };
        block.console.set_typed(self.client, *number);
        let encode = |term: &Terminal, out: &mut Vec<u8>| {
            for input in inputs {
                match input {
                    // vim can tell what was meant from these bytes, and not from modifyOtherKeys.
                    Input::Escaped(_, c) if term.modes().kitty_keys == 0 => {
                        out.extend(format!("\x1b{c}").bytes())
                    }
                    Input::Key(key) | Input::Escaped(key, _) => term.encode_key(*key, out),
                    Input::Mouse(mouse) => term.encode_mouse(*mouse, out),
                    Input::Paste(text) => term.encode_paste(text, out),
                }
            }
        };
        let typing = inputs.iter().any(|input| match input {
            Input::Key(key) => key.action != KeyAction::Release,
            Input::Mouse(_) => false,
            Input::Escaped(..) | Input::Paste(_) => true,
        });
        if typing {
            self.used();
            let size = block.console.with(|term| term.size());
            let taken = self.server.clients.lock().typed(self.id, block.id, size);
            self.resize(taken);
        }
        let clicking = |input: &Input| matches!(input, Input::Mouse(mouse) if mouse.action != MouseAction::Move);
        match typing || inputs.iter().any(clicking) {
            true => block.console.type_input(encode),
            false => block.console.report_input(encode),
        }
    }

    fn resize(&self, taken: Vec<(BlockId, Size)>) {
        if taken.is_empty() {
            return;
        }
        for (id, size) in &taken {
            let Ok(block) = self.server.blocks.get(*id) else { continue };
            if block.console.with(|term| term.size()) != size.clamped() {
                block.resize(size.clamped());
            }
        }
        layout::note(&self.server, move |model| {
            model.guessed.retain(|id, _| taken.iter().all(|(taken, _)| taken != id))
        });
    }

    /// Edits the table of clients, and tells programs and the layout what follows from that.
    fn change<T>(&self, edit: impl FnOnce(&mut Clients) -> T) -> T {
        let mut clients = self.server.clients.lock();
        let before = clients.focused();
        let outcome = edit(&mut clients);
        let (after, (area, colors)) = (clients.focused(), clients.latest_screen());
        drop(clients);
        for block in
            before.symmetric_difference(&after).filter_map(|id| self.server.blocks.get(*id).ok())
        {
            block
                .console
                .report_input(|term, out| term.encode_focus(after.contains(&block.id), out));
            block.agent.wake();
        }
        layout::note(&self.server, move |model| {
            model.area = area.map(Size::clamped).or(model.area);
            if let Some(colors) = colors {
                model.colors = colors;
            }
        });
        outcome
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.change(|clients| clients.leave(self.id));
    }
}
