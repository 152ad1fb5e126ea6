use super::*;
use crate::RoomPath;

fn glob(pattern: &str) -> Glob {
    Glob::new(pattern).unwrap()
}

#[test]
fn patterns_cover_what_their_writers_mean() {
    for (pattern, covered, uncovered) in [
        ("/auth/**", "auth/a/b.rs", "src/auth/a.rs"),
        ("auth", "auth/a/b.rs", "author.rs"),
        ("*/**", "a/b", "secret"),
        ("a\\[\\*", "a[*", "a[b"),
        ("./auth/", "auth/a.rs", "auth.rs"),
        ("*.rs", "a.rs", "src/a.rs"),
        ("**/*.rs", "a.rs", "a.rs.md"),
        ("src/*", "src/.hidden", "src/a/b"),
        ("src/{a,b{c,d}}.r?", "src/bd.rs", "src/b.rs"),
        ("v[0-9].[!m]d", "v3.xd", "v3.md"),
        ("app/[id]/*.tsx", "app/[id]/page.tsx", "app/i/page.tsx"),
        ("pages/[slug].tsx", "pages/[slug].tsx", "pages/x.tsx"),
        ("{{name}}/日?.md", "{{name}}/日本.md", "name/日本.md"),
    ] {
        assert!(glob(pattern).matches(covered), "{pattern} {covered}");
        assert!(!glob(pattern).matches(uncovered), "{pattern} {uncovered}");
    }
    assert!(["/", ".", "**"].iter().all(|whole| glob(whole).matches("a/b")));
    for (bad, error) in [
        (" ", GlobError::Blank),
        ("../x", GlobError::Parent),
        ("a\nb", GlobError::Control),
        ("a[", GlobError::OpenBracket),
        ("*.{a,b", GlobError::OpenBracket),
        (&"x".repeat(513), GlobError::TooLarge),
        (&"{a,b}".repeat(40), GlobError::TooLarge),
    ] {
        assert_eq!(Glob::new(bad), Err(error), "{bad}");
    }
}

#[test]
fn only_a_lone_name_is_looked_for_at_any_depth() {
    for (pattern, path, is_covered) in [
        ("*.rs", "a/b/c.rs", true),
        ("docs/", "a/docs/b.md", true),
        ("docs", "docs/b.md", true),
        (".", "a", true),
        ("/docs", "a/docs/b.md", false),
        ("./a.rs", "b/a.rs", false),
        ("src/*.rs", "a/src/b.rs", false),
    ] {
        assert_eq!(Glob::at_any_depth(pattern).unwrap().matches(path), is_covered, "{pattern} {path}");
    }
}

#[test]
fn a_directory_is_never_read_as_a_pattern() {
    for (directory, lookalike) in
        [("a*", "ab"), ("v[12]x", "v1x"), ("{a,b}", "a"), ("{", "a"), ("a\\", "a"), ("?", "a")]
    {
        let moved = glob(glob("*.{md,rs}").under(directory).unwrap().as_str());
        assert!(moved.matches(&format!("{directory}/f.md")), "{directory}");
        assert!(!moved.matches(&format!("{lookalike}/f.md")), "{directory}");
    }
}

#[test]
fn overlap_is_found_without_a_file_and_not_invented() {
    let listing = ["Makefile", "v1.2/a.md"].map(|path| RoomPath::new(path).unwrap()).into_iter().collect();
    for (one, other, expected) in [
        ("auth/**", "**/*.rs", true),
        ("auth", "/auth/new/file.rs", true),
        ("src/a*", "src/*z", true),
        ("v1.2", "**/*.rs", true),
        ("v2.0", "v2.0/a.rs", true),
        ("v2.0", "v2.0/**", true),
        ("auth", "author", false),
        ("**/*.rs", "**/*.md", false),
        ("**/*.rs", "Makefile", false),
        ("**/*.rs", "NEW.md", false),
        ("src/**/*.rs", "src/NEW.md", false),
        ("src/*.rs", "src/sub/*.rs", false),
        ("app/[id]", "app/[uid]", false),
    ] {
        assert_eq!(glob(one).overlaps(&glob(other), &listing), expected, "{one} {other}");
        assert_eq!(glob(other).overlaps(&glob(one), &listing), expected, "{other} {one}");
    }
}

#[test]
fn two_patterns_that_cover_one_path_always_overlap() {
    let names = ["a", "b", "aa", "ab", "ba", "bb"];
    let mut paths: Vec<String> = names.map(String::from).into();
    for index in 0..names.len() * (names.len() + 1) {
        paths.extend(names.map(|name| format!("{}/{name}", paths[index])));
    }
    let pieces = ["a", "b", "ab", "*", "?", "a*", "*b", "?[ab]", "[!a]*", "{a,b/a}", "**", "*a*"];
    let mut random = fastrand::Rng::with_seed(7);
    let globs: Vec<_> = (0..150)
        .map(|_| {
            let parts: Vec<_> =
                (0..random.usize(1..4)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let glob = glob(&parts.join("/"));
            (paths.iter().map(|path| glob.matches(path)).collect::<Vec<_>>(), glob)
        })
        .collect();
    let mut apart = 0;
    for ((ours, one), (theirs, other)) in
        globs.iter().flat_map(|one| globs.iter().map(move |other| (one, other)))
    {
        if !one.overlaps(other, &Listing::default()) {
            apart += 1;
            assert!(!ours.iter().zip(theirs).any(|(ours, theirs)| *ours && *theirs), "{one} {other}");
        }
    }
    assert!(apart > globs.len() * globs.len() / 4, "only {apart} pairs were told apart");
}

#[test]
fn a_release_names_the_claims_at_or_under_it() {
    for (named, claim, expected) in [
        ("auth", "/auth/**", true),
        ("auth/**", "auth", true),
        ("auth", "auth/**/*.rs", true),
        ("/", "a.rs", true),
        ("auth/a.rs", "auth/**", false),
        ("auth/*", "auth/**", false),
    ] {
        assert_eq!(glob(named).includes(&glob(claim)), expected, "{named} {claim}");
    }
}
