//! The merges of a real repository, made again. `docs/proof.md` says how to run it.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::process::{Command, Stdio};

use super::properties::{git_merge_file, invented_word, lost_word};
use crate::text::{Syntax, merge};

fn git(repository: &str, arguments: &[&str]) -> Option<String> {
    let output = Command::new("git").args(["-C", repository]).args(arguments).output().unwrap();
    String::from_utf8(output.stdout).ok().filter(|text| output.status.success() && !text.contains('\0'))
}

/// Each file that the two parents of a merge changed differently: its path, and its three blobs.
fn changed_on_both_sides(repository: &str) -> BTreeSet<(String, [String; 3])> {
    let mut files = BTreeSet::new();
    for line in git(repository, &["rev-list", "--merges", "--parents", "HEAD"]).unwrap().lines() {
        let [_, first, second] = line.split(' ').collect::<Vec<_>>()[..] else { continue };
        let Some(base) = git(repository, &["merge-base", first, second]) else { continue };
        if [first, second].contains(&base.trim()) {
            continue;
        }
        let [ours, theirs] = [first, second].map(|side| {
            let arguments = ["diff-tree", "-r", "--diff-filter=M", base.trim(), side];
            let blobs = |line: &str| {
                let (fields, path) = line.split_once('\t').unwrap();
                let fields: Vec<_> = fields.split(' ').map(str::to_owned).collect();
                (path.to_owned(), (fields[2].clone(), fields[3].clone()))
            };
            git(repository, &arguments).unwrap().lines().map(blobs).collect::<BTreeMap<_, _>>()
        });
        for (path, (base, ours)) in ours {
            if let Some((_, theirs)) = theirs.get(&path).filter(|(_, theirs)| *theirs != ours) {
                files.insert((path, [base, ours, theirs.clone()]));
            }
        }
    }
    files
}

fn is_python(text: &str) -> bool {
    let mut python = Command::new("python3")
        .args(["-S", "-c", "import ast, sys; ast.parse(sys.stdin.buffer.read())"])
        .stdin(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .expect("this test needs Python 3: install it from your system's packages");
    python.stdin.take().unwrap().write_all(text.as_bytes()).unwrap();
    python.wait().unwrap().success()
}

#[test]
#[ignore = "it needs a repository, named by SELVAGE_TEST_REPOSITORY"]
fn the_merges_of_a_repository_come_out_as_written() {
    let repository = std::env::var("SELVAGE_TEST_REPOSITORY").unwrap();
    let directory = tempfile::tempdir().unwrap();
    let (mut counts, mut faults) = (BTreeMap::<&str, usize>::new(), 0);
    for (path, blobs) in changed_on_both_sides(&repository) {
        let read = blobs.each_ref().map(|blob| git(&repository, &["cat-file", "blob", blob]));
        let [Some(base), Some(ours), Some(theirs)] = read else { continue };
        let syntax = Syntax::of(&path);
        let merged = merge(&base, &ours, &theirs, syntax);
        let texts = [base, ours, theirs];
        let by_git = git_merge_file(directory.path(), &texts);
        let mut count = |what, holds: bool| *counts.entry(what).or_default() += usize::from(holds);
        count("changed on both sides", true);
        count("clean in Git", by_git.is_some());
        let is_python_file = path.ends_with(".py");
        let parses = |text: &String| if is_python_file { is_python(text) } else { syntax.accepts(text) };
        let must_parse =
            by_git.is_none() && (is_python_file || syntax != Syntax::Plain) && texts[1..].iter().all(parses);
        if by_git.is_none() {
            count("not clean in Git: merged", merged.other.is_none() && merged.both_kept.is_empty());
            count("not clean in Git: both kept", merged.other.is_none() && !merged.both_kept.is_empty());
            count("not clean in Git: conflict", merged.other.is_some());
            count("not clean in Git: Python whose sides parse", must_parse && is_python_file);
            count("not clean in Git: JSON or TOML whose sides parse", must_parse && !is_python_file);
        }
        let ignored: &[char] = if syntax == Syntax::Json { &[','] } else { &[] };
        for (fault, holds) in [
            ("FAULT: not Git's bytes", by_git.is_some_and(|it| it != merged.text || merged.other.is_some())),
            ("FAULT: a word that nobody wrote", invented_word(&texts, &merged, ignored).is_some()),
            ("FAULT: a new word is lost", lost_word(&texts, &merged, ignored).is_some()),
            ("FAULT: stopped parsing", must_parse && !parses(&merged.text)),
            ("FAULT: the other side stopped parsing", must_parse && !merged.other.iter().all(parses)),
        ] {
            count(fault, holds);
            if holds {
                println!("{fault}: {path} {}", blobs.join(" "));
                faults += 1;
            }
        }
    }
    counts.iter().for_each(|(what, count)| println!("{count:>6} {what}"));
    assert!(counts.contains_key("changed on both sides") && faults == 0);
}
