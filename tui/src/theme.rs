//! Turning the palette into styles that this terminal can show.

use ratatui::{
    buffer::Buffer,
    style::{Color, Modifier, Style},
};

use crate::settings::{Colour, Ink, Palette, Settings, Shade};

/// How many colours the terminal has.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Depth {
    /// `NO_COLOR`: weight, underlining and shapes carry the meaning.
    None,
    Indexed,
    Full,
}

#[derive(Debug, Clone)]
pub(crate) struct Theme {
    palette: Palette,
    background: Colour,
    depth: Depth,
}

impl Theme {
    /// `background` is the terminal's own, if it told.
    pub(crate) fn new(settings: &Settings, depth: Depth, background: Option<Colour>) -> Self {
        let chosen = settings.colours.get(&Ink::Background).copied();
        let is_light = match settings.theme {
            Shade::Auto => chosen.or(background).is_some_and(Colour::is_light),
            shade => shade == Shade::Light,
        };
        let palette = Palette::new(is_light, &settings.colours);
        let background = chosen.or(background.filter(|colour| colour.is_light() == is_light));
        Self { background: background.unwrap_or(palette.get(Ink::Background)), palette, depth }
    }

    pub(crate) fn has_colour(&self) -> bool {
        self.depth != Depth::None
    }

    pub(crate) fn colour(&self, ink: Ink) -> Colour {
        self.palette.get(ink)
    }

    pub(crate) fn ink(&self, ink: Ink) -> Style {
        let plain = match ink {
            Ink::Faint | Ink::Border | Ink::Comment => Modifier::DIM,
            Ink::Accent | Ink::Warning => Modifier::BOLD,
            _ => Modifier::empty(),
        };
        self.either(Style::new().fg(self.colour(ink).into()), plain)
    }

    /// A seat's colour, made readable on this background.
    pub(crate) fn seat_colour(&self, colour: u32) -> Colour {
        if self.background.is_light() { Colour(colour).deepened() } else { Colour(colour) }
    }

    /// Solid colour behind contrasting text: carets, labels and badges.
    pub(crate) fn pill(&self, colour: Colour) -> Style {
        let text = Colour(if colour.is_light() { 0x11111b } else { 0xffffff });
        self.either(Style::new().bg(colour.into()).fg(text.into()), Modifier::REVERSED)
    }

    /// A wash of colour behind text, or `plain` where there is no colour.
    pub(crate) fn tint(&self, colour: Colour, strength: f32, plain: Modifier) -> Style {
        let strength = if self.background.is_light() { strength * 0.8 } else { strength };
        self.either(Style::new().bg(self.background.mixed(colour, strength).into()), plain)
    }

    /// The chosen row of a list.
    pub(crate) fn chosen(&self) -> Style {
        self.tint(self.colour(Ink::Accent), 0.2, Modifier::REVERSED)
    }

    /// A band that is only just visible.
    pub(crate) fn band(&self) -> Style {
        self.tint(self.colour(Ink::Muted), 0.12, Modifier::empty())
    }

    /// Behind an added or removed line, or more strongly behind a changed word in it.
    pub(crate) fn change(&self, ink: Ink, is_word: bool) -> Style {
        if self.depth == Depth::Indexed {
            // The nearest of 256 colours to so faint a wash would be a grey.
            let [line, word] = match (self.background.is_light(), ink == Ink::Added) {
                (false, true) => [22, 28],
                (false, false) => [52, 88],
                (true, true) => [194, 157],
                (true, false) => [224, 217],
            };
            return Style::new().bg(Color::Indexed(if is_word { word } else { line }));
        }
        match is_word {
            true => self.tint(self.colour(ink), 0.32, Modifier::REVERSED),
            false => self.tint(self.colour(ink), 0.12, Modifier::empty()),
        }
    }

    /// Fits a finished frame to the terminal's colours.
    pub(crate) fn fit(&self, buffer: &mut Buffer) {
        let fitted = |colour| match (self.depth, colour) {
            (Depth::None, _) => Color::Reset,
            (Depth::Indexed, Color::Rgb(red, green, blue)) => {
                Color::Indexed(nearest_of_256([red, green, blue]))
            }
            _ => colour,
        };
        if self.depth != Depth::Full {
            for cell in &mut buffer.content {
                (cell.fg, cell.bg) = (fitted(cell.fg), fitted(cell.bg));
            }
        }
    }

    fn either(&self, coloured: Style, plain: Modifier) -> Style {
        if self.has_colour() { coloured } else { Style::new().add_modifier(plain) }
    }
}

impl From<Colour> for Color {
    fn from(colour: Colour) -> Self {
        Self::from_u32(colour.0)
    }
}

/// The nearer of the colour cube's best entry and the grey ramp's.
fn nearest_of_256(channels: [u8; 3]) -> u8 {
    let steps = channels.map(|channel| match channel {
        0..48 => 0,
        48..115 => 1,
        _ => (channel - 35) / 40,
    });
    let cube = steps.map(|step| if step == 0 { 0 } else { 55 + 40 * step });
    let grey_step = (channels.iter().map(|channel| channel / 3).sum::<u8>().saturating_sub(3) / 10).min(23);
    let distance = |other: [u8; 3]| -> u32 {
        channels.iter().zip(other).map(|(one, other)| u32::from(one.abs_diff(other)).pow(2)).sum()
    };
    match distance([8 + 10 * grey_step; 3]) < distance(cube) {
        true => 232 + grey_step,
        false => 16 + 36 * steps[0] + 6 * steps[1] + steps[2],
    }
}
