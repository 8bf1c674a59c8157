//! What the client does with each message from the server.

use std::time::Instant;

use troupe_proto::ErrorKind;
use troupe_proto::event::{Event, What};
use troupe_proto::layout::{Layout, Place};
use troupe_proto::view::{Json, Page, ToClient, ToServer};

use super::{App, Tone};
use crate::server::link::{self, Received};
use crate::ui::block;

/// A host with this much still to take is given no more notifications or clipboard writes.
const BACKLOG: usize = 16 << 20;

impl App {
    pub fn receive(&mut self) {
        match self.server.link.receive() {
            Ok(all) => all.into_iter().for_each(|received| match received {
                Received::Message(message) => self.take(message),
                Received::Reconnected => self.reconnected(),
            }),
            Err(error) if error.kind == ErrorKind::NoServer => {
                self.ending = Some(Ok("the server stopped".into()))
            }
            Err(error) => self.ending = Some(Err(error)),
        }
    }

    fn reconnected(&mut self) {
        (self.server.showing, self.dirty) = (None, true);
        self.send_colors();
        self.ask_again();
        self.count_mail();
        // The frozen text went with the server. What we have of it stays.
        self.older(Page::default());
    }

    pub(super) fn send_colors(&mut self) {
        if self.host.colors.bg.is_some() {
            self.server.link.send(ToServer::Colors(self.host.colors.clone()));
        }
    }

    fn take(&mut self, message: ToClient) {
        let server = &mut self.server;
        self.dirty |= !matches!(message, ToClient::Screen(_) | ToClient::Bell);
        match message {
            ToClient::Screen(update) => {
                let screen = server.screens.entry(update.block).or_default();
                self.dirty |= screen.size != update.size;
                screen.apply(update);
            }
            ToClient::Shown(showing) => {
                server.screens.retain(|id, _| showing.panes.iter().any(|(shown, _)| shown == id));
                self.frame.held.take_if(|_| server.showing == Some(showing));
            }
            ToClient::Blocks { changed: Json(changed), removed } => {
                changed.iter().for_each(|info| self.announce_agent(info));
                let server = &mut self.server;
                server.blocks.extend(changed.into_iter().map(|info| (info.id, info)));
                removed.iter().for_each(|id| drop(server.blocks.remove(id)));
            }
            ToClient::Layout(Json(layout)) => self.set_layout(layout),
            ToClient::Focus { block, zoom } => {
                server.go(block);
                server.nav.zoom(zoom);
            }
            ToClient::Event(Json(event)) => self.event(event),
            ToClient::Problem(text) => self.say(Tone::Error, text),
            ToClient::Bell => self.host.bell(),
            ToClient::Clipboard(_) if self.host.out.len() > BACKLOG => {
                self.say(
                    Tone::Error,
                    "a clipboard write was dropped: the terminal is not keeping up",
                );
            }
            ToClient::Clipboard(text) => self.copy_out(text),
            ToClient::ConfigChanged => {
                self.toast.take_if(|toast| toast.tone == Tone::Error);
                self.load_config();
            }
            ToClient::Reply(text) => {
                if let Ok((Some(key), reply)) = link::response(&text) {
                    self.answered(key, reply);
                }
            }
            ToClient::Frozen(frozen) => self.frozen(frozen),
            ToClient::Page(page) => self.older(page),
        }
    }

    fn set_layout(&mut self, layout: Layout) {
        let first = !std::mem::replace(&mut self.server.ready, true);
        let had_blocks = !self.server.layout.workspaces.is_empty();
        self.server.nav.reconcile(&layout);
        self.copy.take_if(|copy| layout.find(copy.block).is_none());
        self.server.layout = layout;
        if !self.server.layout.workspaces.is_empty() {
        } else if had_blocks {
            self.ending = Some(Ok("the last block closed".into()));
        } else if first && !self.options.read_only {
            // The server must know our size first, to start the shell at it.
            self.show(Instant::now());
            self.new_block(self.server.link.endpoint().cwd.clone(), Place::default());
        }
    }

    pub(super) fn notify(&mut self, from: &str, text: &str) {
        if self.config.ui.notify && self.host.out.len() < BACKLOG {
            self.host.notify(from, text);
        }
    }

    fn event(&mut self, event: Event) {
        self.server.link.attach.since = Some(event.seq);
        let from = event
            .block
            .map(|id| self.server.blocks.get(&id).map_or(id.to_string(), block::full_name));
        let (tone, text) = match event.what {
            What::Notification { title, body } => {
                let parts = [title, body].into_iter().filter(|part| !part.is_empty());
                let text = parts.collect::<Vec<_>>().join(": ");
                self.notify(from.as_deref().unwrap_or("troupe"), &text);
                (Tone::Alert, text)
            }
            What::Inbox { unread, from, .. } => {
                self.unread_mail = unread;
                return from.into_iter().for_each(|from| self.mail_came(from));
            }
            What::Notice { text } => (Tone::Error, text),
            What::MemoryDelivered { text, notice } => {
                (if notice.is_whole() { Tone::Plain } else { Tone::Alert }, text)
            }
            _ => return,
        };
        self.say_from(event.at, tone, from.map_or(text.clone(), |from| format!("{from}: {text}")));
    }
}
