//! The relay's counts in Prometheus's text format.

use crate::logic::Statistics;

pub(super) fn render(connections: usize, statistics: &Statistics) -> String {
    let series = [
        ("connections", "Open WebSocket connections.", connections as u64),
        ("rooms", "Rooms, including empty ones within their grace.", statistics.rooms as u64),
        ("seats", "Connections that are seated in a room.", statistics.seats as u64),
        ("received_frames_total", "Binary frames taken from seats.", statistics.frames_received),
        ("received_bytes_total", "Bytes in the frames taken from seats.", statistics.bytes_received),
        ("relayed_frames_total", "Binary frames queued for other seats.", statistics.frames_relayed),
        ("relayed_bytes_total", "Bytes in the frames queued for other seats.", statistics.bytes_relayed),
    ];
    let mut text = String::new();
    for (name, help, value) in series {
        text += &heading(name, help);
        text += &format!("selvage_{name} {value}\n");
    }
    text += &heading("turned_away_total", "Connections that the relay refused or ended.");
    for (reason, count) in &statistics.turned_away {
        text += &format!("selvage_turned_away_total{{reason=\"{reason}\"}} {count}\n");
    }
    text
}

fn heading(name: &str, help: &str) -> String {
    let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
    format!("# HELP selvage_{name} {help}\n# TYPE selvage_{name} {kind}\n")
}
