//! A choice among rows, and the scrolling that keeps it in sight.

use std::ops::Range;

use ratatui::layout::{Position, Rect};

use crate::settings::Action;

#[derive(Debug, Default)]
pub(crate) struct List {
    pub chosen: usize,
    pub top: usize,
    /// Where it was last drawn.
    area: Rect,
}

impl List {
    /// How many rows an action moves down in a pane of this height, if it is such a move.
    pub(crate) fn steps(action: Action, height: u16) -> Option<isize> {
        let page = (height as isize - 1).max(1);
        Some(match action {
            Action::Up => -1,
            Action::Down => 1,
            Action::PageUp => -page,
            Action::PageDown => page,
            Action::HalfUp => -(page + 1) / 2,
            Action::HalfDown => (page + 1) / 2,
            Action::Top => isize::MIN,
            Action::Bottom => isize::MAX,
            _ => return None,
        })
    }

    /// Moves the choice, and answers whether the action was a move.
    pub(crate) fn navigate(&mut self, action: Action, length: usize) -> bool {
        let Some(steps) = Self::steps(action, self.area.height) else { return false };
        if steps.unsigned_abs() > 1 {
            self.top = self.top.saturating_add_signed(steps).min(length);
        }
        self.chosen = self.chosen.saturating_add_signed(steps).min(length.saturating_sub(1));
        true
    }

    /// Scrolls as the wheel does, taking the choice along only when it would leave the screen.
    pub(crate) fn scroll(&mut self, steps: isize, length: usize) {
        let height = usize::from(self.area.height).max(1);
        self.top = self.top.saturating_add_signed(steps).min(length.saturating_sub(height));
        self.chosen = self.chosen.clamp(self.top, self.top + height - 1);
    }

    /// Chooses the row under the mouse, and answers whether there is one.
    pub(crate) fn click(&mut self, at: Position, length: usize) -> bool {
        let index = self.top + usize::from(at.y.saturating_sub(self.area.y));
        let is_hit = self.area.contains(at) && index < length;
        if is_hit {
            self.chosen = index;
        }
        is_hit
    }

    /// The rows to draw in `area`.
    pub(crate) fn window(&mut self, area: Rect, length: usize) -> Range<usize> {
        let height = usize::from(area.height);
        self.area = area;
        self.chosen = self.chosen.min(length.saturating_sub(1));
        self.top = self.top.min(length.saturating_sub(height)).min(self.chosen);
        self.top = self.top.max((self.chosen + 1).saturating_sub(height)).min(length);
        self.top..length.min(self.top + height)
    }
}
