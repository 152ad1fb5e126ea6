//! Tools' edits that cross on the wire.

use std::time::Duration;

use super::*;
use crate::{
    Event, Input, Status,
    team::network::{HOST, Net, path},
};

const SECOND: Duration = Duration::from_secs(1);

/// A host, and editors in the seats after it.
struct Editors {
    net: Net,
    edits: Vec<ToolEdits>,
}

impl Editors {
    fn new(text: &str, count: usize) -> Self {
        let mut net = Net::hosting(text);
        (0..count).for_each(|number| _ = net.join(&format!("editor {number}")));
        let mut editors = Self { net, edits: (0..=count).map(|_| ToolEdits::default()).collect() };
        editors.settle();
        editors
    }

    fn tool(&mut self, index: usize, is_certain: bool, change: impl Fn(&str) -> String) {
        let old = self.net[index].text("a").unwrap().text.to_string();
        let delta = Delta::typed_between(&old, &change(&old));
        self.edits[index].publish(&mut self.net[index], &path("a"), &delta, is_certain).unwrap();
    }

    fn settle(&mut self) -> String {
        for _ in 0..6 {
            self.net.run(SECOND);
            for (client, edits) in self.net.clients.iter_mut().zip(&self.edits) {
                for event in std::mem::take(&mut client.events) {
                    match event {
                        Event::Status(Status::Live) => edits.repeat(&mut client.seat),
                        Event::Heard(heard) => {
                            let theirs = heard.read().unwrap();
                            while let Some(duplicate) = edits.heard(&mut client.seat, &theirs) {
                                client.seat.edit(&path("a"), duplicate.removal).unwrap();
                            }
                        }
                        _ => {}
                    }
                }
            }
        }
        let text = self.net[HOST].text("a").unwrap().text;
        let present = self.net.clients.iter().filter(|client| !client.is_cut_off);
        assert!(present.into_iter().all(|client| client.seat.text("a").unwrap().text == text));
        text.to_string()
    }
}

const CODE: &str = "total=max(1,2)\ndef f():\n  print(total,'é')\n";

fn format(text: &str) -> String {
    text.replace(',', ", ")
        .replace('=', " = ")
        .replace("def", "\n\ndef")
        .replace("  p", "    p")
        .replace('\'', "\"")
}

fn rename(text: &str) -> String {
    text.replace("total", "best")
}

#[test]
fn the_same_change_by_any_number_of_tools_counts_once() {
    for (count, is_certain) in [(2, true), (2, false), (3, true), (4, false)] {
        for change in [format, rename] {
            let mut editors = Editors::new(CODE, count);
            (1..=count).for_each(|index| editors.tool(index, is_certain, change));
            assert_eq!(editors.settle(), change(CODE));
        }
    }
}

#[test]
fn what_only_one_of_them_did_stays() {
    for is_first_certain in [true, false] {
        let mut editors = Editors::new(CODE, 2);
        editors.net[1].edit(&path("a"), insert(CODE.chars().count(), "g(5,6)\n")).unwrap();
        editors.tool(1, is_first_certain, format);
        editors.tool(2, !is_first_certain, format);
        editors.tool(2, true, rename);
        assert_eq!(editors.settle(), rename(&format(&format!("{CODE}g(5,6)\n"))));
    }
}

#[test]
fn a_change_that_is_made_again_on_purpose_counts_again() {
    let indent = |text: &str| text.lines().map(|line| format!("  {line}\n")).collect();
    for (first, second) in [(1, 2), (2, 1)] {
        let mut editors = Editors::new("a\nb\n", 2);
        editors.tool(first, true, indent);
        editors.settle();
        editors.tool(second, false, indent);
        assert_eq!(editors.settle(), "    a\n    b\n");
    }
}

#[test]
fn what_may_be_one_keystroke_gives_way_only_if_a_tool_made_it() {
    for (is_certain, expected) in [(false, "f(1,  2)"), (true, "f(1, 2)")] {
        let mut editors = Editors::new("f(1,2)", 2);
        editors.tool(1, false, format);
        editors.tool(2, is_certain, format);
        assert_eq!(editors.settle(), expected);
    }
}

#[test]
fn a_change_made_offline_counts_once_too() {
    for is_offline_certain in [true, false] {
        let mut editors = Editors::new(CODE, 2);
        editors.net.unseat(1);
        editors.net.clients[1].is_cut_off = true;
        editors.net.clients[1].inbox = [Input::Lost { code: None, cause: "cut".into() }].into();
        editors.settle();
        editors.tool(1, is_offline_certain, format);
        editors.tool(2, !is_offline_certain, format);
        editors.settle();
        editors.net.clients[1].is_cut_off = false;
        editors.net.run(SECOND * 30);
        assert_eq!(editors.settle(), format(CODE));
    }
}
