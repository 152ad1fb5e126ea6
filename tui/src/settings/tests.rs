use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::{Action, Colour, Ink, Settings};

fn parse(text: &str) -> Result<Settings, String> {
    toml_edit::de::from_str(text).map_err(|error| error.to_string())
}

#[test]
fn chosen_keys_and_colours_replace_the_defaults() {
    let settings =
        parse("[colours]\nkeyword = \"#010203\"\n[keys]\nfind_file = [\"ctrl-t\", \"w\"]").unwrap();
    let action = |character, held| settings.keys.action(KeyEvent::new(KeyCode::Char(character), held));
    assert_eq!(action('t', KeyModifiers::CONTROL), Some(Action::FindFile));
    assert_eq!(action('w', KeyModifiers::NONE), Some(Action::FindFile));
    assert_eq!(action('p', KeyModifiers::NONE), None);
    assert_eq!(action('G', KeyModifiers::SHIFT), Some(Action::Bottom));
    assert_eq!(settings.colours[&Ink::Keyword], Colour(0x010203));
}

#[test]
fn a_mistake_is_named_with_its_line() {
    let cases = [
        ("wrap = true\nthem = \"dark\"", "unknown field `them`", "line 2"),
        ("theme = \"drak\"", "unknown variant `drak`", "line 1"),
        ("[keys]\n\nfnid_file = [\"o\"]", "no action `fnid_file`; the nearest is `find_file`", "line 3"),
        ("[keys]\nopen = [\"entr\"]", "no key `entr`; the nearest is `enter`", "line 2"),
        ("[keys]\nopen = [\"o\"]\nzoom = [\"o\"]", "`o` is given to both `open` and `zoom`", "line 1"),
        ("[keys]\nquit = []", "`quit` is left with no key", "line 1"),
        ("[colours]\nkeywrod = \"#000000\"", "no colour `keywrod`; the nearest is `keyword`", "line 2"),
        ("[colours]\nkeyword = \"red\"", "`red` is not a colour", "line 2"),
    ];
    for (text, cause, line) in cases {
        let error = parse(text).unwrap_err();
        assert!(error.contains(cause) && error.contains(line), "{error}");
    }
}

#[test]
fn every_action_has_a_key_of_its_own() {
    let keymap = Settings::default().keys;
    let mut seen = Vec::new();
    for definition in Action::definitions() {
        assert!(keymap.keys(definition.action).next().is_some(), "{}", definition.name);
        for key in keymap.keys(definition.action) {
            assert!(!seen.contains(&key), "{key} is bound twice");
            seen.push(key);
        }
    }
}
