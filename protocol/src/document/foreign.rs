//! Content that is not plain text: formatting, embeds, and the values of maps and arrays.
//!
//! Refusing it would leave a gap in its sender's clocks, and all their later typing would wait for
//! ever. So it is skipped, and a stand-in of the same length takes its ids. Stand-ins are never
//! announced as deleted, so the peers that hold the real content keep it.

use super::{
    UpdateError::{self, Malformed},
    decode::Parser,
    update::Content,
};

const MAX_NESTING: u32 = 256;

/// Skips content of `kind`, and answers with its stand-in and its length in clocks. What can sit
/// in a text keeps its place, because its neighbours may name it as their origin.
pub(super) fn stand_in(parser: &mut Parser, kind: u8) -> Result<(Content, u32), UpdateError> {
    const JSON: u8 = 2;
    const BINARY: u8 = 3;
    const EMBED: u8 = 5;
    const FORMAT: u8 = 6;
    const TYPE: u8 = 7;
    const VALUES: u8 = 8;
    const SUBDOCUMENT: u8 = 9;

    let mut len = 1;
    match kind {
        JSON => {
            len = parser.count()?;
            (0..len).try_for_each(|_| parser.string().map(drop))?;
        }
        BINARY | EMBED => drop(parser.bytes()?),
        FORMAT => {
            parser.string()?;
            parser.string()?;
        }
        TYPE => match parser.uint()? {
            // An XML element and an XML hook have a name.
            3 | 5 => drop(parser.string()?),
            0..=6 => {}
            _ => return Err(Malformed("a nested type is unknown")),
        },
        VALUES => {
            len = parser.count()?;
            (0..len).try_for_each(|_| skip_value(parser, 0))?;
        }
        SUBDOCUMENT => {
            parser.string()?;
            skip_value(parser, 0)?;
        }
        _ => return Err(Malformed("a kind of content is unknown")),
    }
    match kind {
        EMBED | FORMAT | TYPE => Ok((Content::Hidden, len)),
        _ => Ok((Content::Void, len)),
    }
}

/// Skips one value in lib0's `any` encoding.
fn skip_value(parser: &mut Parser, depth: u32) -> Result<(), UpdateError> {
    if depth > MAX_NESTING {
        return Err(Malformed("a value is nested too deeply"));
    }
    match parser.take()? {
        // Undefined, null and the booleans.
        [127 | 126 | 121 | 120] => {}
        // A signed integer.
        [125] => while parser.take()? >= [0x80] {},
        // Floats and big integers.
        [124] => drop(parser.take::<4>()?),
        [123 | 122] => drop(parser.take::<8>()?),
        // A string, or bytes.
        [119 | 116] => drop(parser.bytes()?),
        // An object, or an array.
        [tag @ (118 | 117)] => {
            for _ in 0..parser.count()? {
                if tag == 118 {
                    parser.string()?;
                }
                skip_value(parser, depth + 1)?;
            }
        }
        _ => return Err(Malformed("a kind of value is unknown")),
    }
    Ok(())
}
