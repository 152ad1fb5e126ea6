use selvage_protocol::text::Rope;

use super::replace;

const CODE: &str = "fn first() {\n    let store = open();\n    let user = store.user();\n    check(user);\n}\n\n\
                    fn second() {\n    if ready() {\n        launch();\n    }\n}\n\n\
                    fn third() {\n    tidy_up();\n    report();\n}\n";

/// The edited text, or the refusal.
fn edit(text: &str, old: &str, new: &str, all: bool) -> String {
    match replace(text, old, new, all) {
        Ok((delta, _)) => {
            let mut text = Rope::from(text);
            delta.apply(&mut text).unwrap();
            text.to_string()
        }
        Err(failure) => failure.to_string(),
    }
}

#[test]
fn replaces_in_any_script_and_either_line_ending() {
    for (text, old, new, all, expected) in [
        ("a 😀 b 😀", "😀", "😎", true, "a 😎 b 😎"),
        ("привет мир", "мир", "", false, "привет "),
        ("aaaa", "aa", "b", true, "bb"),
        ("one\ntwo\n", "one\r\ntwo", "1\r\n2", false, "1\n2\n"),
        ("one\r\ntwo\r\n", "one\ntwo", "1\n2", false, "1\r\n2\r\n"),
        ("one\r\ntwo\r\n", "one", "1\n1.5", false, "1\r\n1.5\r\ntwo\r\n"),
    ] {
        assert_eq!(edit(text, old, new, all), expected);
    }
}

#[test]
fn touches_only_what_differs() {
    let (delta, _) =
        replace("let total = price * count;", "total = price * count", "sum = price * n", false).unwrap();
    assert_eq!(delta.hunks().len(), 2);
}

#[test]
fn says_why_a_match_will_not_do() {
    for (text, old, expected) in [
        ("abc", "", "old_string is empty"),
        ("x\ny\nx\n", "x", "matches 2 times (at line 1, 3)"),
        ("aaa", "aa", "matches 2 times (at line 1)"),
        (CODE, "zzzz", "Nothing in it is close"),
        (
            CODE,
            "if ready() {\nlaunch();",
            "lines 8-9, which differs only in white space:\n   8\t    if ready() {",
        ),
        (CODE, "let user = store.users();", "line 3:\n   3\t    let user = store.user();"),
        (CODE, "fn third() {\n    tidy();\n    report();", "lines 13-15:"),
    ] {
        let refusal = edit(text, old, "-", false);
        assert!(refusal.starts_with("bad change: ") && refusal.contains(expected), "{refusal}");
    }
}

#[test]
fn refuses_the_document_pasted_back() {
    let long: String = (0..60).map(|number| format!("statement number {number}\n")).collect();
    let stretch: String = long.split_inclusive('\n').skip(30).take(12).collect();
    for (text, old, new) in [
        (CODE, "launch();", CODE.replace("launch", "land")),
        (CODE, "launch();", CODE.replace("report", "earlier")),
        (
            CODE,
            "    check(user);",
            "fn first() {\n    let store = open();\n    let user = store.user();\n    x();".into(),
        ),
        ("alpha\nbeta\ngamma\n", "beta", "alpha\nbeta\ngamma\ndelta\n".into()),
        (&long, "statement number 3\n", format!("statement number 3\n{stretch}fresh\n")),
    ] {
        let refusal = edit(text, old, &new, false);
        assert!(
            refusal.starts_with("bad change: new_string repeats") && refusal.contains("write_file"),
            "{refusal}"
        );
    }
}

#[test]
fn lets_ordinary_repetition_through() {
    let braces = format!("fn deep() {{\n{}", "    }\n".repeat(30));
    let rows = format!("header\n{}", "total += step;\n".repeat(30));
    for (text, old, new) in [
        (CODE, "launch();", "launch();\n        if more() {\n            launch();\n        }".to_owned()),
        (CODE, "fn third() {", "fn other() {\n    let store = open();\n    let user = store.user();\n    check(user);\n}\n\nfn third() {".into()),
        (CODE, CODE, format!("{CODE}fn fourth() {{}}\n")),
        (&braces, "fn deep() {", format!("fn deeper() {{\n{}", "    }\n".repeat(30))),
        (&rows, "header\n", rows.replace("header", "title")),
        ("hello world", "world", "hello world again".into()),
    ] {
        assert_eq!(edit(text, old, &new, false), text.replace(old, &new));
    }
}
