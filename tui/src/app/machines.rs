//! The servers of other machines: following them while they are out of sight, and turning to one.
//!
//! `App::server` is always the one on the screen, so nothing else has to know of the rest.

use troupe_proto::view::{Json, Showing, ToClient, ToServer};
use troupe_proto::{BlockId, Error, ErrorKind, Result};

use super::{App, Tone};
use crate::overlay::Choice;
use crate::server::Server;
use crate::server::link::Received;

impl App {
    pub(super) fn receive_others(&mut self) {
        for nth in 0..self.others.len() {
            let other = &mut self.others[nth];
            let all = other.link.receive().unwrap_or_else(|error| {
                other.link.give_up(error);
                Vec::new()
            });
            self.dirty |= other.link.take_news();
            for received in all {
                let other = &mut self.others[nth];
                match received {
                    Received::Reconnected => other.reconnected(),
                    Received::Message(ToClient::Blocks { changed: Json(changed), removed }) => {
                        self.update_blocks(Some(nth), changed, &removed)
                    }
                    Received::Message(ToClient::Layout(Json(layout))) => other.set_layout(layout),
                    Received::Message(ToClient::Reply(text)) => drop(other.sizes.answered(&text)),
                    Received::Message(ToClient::Event(Json(event))) => {
                        other.link.attach.since = Some(event.seq);
                        let from = other.source(&event);
                        let from = from.map_or(other.name().into(), |from| {
                            format!("{from} on {}", other.name())
                        });
                        self.announce(event, Some(from));
                    }
                    Received::Message(_) => continue,
                }
                self.dirty = true;
            }
        }
    }

    /// Puts another machine on the screen, at `block` or where it was left.
    pub(super) fn turn_to(&mut self, order: usize, block: Option<BlockId>) {
        let Some(nth) = self.others.iter().position(|other| other.order == order) else { return };
        let other = &mut self.others[nth];
        if !other.ready || other.link.stream().is_none() {
            let why = other
                .link
                .trouble()
                .map_or(format!("{} is not connected yet", other.name()), ToString::to_string);
            other.link.try_again();
            return self.say(Tone::Error, why);
        }
        if self.copy.is_some() {
            self.leave_copy_mode();
        }
        if let Some(Showing { area, .. }) = self.server.showing.take() {
            let nothing =
                Showing { area, panes: Vec::new(), focus: None, zoomed: false, active: false };
            self.server.link.send(ToServer::Show(nothing));
        }
        self.server.screens.clear();
        // These all name blocks of the machine that is being left.
        (self.requests, self.pointer, self.overlay, self.step) = Default::default();
        self.sidebar.turned();
        std::mem::swap(&mut self.server, &mut self.others[nth]);
        self.send_colors();
        self.dirty = true;
        if let Some(block) = block {
            self.visit(block);
        } else if self.server.layout.workspaces.is_empty() && !self.options.read_only {
            self.first_block();
        }
    }

    pub(super) fn next_machine(&mut self) {
        match self
            .following(|other| other.ready && other.link.stream().is_some())
            .or(self.following(|_| true))
        {
            Some(order) => self.turn_to(order, None),
            None => self.say(Tone::Plain, "no other machine is attached"),
        }
    }

    fn following(&self, suits: impl Fn(&Server) -> bool) -> Option<usize> {
        let orders = self.others.iter().filter(|other| suits(other)).map(|other| other.order);
        orders.min_by_key(|order| order.wrapping_sub(self.server.order))
    }

    /// There is nothing more to see on this machine. The client ends, unless another has something.
    pub(super) fn leave_machine(&mut self, ending: Result<String>) {
        match self
            .following(|other| other.link.stream().is_some() && !other.layout.workspaces.is_empty())
        {
            Some(order) => {
                let (name, why) =
                    (self.server.name().to_owned(), ending.unwrap_or_else(|error| error.message));
                self.turn_to(order, None);
                self.say(Tone::Alert, format!("{name}: {why}"));
            }
            None => self.ending = Some(ending),
        }
    }

    pub(super) fn link_ended(&mut self, error: Error) {
        self.server.link.give_up(error.clone());
        self.leave_machine(if error.kind == ErrorKind::NoServer {
            Ok("the server stopped".into())
        } else {
            Err(error)
        });
    }

    /// For the palette.
    pub(super) fn blocks_elsewhere(&self) -> Vec<Choice> {
        let mut choices = Vec::new();
        for other in &self.others {
            for info in other.blocks.values() {
                let (order, id) = (other.order, info.id);
                let turn = move |app: &mut App| app.turn_to(order, Some(id));
                choices.push(self.block_choice(info, other.name(), Box::new(turn)));
            }
        }
        choices
    }
}
