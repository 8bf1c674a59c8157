//! What goes where on the host's screen, and the drawing of each frame.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use ratatui::layout::{Position, Rect};
use troupe_proto::BlockId;
use troupe_proto::layout::{self, Arrangement, Node};
use troupe_proto::view::{Showing, ToServer};
use troupe_proto::vt::{Cursor, Line, MouseMode, Size};

use super::App;
use crate::ui::{Canvas, block, panes};

/// From this width the sidebar starts open.
const WIDE: u16 = 100;
/// Below this width the sidebar covers the blocks, and narrow splits are shown one at a time.
const PHONE: u16 = 70;
const PHONE_PANE: u16 = 34;
/// How long a frame waits for the screens that it needs, rather than flash without them.
const SCREENS_WAIT: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct Frame {
    /// The room for the tab.
    pub area: layout::Rect,
    pub arrangement: Arrangement,
    /// Empty while it is closed.
    pub sidebar: Rect,
    pub sidebar_floats: bool,
    /// What covers blocks.
    pub raised: Vec<Rect>,
    /// Nothing is painted until the server catches up, or until then.
    pub held: Option<Instant>,
    /// The column and row of each block's screen that is in its pane's corner.
    corners: HashMap<BlockId, (u16, u16)>,
    /// Where the cursor is, if it is not the focused block's.
    cursor: Option<Cursor>,
}

impl App {
    /// Lays the screen out, and tells the server if that changes what it must send.
    pub(super) fn show(&mut self, now: Instant) {
        if !self.dirty || !self.server.ready {
            return;
        }
        let Size { cols, rows } = self.host.size;
        let (frame, rows) = (&mut self.frame, rows.saturating_sub(1).max(1));
        let open = self
            .sidebar
            .open
            .or(self.config.ui.sidebar.filter(|_| cols >= PHONE))
            .unwrap_or(cols >= WIDE);
        frame.sidebar_floats = cols < PHONE;
        let most = if frame.sidebar_floats { cols } else { cols / 2 };
        let width = if open { self.config.ui.sidebar_width.max(12).min(most) } else { 0 };
        frame.sidebar = Rect::new(0, 0, width, rows);
        let x = if frame.sidebar_floats { 0 } else { width };
        frame.area = layout::Rect { x, y: 0, cols: cols - x, rows };

        let (focus, mut zoomed) = (self.server.nav.focus(), false);
        frame.arrangement = Arrangement::default();
        if let Some(((_, tab), focus)) = self.server.here().zip(focus) {
            zoomed = self.server.nav.is_zoomed(tab);
            frame.arrangement = tab.root.arrange(frame.area);
            let cramped = cols < PHONE
                && frame.arrangement.panes.iter().any(|pane| pane.body.cols < PHONE_PANE.min(cols));
            if zoomed || cramped || !tab.root.fits(frame.area.size()) {
                frame.arrangement = Node::Block(focus).arrange(frame.area);
            }
        }
        let panes =
            frame.arrangement.panes.iter().map(|pane| (pane.block, pane.body.size())).collect();
        let showing =
            Showing { area: frame.area.size(), panes, focus, zoomed, active: self.active };
        if self.server.showing.as_ref() != Some(&showing) {
            if self.server.showing.as_ref().is_none_or(|old| old.panes != showing.panes) {
                frame.held.get_or_insert(now + SCREENS_WAIT);
            }
            self.server.link.send(ToServer::Show(showing.clone()));
            self.server.showing = Some(showing);
        }
    }

    /// Where a block's screen is drawn, and which of its cells is in the corner.
    pub(super) fn viewport(&self, block: BlockId) -> (Rect, (u16, u16)) {
        let area = self
            .frame
            .arrangement
            .pane(block)
            .map_or(Rect::ZERO, |pane| panes::viewport(pane, &self.server));
        let room = Size { cols: area.width, rows: area.height };
        (area, self.server.screens.get(&block).map_or((0, 0), |screen| screen.corner(room)))
    }

    pub(super) fn paint(&mut self) {
        if !self.server.ready || self.frame.held.or(self.requests.curtain).is_some() {
            return;
        }
        if std::mem::take(&mut self.dirty) || !self.frame.raised.is_empty() {
            self.draw_all();
        } else {
            self.draw_blocks();
        }
        let live = self.server.focused().filter(|info| info.status.is_live());
        let screen = live.and_then(|info| Some((info.id, self.server.screens.get(&info.id)?)));
        let cursor = self.frame.cursor.or_else(|| {
            let (block, screen) = screen?;
            let (area, (left, top)) = self.viewport(block);
            let col = area.x + screen.cursor.col.checked_sub(left)?;
            let at = Position::new(col, area.y + screen.cursor.row.checked_sub(top)?);
            let covered = self.frame.raised.iter().any(|area| area.contains(at));
            (area.contains(at) && !covered).then_some(Cursor {
                col: at.x,
                row: at.y,
                ..screen.cursor
            })
        });
        let modes = screen.map(|(_, screen)| screen.modes).unwrap_or_default();
        let mouse =
            if self.config.ui.mouse { modes.mouse.max(MouseMode::Drag) } else { MouseMode::Off };
        self.host.set_modes(mouse, modes.kitty_keys);
        self.painter.paint(cursor.unwrap_or_default(), &mut self.host.out);
    }

    /// Draws the rows that changed or moved. An echo takes only this path.
    fn draw_blocks(&mut self) {
        for pane in &self.frame.arrangement.panes {
            let (area, corner @ (left, top)) = self.viewport(pane.block);
            let frozen = self.is_frozen(pane.block);
            let Some(screen) = self.server.screens.get_mut(&pane.block) else { continue };
            let moved = self.frame.corners.insert(pane.block, corner) != Some(corner);
            for (line, y) in area.rows().zip(usize::from(top)..).filter(|_| !frozen) {
                if moved || screen.stale.get(y) == Some(&true) {
                    self.painter.grid.put_line(
                        line,
                        screen.rows.get(y).unwrap_or(&Line::default()),
                        left,
                    );
                }
            }
            screen.stale.fill(false);
        }
    }

    fn draw_all(&mut self) {
        let mut canvas = Canvas::new(self.host.size, self.theme);
        panes::draw(&mut canvas, &self.frame.arrangement, &self.server, &self.keymap);
        if !self.frame.sidebar.is_empty() {
            if self.frame.sidebar_floats {
                canvas.raise(self.frame.sidebar);
            }
            self.sidebar.draw(&mut canvas, self.frame.sidebar, &self.server, &self.others);
        }
        self.painter.grid.put_widgets(&canvas.buffer, canvas.buffer.area);
        self.frame.corners.clear();
        self.draw_blocks();
        let mut cursor = None;
        if let Some(area) = self
            .copy
            .as_ref()
            .map(|copy| self.viewport(copy.block).0)
            .filter(|area| !area.is_empty())
        {
            let at =
                self.copy.as_mut().map(|copy| copy.draw(&mut self.painter.grid, area, &self.theme));
            cursor = at.filter(|_| self.is_copying());
        }

        let line = Rect::new(0, self.frame.area.rows, self.host.size.cols, 1)
            .intersection(canvas.buffer.area);
        self.draw_status(&mut canvas, line);
        if let Some(overlay) = &mut self.overlay {
            (canvas.cursor, cursor) = (None, None);
            self.painter.grid.dim();
            overlay.draw(&mut canvas);
        }
        for area in canvas.raised.iter().chain([&line]) {
            self.painter.grid.put_widgets(&canvas.buffer, *area);
        }
        let typing = canvas.cursor.or(cursor).map(|at| Cursor {
            col: at.x,
            row: at.y,
            visible: true,
            ..Cursor::default()
        });
        self.frame.cursor = typing.or(self.overlay.as_ref().map(|_| Cursor::default()));
        (self.frame.raised, self.targets) = (canvas.raised, canvas.targets);
        if let Some(info) = self.server.focused() {
            self.host.set_title(format!("{}: {}", block::name(info), block::detail(info)));
        }
    }
}
