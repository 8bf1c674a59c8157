//! The client's state, and the order in which one turn of its loop settles it.

mod actions;
mod agents;
mod ambient;
mod copying;
mod dialogs;
mod frame;
mod inbox;
mod keys;
mod machines;
mod mouse;
mod receive;
mod requests;
mod status;

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use ratatui::layout::Rect;
use troupe_proto::Result;
use troupe_proto::config::{ColorDepth, Config};
use troupe_proto::units::Timestamp;
use troupe_proto::vt::KeyCode;

use self::frame::Frame;
use crate::Options;
use crate::copy::CopyMode;
use crate::host::Host;
use crate::keymap::Keymap;
use crate::overlay::Overlay;
use crate::paint::Painter;
use crate::server::Server;
use crate::theme::Theme;
use crate::ui::Target;
use crate::ui::sidebar::Sidebar;

const TOAST_TIME: Duration = Duration::from_secs(5);
/// A server that is back sooner than this is never mentioned.
const OUTAGE_NOTED: Duration = Duration::from_secs(2);
const MESSAGES_KEPT: usize = 200;

pub struct App {
    pub host: Host,
    /// The one that is on the screen.
    pub server: Server,
    pub others: Vec<Server>,
    /// Set to end the client: with why, or with what went wrong.
    pub ending: Option<Result<String>>,
    options: Options,
    config: Config,
    keymap: Keymap,
    theme: Theme,
    painter: Painter,
    frame: Frame,
    /// Something other than a block's rows has changed.
    dirty: bool,
    sidebar: Sidebar,
    overlay: Option<Box<dyn Overlay>>,
    copy: Option<CopyMode>,
    step: Option<copying::Step>,
    /// The last text that was copied.
    clipboard: Vec<u8>,
    prefix: keys::Prefix,
    /// Keys whose press we took, and whose release is therefore ours too.
    taken: Vec<KeyCode>,
    pointer: mouse::Pointer,
    targets: Vec<(Rect, Target)>,
    requests: requests::Requests,
    toast: Option<Toast>,
    unread_mail: u64,
    messages: VecDeque<(Timestamp, String)>,
    /// The host's window has the keyboard, as far as we know.
    active: bool,
    outage_noted: bool,
    /// How many times the layouts were cycled.
    presets: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Tone {
    Plain,
    Alert,
    Error,
}

struct Toast {
    text: String,
    tone: Tone,
    /// Absent if it stays until a key is pressed.
    until: Option<Instant>,
}

impl App {
    pub fn new(options: Options, host: Host, server: Server, others: Vec<Server>) -> App {
        let config = Config::default();
        let mut app = App {
            keymap: Keymap::new(&config.keys),
            theme: Theme::new(&config.theme, &host.colors, host.depth()),
            painter: Painter::new(host.size, host.depth()),
            host,
            server,
            others,
            ending: None,
            options,
            config,
            frame: Frame::default(),
            dirty: true,
            sidebar: Sidebar::default(),
            overlay: None,
            copy: None,
            step: None,
            clipboard: Vec::new(),
            prefix: keys::Prefix::Up,
            taken: Vec::new(),
            pointer: mouse::Pointer::default(),
            targets: Vec::new(),
            requests: requests::Requests::default(),
            toast: None,
            unread_mail: 0,
            messages: VecDeque::new(),
            active: true,
            outage_noted: false,
            presets: 0,
        };
        app.load_config();
        app.host.announce(app.server.link.attach.client);
        app.count_mail();
        app
    }

    /// Acts on all that has come, and sends what follows from it.
    pub fn settle(&mut self, now: Instant) {
        self.host.expire(now);
        self.expire(now);
        self.show(now);
        while self.ending.is_none()
            && let Some(event) = self.next_event()
        {
            self.handle(event, now);
            self.show(now);
        }
        self.host.flush();
        self.server.flush(!self.host.is_behind(), now);
        self.others.iter_mut().for_each(|other| other.flush(true, now));
        if !self.host.is_behind() && self.ending.is_none() {
            self.paint();
            self.host.flush();
        }
    }

    /// When [`App::settle`] must next run, if nothing comes first.
    pub fn deadline(&self) -> Option<Instant> {
        let toast = self.toast.as_ref().and_then(|toast| toast.until);
        let outage = self.server.link.down_since().filter(|_| !self.outage_noted);
        let outage = outage.map(|since| since + OUTAGE_NOTED);
        let all = [self.host.deadline(), self.frame.held, self.requests.deadline(), toast, outage];
        let sizes = self.others.iter().chain([&self.server]).map(|server| server.sizes.deadline());
        all.into_iter().chain(sizes).flatten().min()
    }

    fn expire(&mut self, now: Instant) {
        self.frame.held.take_if(|due| *due <= now);
        self.requests.expire(now);
        self.dirty |=
            self.toast.take_if(|toast| toast.until.is_some_and(|due| due <= now)).is_some();
        let outage = self.server.link.down_since().is_some_and(|since| since + OUTAGE_NOTED <= now);
        self.dirty |= std::mem::replace(&mut self.outage_noted, outage) != outage;
    }

    fn depth(&self) -> ColorDepth {
        self.config.ui.colors.unwrap_or(self.host.depth())
    }

    /// Measures the host, and paints all of it again.
    pub fn resize(&mut self) {
        self.host.size = Host::measure().unwrap_or(self.host.size);
        self.painter.reset(self.host.size, self.depth());
        self.dirty = true;
    }

    pub fn suspend(&mut self) {
        // As under `ssh -t`: no shell made this a job, so nothing would ever continue it.
        if rustix::process::getsid(None) == Ok(rustix::process::getpgrp()) {
            return self.say(Tone::Plain, "there is no shell to go back to");
        }
        self.painter.release(&mut self.host.out);
        self.host.leave();
        let _ = signal_hook::low_level::raise(signal_hook::consts::SIGSTOP);
        self.ending = self.host.enter().err().map(Err);
        self.resize();
    }

    /// The server reports any mistake in the file.
    fn load_config(&mut self) {
        let Options { config_file, last_good_config, .. } = &self.options;
        self.config = Config::load_or(config_file, last_good_config);
        self.keymap = Keymap::new(&self.config.keys);
        self.restyle();
    }

    /// Follows a change in the settings, or in what is known of the host.
    fn restyle(&mut self) {
        self.theme = Theme::new(&self.config.theme, &self.host.colors, self.depth());
        if self.painter.depth() != self.depth() {
            self.painter.reset(self.host.size, self.depth());
        }
        self.dirty = true;
    }

    pub fn say(&mut self, tone: Tone, text: impl ToString) {
        self.say_from(Timestamp::now(), tone, text.to_string());
    }

    fn say_from(&mut self, at: Timestamp, tone: Tone, text: String) {
        if tone != Tone::Plain && self.messages.front().is_none_or(|(_, last)| *last != text) {
            self.messages.truncate(MESSAGES_KEPT - 1);
            self.messages.push_front((at, text.clone()));
        }
        let until = (tone != Tone::Error).then(|| Instant::now() + TOAST_TIME);
        (self.toast, self.dirty) = (Some(Toast { text, tone, until }), true);
    }

    pub fn open(&mut self, overlay: impl Overlay + 'static) {
        self.overlay = Some(Box::new(overlay));
        self.dirty = true;
    }
}

impl Drop for App {
    fn drop(&mut self) {
        self.server.link.flush();
        self.painter.release(&mut self.host.out);
    }
}
