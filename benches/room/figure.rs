//! One row of the table.

use std::time::Duration;

pub(super) const HEADING: &str = "| Work | Measured | Beside | Target |\n|---|--:|---|---|";

#[must_use]
pub(super) struct Figure {
    work: String,
    value: f64,
    unit: &'static str,
    baseline: Option<(String, f64)>,
}

pub(super) enum Target {
    None,
    /// In the figure's own unit.
    AtMost(f64),
    /// As a multiple of the baseline.
    TimesAtMost(f64),
    TimesAtLeast(f64),
}

pub(super) fn figure(work: impl Into<String>, value: f64, unit: &'static str) -> Figure {
    Figure { work: work.into(), value, unit, baseline: None }
}

impl Figure {
    /// Adds a baseline in the same unit.
    pub(super) fn beside(self, name: impl Into<String>, baseline: f64) -> Self {
        Self { baseline: Some((name.into(), baseline)), ..self }
    }

    pub(super) fn print(self, target: Target) {
        let Self { work, value, unit, baseline } = self;
        let ratio = baseline.as_ref().map_or(f64::NAN, |(_, baseline)| value / baseline);
        let beside =
            baseline.map(|(name, baseline)| format!("{}× {name} ({})", rounded(ratio), rounded(baseline)));
        let verdict = |is_met| if is_met { "met" } else { "**missed**" };
        let target = match target {
            Target::None => String::new(),
            Target::AtMost(most) => format!("≤ {most} {unit}: {}", verdict(value <= most)),
            Target::TimesAtMost(most) => format!("≤ {most}×: {}", verdict(ratio <= most)),
            Target::TimesAtLeast(least) => format!("≥ {least}×: {}", verdict(ratio >= least)),
        };
        println!("| {work} | {} {unit} | {} | {target} |", rounded(value), beside.unwrap_or_default());
    }
}

fn rounded(value: f64) -> String {
    match value.abs() {
        size if size >= 100.0 => grouped(value.round() as i64),
        size if size >= 10.0 && value.fract() != 0.0 => format!("{value:.1}"),
        size if size >= 0.1 && value.fract() != 0.0 => format!("{value:.2}"),
        _ if value.fract() != 0.0 => format!("{value:.3}"),
        _ => value.to_string(),
    }
}

/// Such as `10,000`.
pub(super) fn grouped(number: impl ToString) -> String {
    let mut text = number.to_string();
    let digits = text.trim_start_matches('-').len();
    let places: Vec<usize> = (3..digits).step_by(3).map(|from_end| text.len() - from_end).collect();
    places.into_iter().for_each(|place| text.insert(place, ','));
    text
}

/// In milliseconds.
pub(super) fn percentile(times: &[Duration], percent: usize) -> f64 {
    let mut sorted = times.to_vec();
    sorted.sort();
    milliseconds(sorted[(sorted.len() - 1) * percent / 100])
}

pub(super) fn milliseconds(time: Duration) -> f64 {
    time.as_secs_f64() * 1000.0
}
