//! The mouse: focusing, dragging dividers, selecting, scrolling, and passing it to programs that ask.

use std::time::{Duration, Instant};

use ratatui::layout::{Position, Rect};
use troupe_proto::BlockId;
use troupe_proto::layout::{Axis, Divide};
use troupe_proto::view::Input;
use troupe_proto::vt::{Button, Modes, Mods, Mouse, MouseAction, MouseMode};

use super::App;
use super::keys::Prefix;
use crate::copy::{Command, Outcome, Shape};
use crate::overlay::Event;
use crate::ui::{Target, rect};

const WHEEL_ROWS: isize = 3;
const DOUBLE_CLICK: Duration = Duration::from_millis(400);

#[derive(Default)]
pub struct Pointer {
    drag: Option<Drag>,
    /// The last press: when, where, and which of a run of clicks it was.
    press: Option<(Instant, Position, usize)>,
}

/// What the held button is doing.
#[derive(Clone, Copy)]
enum Drag {
    Program(BlockId),
    Divider(usize),
    /// It is down here, and a selection starts if it moves.
    Poised(BlockId, Position),
    /// With where the pointer last was.
    Selecting(BlockId, Position),
}

impl App {
    pub(super) fn mouse(&mut self, mouse: Mouse, now: Instant) {
        let at = Position::new(mouse.col, mouse.row);
        let pressed = matches!(mouse.action, MouseAction::Press(_));
        if self.overlay.is_some() {
            let outside = !self.frame.raised.iter().any(|area| area.contains(at));
            match mouse.action {
                MouseAction::Press(Button::Left) if outside => self.in_overlay(Event::Key("Esc")),
                MouseAction::Press(_) => self.in_overlay(Event::Mouse(mouse)),
                _ => {}
            }
            return;
        }
        self.dirty |= pressed && std::mem::replace(&mut self.prefix, Prefix::Up) == Prefix::Down;
        match (mouse.action, self.pointer.drag) {
            (MouseAction::Drag(_), Some(drag)) => self.drag(drag, mouse),
            (MouseAction::Release(_), Some(drag)) => self.release(drag, mouse),
            (MouseAction::Press(Button::WheelUp), _) => self.wheel(mouse, -WHEEL_ROWS),
            (MouseAction::Press(Button::WheelDown), _) => self.wheel(mouse, WHEEL_ROWS),
            (MouseAction::Move | MouseAction::Press(Button::WheelLeft | Button::WheelRight), _) => {
                if let Some(block) = self
                    .block_at(at)
                    .filter(|block| self.offered(*block, mouse).mouse != MouseMode::Off)
                {
                    self.pass(block, mouse);
                }
            }
            (MouseAction::Press(button), _) => self.press(button, mouse, now),
            _ => {}
        }
    }

    fn block_at(&self, at: Position) -> Option<BlockId> {
        let mut panes = self.frame.arrangement.panes.iter();
        let pane =
            panes.find(|pane| rect(pane.body).contains(at) && !self.frame.sidebar.contains(at));
        pane.map(|pane| pane.block)
    }

    /// The modes of a block's program, if it may have this event. Shift keeps the mouse for us.
    fn offered(&self, block: BlockId, mouse: Mouse) -> Modes {
        let open = !self.options.read_only
            && !mouse.mods.contains(Mods::SHIFT)
            && !self.is_frozen(block)
            && self.server.blocks.get(&block).is_some_and(|info| info.status.is_live());
        self.server
            .screens
            .get(&block)
            .filter(|_| open)
            .map(|screen| screen.modes)
            .unwrap_or_default()
    }

    fn pass(&mut self, block: BlockId, mouse: Mouse) {
        let (area, (left, top)) = self.viewport(block);
        let Some(screen) = self.server.screens.get(&block) else { return };
        let inside =
            |at: u16, start, length: u16| at.saturating_sub(start).min(length.saturating_sub(1));
        let col = (inside(mouse.col, area.x, area.width) + left).min(screen.size.cols - 1);
        let row = (inside(mouse.row, area.y, area.height) + top).min(screen.size.rows - 1);
        self.server.link.input(block, Input::Mouse(Mouse { col, row, ..mouse }));
    }

    fn wheel(&mut self, mouse: Mouse, rows: isize) {
        let at = Position::new(mouse.col, mouse.row);
        if self.frame.sidebar.contains(at) {
            (self.sidebar.scroll, self.dirty) =
                (self.sidebar.scroll.saturating_add_signed(rows), true);
        }
        let Some(block) = self.block_at(at) else { return };
        let modes = self.offered(block, mouse);
        if modes.mouse != MouseMode::Off || modes.alt_screen {
            self.pass(block, mouse);
        } else if rows < 0 || self.is_frozen(block) {
            self.visit(block);
            self.copy_mode(block, true, move |copy| copy.run(Command::Scroll(rows)));
        }
    }

    fn press(&mut self, button: Button, mouse: Mouse, now: Instant) {
        let (at, when) = (Position::new(mouse.col, mouse.row), self.host.heard_at);
        let again = self
            .pointer
            .press
            .filter(|(then, place, _)| *place == at && when < *then + DOUBLE_CLICK);
        let clicks = again.map_or(0, |(.., clicks)| (clicks + 1) % 3);
        (self.pointer.press, self.pointer.drag, self.dirty) =
            (Some((when, at, clicks)), None, true);
        let Some(block) = self.block_at(at) else {
            return if button == Button::Left {
                self.click(at)
            };
        };
        self.visit(block);
        self.show(now);
        if self.offered(block, mouse).mouse != MouseMode::Off {
            self.pointer.drag = Some(Drag::Program(block));
            self.pass(block, mouse);
        } else if button == Button::Middle && !self.clipboard.is_empty() {
            self.paste(self.clipboard.clone());
        } else if button == Button::Left && clicks > 0 {
            self.select(block, at, at, if clicks == 1 { Shape::Words } else { Shape::Lines });
        } else if button == Button::Left {
            self.pointer.drag = Some(Drag::Poised(block, at));
            let place = within(self.viewport(block).0, at);
            if let Some(copy) = self.copy.as_mut().filter(|copy| copy.block == block) {
                copy.point(place);
                copy.select(None);
            }
        }
    }

    /// A click on one of Troupe's own parts.
    fn click(&mut self, at: Position) {
        let dividers = &self.frame.arrangement.dividers;
        let divider = dividers.iter().position(|divider| divider.line.contains(at.x, at.y));
        let usable = !self.options.read_only && !self.frame.sidebar.contains(at);
        self.pointer.drag = divider.filter(|_| usable).map(Drag::Divider);
        match self
            .targets
            .iter()
            .rev()
            .find(|(area, _)| area.contains(at))
            .map(|(_, target)| *target)
        {
            Some(Target::Block(block)) => self.visit(block),
            Some(Target::Fold(space)) if !self.sidebar.folded.remove(&space) => {
                self.sidebar.folded.extend([space])
            }
            Some(Target::Elsewhere(order, block)) => self.turn_to(order, block),
            Some(Target::Action(action)) => self.act(action),
            _ => {}
        }
    }

    fn select(&mut self, block: BlockId, from: Position, to: Position, shape: Shape) {
        let area = self.viewport(block).0;
        self.pointer.drag = Some(Drag::Selecting(block, to));
        self.copy_mode(block, true, move |copy| {
            copy.point(within(area, from));
            copy.select(Some(shape));
            copy.point(within(area, to));
            Outcome::Stay
        });
    }

    fn drag(&mut self, drag: Drag, mouse: Mouse) {
        let at = Position::new(mouse.col, mouse.row);
        match drag {
            Drag::Program(block) => self.pass(block, mouse),
            Drag::Poised(block, from) => {
                let shape =
                    if mouse.mods.contains(Mods::ALT) { Shape::Rectangle } else { Shape::Cells };
                self.select(block, from, at, shape);
            }
            Drag::Selecting(block, last) => {
                self.pointer.drag = Some(Drag::Selecting(block, at));
                let (col, row) = within(self.viewport(block).0, at);
                // There is no row above the screen to drag to, so moving along its top edge scrolls.
                let edge = at.y == 0
                    && last.y == 0
                    && self.pointer.press.is_some_and(|(_, from, _)| from.y > 0);
                self.in_copy_mode(|copy| {
                    copy.point((col, row - isize::from(edge)));
                    Outcome::Stay
                });
            }
            Drag::Divider(split) => {
                let Some(divider) = self.frame.arrangement.dividers.get(split) else { return };
                let share =
                    divider.share_at(if divider.axis == Axis::Columns { at.x } else { at.y });
                if let Some((_, tab)) = self.server.here() {
                    self.request(&Divide { tab: tab.id.to_string(), split, share }, |_, ()| {});
                }
            }
        }
    }

    fn release(&mut self, drag: Drag, mouse: Mouse) {
        self.pointer.drag = None;
        match drag {
            Drag::Program(block) => self.pass(block, mouse),
            Drag::Selecting(..) => {
                let Some(copy) = &mut self.copy else { return };
                let text = copy.selected().unwrap_or_default();
                copy.select(None);
                // A reader who has scrolled back keeps their place.
                if copy.is_spent() {
                    self.leave_copy_mode();
                }
                self.copied(text);
            }
            Drag::Divider(_) | Drag::Poised(..) => {}
        }
    }
}

/// A column of `area`, and a row that may be above or below it.
fn within(area: Rect, at: Position) -> (u16, isize) {
    (at.x.saturating_sub(area.x).min(area.width.saturating_sub(1)), at.y as isize - area.y as isize)
}
