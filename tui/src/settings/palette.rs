//! The colours, by what they are for.

use std::collections::HashMap;

use serde::Deserialize;

/// `0xRRGGBB`, written `#rrggbb`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Colour(pub u32);

macro_rules! inks {
    ($($ink:ident $name:literal $dark:literal $light:literal,)*) => {
        /// What a colour is for.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Deserialize)]
        #[serde(try_from = "String")]
        pub(crate) enum Ink { $($ink,)* }

        pub(super) const INKS: &[(Ink, &str, u32, u32)] = &[$((Ink::$ink, $name, $dark, $light),)*];
    };
}

// The background is never painted. It is what tints are mixed with, unless the terminal tells its own.
inks! {
    Background "background" 0x1e1e2e 0xffffff,
    Muted "muted" 0x9399b2 0x656b7d,
    Faint "faint" 0x6c7086 0x9196a6,
    Border "border" 0x45475a 0xc4c8d4,
    Accent "accent" 0x89b4fa 0x1e66f5,
    Added "added" 0xa6e3a1 0x1a7f37,
    Removed "removed" 0xf38ba8 0xcf222e,
    Warning "warning" 0xf9e2af 0x9a6700,
    Keyword "keyword" 0xcba6f7 0x8839ef,
    String "string" 0xa6e3a1 0x2b7a1f,
    Comment "comment" 0x7f849c 0x7c7f93,
    Function "function" 0x89b4fa 0x1e5ad8,
    Type "type" 0xf9e2af 0x9a6700,
    Constant "constant" 0xfab387 0xc2480a,
    Operator "operator" 0x89dceb 0x0b7a8f,
}

/// A colour for each [`Ink`].
#[derive(Debug, Clone)]
pub(crate) struct Palette(Vec<Colour>);

impl Palette {
    pub(crate) fn new(is_light: bool, overrides: &HashMap<Ink, Colour>) -> Self {
        let colours = INKS.iter().map(|&(ink, _, dark, light)| {
            overrides.get(&ink).copied().unwrap_or(Colour(if is_light { light } else { dark }))
        });
        Self(colours.collect())
    }

    pub(crate) fn get(&self, ink: Ink) -> Colour {
        self.0[ink as usize]
    }
}

impl Colour {
    pub(crate) fn from_channels([red, green, blue]: [u8; 3]) -> Self {
        Self(u32::from_be_bytes([0, red, green, blue]))
    }

    pub(crate) fn channels(self) -> [u8; 3] {
        let [_, red, green, blue] = self.0.to_be_bytes();
        [red, green, blue]
    }

    pub(crate) fn is_light(self) -> bool {
        let [red, green, blue] = self.channels().map(f32::from);
        0.299 * red + 0.587 * green + 0.114 * blue > 140.0
    }

    /// This colour, moved `share` of the way to `other`.
    pub(crate) fn mixed(self, other: Self, share: f32) -> Self {
        let (from, to) = (self.channels().map(f32::from), other.channels().map(f32::from));
        Self::from_channels([0, 1, 2].map(|index| (from[index] + (to[index] - from[index]) * share) as u8))
    }

    /// The same hue, deep enough to read on a light background.
    pub(crate) fn deepened(self) -> Self {
        let channels = self.channels().map(f32::from);
        let least = channels.into_iter().fold(255.0, f32::min);
        let span = (channels.into_iter().fold(0.0, f32::max) - least).max(1.0);
        let pure = channels.map(|channel| (channel - least) / span);
        // Greens and yellows look lighter than blues of the same strength.
        let strength = 190.0 - 85.0 * pure[1];
        Self::from_channels(pure.map(|channel| (25.0 + channel * strength) as u8))
    }
}

impl TryFrom<String> for Colour {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let digits = text.strip_prefix('#').filter(|digits| digits.len() == 6 && !digits.starts_with('+'));
        let value = digits.and_then(|digits| u32::from_str_radix(digits, 16).ok());
        value.map(Self).ok_or_else(|| format!("`{text}` is not a colour; write one like \"#89b4fa\""))
    }
}

impl TryFrom<String> for Ink {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        super::named("colour", &name, INKS.iter().map(|&(ink, name, ..)| (name, ink)))
    }
}
