//! Reading a time from the command line.

use jiff::{Span, Timestamp, ZonedDateTime, civil};

/// Reads a time ago (`10m`), the last time the clock showed (`14:30`), a local date, or RFC 3339.
pub(crate) fn parse(text: &str) -> Result<Timestamp, String> {
    parse_at(text.trim(), &ZonedDateTime::now()).ok_or_else(|| {
        "expected a time such as 10m, 2h, 3d, 14:30, 2026-01-31 or 2026-01-31T14:30:00Z".into()
    })
}

fn parse_at(text: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    let local =
        |time: civil::DateTime| Some(time.to_zoned_datetime(now.time_zone().clone()).ok()?.timestamp());
    if let Ok(time) = text.parse() {
        return Some(time);
    }
    if let Ok(time) = text.parse() {
        return local(time);
    }
    if text.contains(':') {
        let padded = if text.find(':') == Some(1) { format!("0{text}") } else { text.to_owned() };
        let today = now.date().to_datetime(padded.parse().ok()?);
        return local(if today > now.datetime() { today.yesterday().ok()? } else { today });
    }
    Some(now.checked_sub(text.parse::<Span>().ok()?.abs()).ok()?.timestamp())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_every_form() {
        let now: ZonedDateTime = "2026-03-10T12:00:00+02:00[+02:00]".parse().unwrap();
        for (text, expected) in [
            ("10m", Some("2026-03-10T09:50:00Z")),
            ("1h30m", Some("2026-03-10T08:30:00Z")),
            ("3 days ago", Some("2026-03-07T10:00:00Z")),
            ("9:15", Some("2026-03-10T07:15:00Z")),
            ("14:30", Some("2026-03-09T12:30:00Z")),
            ("2026-01-31", Some("2026-01-30T22:00:00Z")),
            ("2026-01-31 14:30", Some("2026-01-31T12:30:00Z")),
            ("2026-01-31T14:30:00-05:00", Some("2026-01-31T19:30:00Z")),
            ("10", None),
            ("25:00", None),
            ("19000y", None),
            ("", None),
        ] {
            assert_eq!(parse_at(text, &now).map(|time| time.to_string()).as_deref(), expected, "{text}");
        }
    }
}
