//! Merges as tables of inputs and results.

use crate::text::tests::applied;
use crate::text::{Merged, Overlap, Syntax, advance_base, merge, merge_with_markers};

const DOUBLE: &str = "def double(x):\n    if x is None:\n        return None\n    return x * 2\n";
const HALVE: &str = "def halve(x):\n    if x is None:\n        return None\n    return x / 2\n";

fn merged(base: &str, ours: &str, theirs: &str, syntax: Syntax) -> Merged {
    let merged = merge(base, ours, theirs, syntax);
    assert_eq!(applied(ours, &merged.delta), merged.text);
    assert_eq!(merged.other.is_some(), !merged.overlaps.is_empty());
    merged
}

/// Each row is the base, the two sides, and the result whichever side is ours.
fn assert_clean(syntax: Syntax, rows: &[[&str; 4]]) {
    for &[base, ours, theirs, expected] in rows {
        for (ours, theirs) in [(ours, theirs), (theirs, ours)] {
            let it = merged(base, ours, theirs, syntax);
            let outcome = (it.text.as_str(), it.overlaps.len(), it.both_kept.len());
            assert_eq!(outcome, (expected, 0, 0), "{:?}", (base, ours, theirs));
        }
    }
}

/// Each row is the base, ours, theirs and the result.
fn assert_both_kept(syntax: Syntax, rows: &[[&str; 4]]) {
    for &[base, ours, theirs, expected] in rows {
        let it = merged(base, ours, theirs, syntax);
        let outcome = (it.text.as_str(), it.overlaps.len(), it.both_kept.len());
        assert_eq!(outcome, (expected, 0, 1), "{:?}", (base, ours, theirs));
    }
}

/// Each row is the base, ours, theirs, and the result with our side and with theirs. An empty
/// result stands for that side as it is.
fn assert_conflict(syntax: Syntax, rows: &[[&str; 5]]) {
    for &[base, ours, theirs, text, other] in rows {
        let [text, other] =
            [(text, ours), (other, theirs)].map(|it| if it.0.is_empty() { it.1 } else { it.0 });
        for (ours, theirs, text, other) in [(ours, theirs, text, other), (theirs, ours, other, text)] {
            let it = merged(base, ours, theirs, syntax);
            assert_eq!((it.text.as_str(), it.other.as_deref()), (text, Some(other)), "{base:?}");
        }
    }
}

#[test]
fn changes_to_neighbouring_lines_merge() {
    assert_clean(
        Syntax::Plain,
        &[
            ["one\ntwo\n", "uno\ntwo\n", "one\ndos\n", "uno\ndos\n"],
            ["a\nb\n", "a\nnew\nb\n", "a\n", "a\nnew\n"],
            ["a\nb c\n", "a\nx\nb c\n", "a\nB c\n", "a\nx\nB c\n"],
            ["a\n", "a\nnew\n", "a foo\n", "a foo\nnew\n"],
            ["a", "a\nnew", "b", "b\nnew"],
            ["a\nb", "a\nb\n", "a\nc", "a\nc\n"],
            ["a\nb\nc\n", "a\nc\n", "a\nb\nC\n", "a\nC\n"],
            ["a\nb\nc\nd\ne\n", "a\nd\ne\n", "a\nb\ne\n", "a\ne\n"],
            ["old\n", "fresh\nadded\n", "old\nadded\n", "fresh\nadded\n"],
            ["old\n", "fresh\nadded\n", "fresh\n", "fresh\nadded\n"],
            ["one\ntwo\nsix\n", "uno\ndos\nsix\n", "one\ndos\nseis\n", "uno\ndos\nseis\n"],
            [
                "@cached\ndef a():\n    pass\n",
                "@cached\ndef b():\n    pass\n\n@cached\ndef a():\n    pass\n",
                "@traced\ndef a():\n    pass\n",
                "@cached\ndef b():\n    pass\n\n@traced\ndef a():\n    pass\n",
            ],
        ],
    );
}

#[test]
fn changes_to_different_words_and_to_white_space_merge() {
    assert_clean(
        Syntax::Plain,
        &[
            ["a b c", "A b c", "a b C", "A b C"],
            ["a b", "A b", "a B", "A B"],
            ["a b c\n", "b c\n", "a c\n", "c\n"],
            ["a b c\n", "a c\n", "a b\n", "a\n"],
            ["a b c\n", "a B c\n", "a b x c\n", "a B x c\n"],
            ["a b c\n", "A B c\n", "A b C\n", "A B C\n"],
            ["😀 😀", "😁 😀", "😀 😂", "😁 😂"],
            ["x = 1\r\ny\r\n", "z = 1\r\ny\r\n", "x = 2\r\ny\r\n", "z = 2\r\ny\r\n"],
            ["if a {\nb\n}\n", "if a {\nb c\n}\n", "if a {\n  b\n}\n", "if a {\n  b c\n}\n"],
            ["  old()\n", "  new()\n", "\told()\n", "\tnew()\n"],
            ["a\n  b\nc\n", "a\nc\n", "a\n    b\nc\n", "a\nc\n"],
            [
                "the quick brown fox jumps\nover the lazy dog\n",
                "the quick brown\nfox jumps over the\nlazy dog\n",
                "the quick brown fox leaps\nover the idle dog\n",
                "the quick brown\nfox leaps over the\nidle dog\n",
            ],
            [
                "the quick brown fox jumps\nover the lazy dog\n",
                "the very quick brown fox\njumps over the lazy dog\n",
                "the quick brown fox\nover the lazy dog\n",
                "the very quick brown fox\nover the lazy dog\n",
            ],
            [
                "assert size(a) == 1\n",
                "assert size(b) == 2\nassert size(a) == 3\n",
                "assert size(a) == 1  # why\n",
                "assert size(b) == 2\nassert size(a) == 3  # why\n",
            ],
        ],
    );
}

#[test]
fn two_insertions_at_one_place_are_both_kept_whole() {
    let after_import = |functions: &[&str]| format!("import os\n\n\n{}", functions.join("\n\n"));
    assert_both_kept(
        Syntax::Plain,
        &[
            ["flask\n", "flask\npytest\n", "flask\npytest-cov\n", "flask\npytest\npytest-cov\n"],
            ["flask", "flask\npytest", "flask\npytest-cov", "flask\npytest\npytest-cov"],
            ["a\r\nb", "a\r\nb\r\nc", "a\r\nb\r\nd", "a\r\nb\r\nc\r\nd"],
            ["", "t1", "t12", "t1\nt12"],
            ["a\n\nz\n", "a\nmine\nz\n", "a\nyours\nz\n", "a\nmine\nyours\nz\n"],
            ["FLAGS = -O2\n", "FLAGS = -O2 -g\n", "FLAGS = -O2 -Wall\n", "FLAGS = -O2 -g -Wall\n"],
            [
                "import os\n",
                &after_import(&[DOUBLE]),
                &after_import(&[HALVE]),
                &after_import(&[DOUBLE, HALVE]),
            ],
            [
                "#[test]\nfn a() {\n}\n",
                "#[test]\nfn b() {\n}\n\n#[test]\nfn a() {\n}\n",
                "#[test]\nfn c() {\n}\n\n#[test]\nfn a() {\n}\n",
                "#[test]\nfn b() {\n}\n\n#[test]\nfn c() {\n}\n\n#[test]\nfn a() {\n}\n",
            ],
            [
                "def a():\n    x()\n",
                "def a():\n    x()\n\ndef b():\n    y()\n",
                "def a():\n    x()\n    z()\n",
                "def a():\n    x()\n    z()\n\ndef b():\n    y()\n",
            ],
        ],
    );
}

#[test]
fn a_conflict_keeps_our_side_and_takes_the_rest() {
    assert_conflict(
        Syntax::Plain,
        &[
            ["version = 1.2.3\n", "version = 1.3.0\n", "version = 1.2.4\n", "", ""],
            ["TIMEOUT = 30", "TIMEOUT = 60", "TIMEOUT = 45\n", "", ""],
            ["x = 5;", "x = 10;", "x = 100;", "", ""],
            ["你好世界", "您好世界", "你好世间", "", ""],
            ["f(a,b)\n", "f(A,b)\n", "f(a,B)\n", "", ""],
            ["a\nb c\nd\n", "a\nb c mine\nd\n", "a\nd\n", "", ""],
            ["x = 1\ny = 1\n", "x = 2\ny = 1\n", "x = 3\ny = 4\nz = 5\n", "x = 2\ny = 4\nz = 5\n", ""],
            ["def a():\n    x()\nb()\n", "b()\n", "def a():\n    x()\n    y()\nb()\n", "", ""],
            ["f(1)\nend\n", "f(2)\nend\n", "f(\n    3,\n)\nend\n", "", ""],
            ["a = 1\nkeep\nb\n", "a = 2\nkeep\nb\n", "a = [3,\nkeep\n]\nb\n", "", ""],
            [
                "def f(x):\n    return x\n",
                "def f(x):\n    y = g(x)\n    return y\n",
                "def f(x):\n    z = h(x)\n    return z\n",
                "",
                "",
            ],
            [
                "load(path)\nlimit = 1\nsave(path)\n",
                "load(path)\nlimit = 2\nsave(path)\n",
                "if ready:\n    load(path)\n    limit = 3\n    save(path)\n",
                "if ready:\n    load(path)\n    limit = 2\n    save(path)\n",
                "",
            ],
        ],
    );
}

fn object(members: &[&str]) -> String {
    format!("{{\n  {}\n}}\n", members.join(",\n  "))
}

fn notebook(sources: &[&str]) -> String {
    let cell =
        |source| format!("  {{\n   \"cell_type\": \"code\",\n   \"source\": [\n    \"{source}\"\n   ]\n  }}");
    let cells = Vec::from_iter(sources.iter().map(cell)).join(",\n");
    let cells = if sources.is_empty() { cells } else { format!("\n{cells}\n ") };
    format!("{{\n \"cells\": [{cells}],\n \"nbformat\": 4\n}}\n")
}

#[test]
fn json_keeps_its_commas_right() {
    let [a, b, c, new_a] = [r#""a": 1"#, r#""b": 2"#, r#""c": 3"#, r#""a": 5"#];
    let commented = "// why,\n  \"a\": 1";
    assert_both_kept(
        Syntax::Json,
        &[
            [&object(&[a]), &object(&[a, b]), &object(&[a, c]), &object(&[a, b, c])],
            [
                &object(&[commented]),
                &object(&[commented, b]),
                &object(&[commented, c]),
                &object(&[commented, b, c]),
            ],
            ["{}\n", &object(&[b]), &object(&[c]), &object(&[b, c])],
            [&notebook(&["x"]), &notebook(&["x", "y"]), &notebook(&["x", "z"]), &notebook(&["x", "y", "z"])],
            [&notebook(&["x"]), &notebook(&["y", "x"]), &notebook(&["z", "x"]), &notebook(&["y", "z", "x"])],
            [&notebook(&[]), &notebook(&["y"]), &notebook(&["z"]), &notebook(&["y", "z"])],
        ],
    );
    assert_clean(
        Syntax::Json,
        &[
            [&object(&[a]), &object(&[a, b]), &object(&[new_a]), &object(&[new_a, b])],
            [&object(&[a, b]), &object(&[a]), &object(&[a, b, c]), &object(&[a, c])],
            [&object(&[a, b, c]), &object(&[a, b]), &object(&[a, c]), &object(&[a])],
            [&object(&[a]), &object(&[a, b]), &object(&[a, b, c]), &object(&[a, b, c])],
        ],
    );
}

#[test]
fn a_key_that_both_sides_added_is_a_conflict_even_where_git_is_clean() {
    let [a, b, c, new_b] = [r#""a": 1"#, r#""b": 2"#, r#""c": 3"#, r#""b": 9"#];
    let [count, three, seven] = ["null", "3", "7"].map(|it| object(&[&format!("\"count\": {it}")]));
    let [k1, k2, d] = [r#""k": 1"#, r#""k": 2"#, r#""d": 4"#];
    assert_conflict(
        Syntax::Json,
        &[
            [&count, &three, &seven, "", ""],
            [&object(&[a]), &object(&[a, k1]), &object(&[a, k2]), "", ""],
            [
                &object(&[a, b, c, d]),
                &object(&[k1, a, b, c, d]),
                &object(&[a, new_b, c, k2, d]),
                &object(&[k1, a, new_b, c, d]),
                "",
            ],
        ],
    );
    assert_conflict(
        Syntax::Toml,
        &[
            ["a = 1\nb = 2\n", "k = 1\na = 1\nb = 2\n", "a = 1\nb = 2\nk = 2\n", "", ""],
            ["a = [\n  1\n]\n", "a = [\n  1,\n  2\n]\n", "a = [\n  1,\n  3\n]\n", "", ""],
        ],
    );
    assert_both_kept(
        Syntax::Toml,
        &[["[a]\n", "[a]\n[b]\ny = 2\n", "[a]\nx = 1\n", "[a]\nx = 1\n[b]\ny = 2\n"]],
    );
}

#[test]
fn a_name_tells_the_syntax() {
    for (path, syntax) in [
        ("a/package.json", Syntax::Json),
        ("N.IPYNB", Syntax::Json),
        ("Pipfile.lock", Syntax::Json),
        ("a/Cargo.lock", Syntax::Toml),
        ("pyproject.toml", Syntax::Toml),
        ("a.json/toml", Syntax::Plain),
        ("yarn.lock", Syntax::Plain),
    ] {
        assert_eq!(Syntax::of(path), syntax, "{path}");
    }
}

#[test]
fn an_advanced_base_doubles_nothing() {
    for [base, ours, theirs, expected] in [
        ["a\n", "a\npulled\nmine\n", "a\npulled\n", "a\npulled\nmine\n"],
        ["", "pulled\nmine\n", "pulled\nyours\n", "pulled\nmine\nyours\n"],
        ["", "mine\npulled\n", "yours\npulled\n", "mine\nyours\npulled\n"],
        ["", "p\nq mine\nr\n", "p\nq\nr\ns\n", "p\nq mine\nr\ns\n"],
        ["", "hello wor\n", "hello world\n", "hello world\n"],
        ["", "hel", "hello\nworld", "hello\nworld"],
        ["a", "ab", "abc", "abc"],
        ["a\n", "a b c\n", "a b c d\n", "a b c d\n"],
        ["a\n", "a b mine\n", "yours a b\n", "yours a b mine\n"],
        ["old\n", "first\nmine\nsecond\n", "first\nsecond\nyours\n", "first\nmine\nsecond\nyours\n"],
        ["flask\n", "flask\npytest\n", "flask\npytest-cov\n", "flask\npytest\npytest-cov\n"],
        ["", "x = 1\n", "x = 10\n", "x = 1\nx = 10\n"],
        ["", DOUBLE, HALVE, &[DOUBLE, HALVE].concat()],
    ] {
        let it = merged(&advance_base(base, ours, theirs), ours, theirs, Syntax::Plain);
        assert_eq!((it.text.as_str(), it.other), (expected, None), "{:?}", (base, ours, theirs));
    }
    assert_eq!(advance_base("x = 5\n", "x = 10\n", "x = 100\n"), "x = 5\n");
}

#[test]
fn markers_surround_whole_lines() {
    let marked = |base, ours, theirs| merge_with_markers(base, ours, theirs, Syntax::Plain, ("room", "copy"));
    let (text, overlaps) = marked("a\nx = 0;\nz\n", "top\na\nx = 1;\nz\n", "a\nx = 2;\nZ\n");
    assert_eq!(text, "top\na\n<<<<<<< room\nx = 1;\n=======\nx = 2;\n>>>>>>> copy\nZ\n");
    assert_eq!(overlaps, [Overlap { ours: 2..3, theirs: 1..2 }]);
    assert_eq!(overlaps[0].to_string(), "line 3");
    assert_eq!(marked("a\nb c\nd", "a\nd", "a\nb C\nd").0, "a\n<<<<<<< room\n=======\nb C\n>>>>>>> copy\nd");
    assert_eq!(marked("a", "b", "c").0, "<<<<<<< room\nb\n=======\nc\n>>>>>>> copy\n");
    assert_eq!(marked("a\n", "a\nb\n", "a\nc\n").0, "a\n<<<<<<< room\nb\n=======\nc\n>>>>>>> copy\n");
}

#[test]
fn a_try_that_stays_in_a_conflict_keeps_its_handler() {
    let guarded =
        |call| format!("def f():\n    try:\n        {call}\n        # sent\n    except E:\n        pass\n");
    let unguarded = "def f():\n    post(url, body)\n        # sent\n";
    assert_conflict(Syntax::Plain, &[[&guarded("get('/')"), &guarded("get(\"/\")"), unguarded, "", ""]]);
}
