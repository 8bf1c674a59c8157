//! What the client does with each message from the server.

use troupe_proto::event::{Event, What};
use troupe_proto::layout::Layout;
use troupe_proto::view::{Json, ToClient, ToServer};

use super::{App, Tone};
use crate::server::link::Received;
use crate::server::rpc;

/// A host with this much still to take is given no more notifications or clipboard writes.
const BACKLOG: usize = 16 << 20;

impl App {
    pub fn receive(&mut self) {
        self.receive_others();
        let had_blocks = !self.server.layout.workspaces.is_empty();
        match self.server.link.receive() {
            Ok(all) => all.into_iter().for_each(|received| match received {
                Received::Message(message) => self.take(message),
                Received::Reconnected => self.reconnected(),
            }),
            Err(error) => return self.link_ended(error),
        }
        self.dirty |= self.server.link.take_news();
        if had_blocks && self.requests.first.is_none() {
            self.leave_if_empty();
        }
    }

    pub(super) fn leave_if_empty(&mut self) {
        if self.server.layout.workspaces.is_empty() && self.ending.is_none() {
            self.leave_machine(Ok("the last block closed".into()));
        }
    }

    fn reconnected(&mut self) {
        self.server.reconnected();
        self.send_colors();
        self.ask_again();
        self.count_mail();
        // Copy mode asks again for any page that it was waiting for.
        self.resume();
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
                server.sizes.touch(&server.layout, update.block);
                let screen = server.screens.entry(update.block).or_default();
                self.dirty |= screen.size != update.size;
                screen.apply(update);
            }
            ToClient::Shown(showing) => {
                server.screens.retain(|id, _| showing.panes.iter().any(|(shown, _)| shown == id));
                self.frame.held.take_if(|_| server.showing == Some(showing));
            }
            ToClient::Blocks { changed: Json(changed), removed } => {
                self.update_blocks(None, changed, &removed)
            }
            ToClient::Layout(Json(layout)) => self.set_layout(layout),
            ToClient::Focus { block, zoom } => {
                server.go(block);
                server.nav.zoom(zoom);
            }
            ToClient::Event(Json(event)) => self.event(event),
            ToClient::Problem(text) => self.say(Tone::Error, text),
            ToClient::Refused(why) => {
                self.ending = Some(Err(troupe_proto::ErrorKind::Refused.with(why)))
            }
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
                if !server.sizes.answered(&text)
                    && let Ok((Some(key), reply)) = rpc::response(&text)
                {
                    self.answered(key, reply);
                }
            }
            ToClient::Frozen(frozen) => self.frozen(frozen),
            ToClient::Page(page) => self.older(page),
        }
    }

    fn set_layout(&mut self, layout: Layout) {
        let first = !self.server.ready;
        self.copy.take_if(|copy| layout.find(copy.block).is_none());
        self.server.set_layout(layout);
        if first && self.server.layout.workspaces.is_empty() && !self.options.read_only {
            self.first_block();
        }
    }

    pub(super) fn notify(&mut self, from: &str, text: &str) {
        if self.config.ui.notify && self.host.out.len() < BACKLOG {
            self.host.notify(from, text);
        }
    }

    fn event(&mut self, event: Event) {
        self.server.link.attach.since = Some(event.seq);
        let from = self.server.source(&event);
        self.announce(event, from);
    }

    pub(super) fn announce(&mut self, event: Event, from: Option<String>) {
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
