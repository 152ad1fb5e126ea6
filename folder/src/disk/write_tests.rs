//! Writing in place: beside other programs, and cut short at every stage.

use std::{
    fs,
    io::Write,
    os::unix::fs::MetadataExt,
    sync::atomic::{AtomicBool, Ordering},
};

use super::{
    place::Place,
    recovery::{Guard, Record},
    tests::put,
    *,
};

const APPENDED: &str = "12:00:07 the server started\n";

struct Scene {
    folder: Folder,
    path: RoomPath,
    _directory: tempfile::TempDir,
}

impl Scene {
    fn new(text: &str) -> Self {
        let directory = tempfile::tempdir().unwrap();
        put(directory.path(), "notes.md", text);
        let (folder, path) = (Folder::open(directory.path()).unwrap(), RoomPath::new("notes.md").unwrap());
        Self { folder, path, _directory: directory }
    }

    fn file(&self) -> std::path::PathBuf {
        self.folder.root().join("notes.md")
    }

    fn read(&self) -> Result<File, DiskError> {
        self.folder.read(&self.path).map(Option::unwrap)
    }

    fn write_over(&self, old: &File, text: &str) -> Result<Stat, DiskError> {
        let options = WriteOptions { expect: Expect::Stat(old.stat), ..WriteOptions::default() };
        self.folder.write(&self.path, text, options)
    }

    /// Leaves `stage` in the file while its record is held, for as long as `meanwhile` runs.
    fn interrupt(&self, (old, new): (&str, &str), stage: &[u8], meanwhile: impl FnOnce()) {
        let place = Place::of_file(&self.folder, "notes.md").unwrap();
        let inode = self.file().metadata().unwrap().ino();
        let _guard = Guard::new(&place, inode, Record::new(old, new), false).unwrap();
        fs::write(self.file(), stage).unwrap();
        meanwhile();
    }

    fn entries(&self) -> usize {
        fs::read_dir(self.folder.root()).unwrap().count()
    }
}

fn long_text() -> String {
    (0..500).map(|number| format!("- [ ] étape {number}: 確認する\n")).collect()
}

fn changes_of(old: &str) -> Vec<String> {
    vec![
        format!("# Plan\n{old}"),
        old.replacen("- [ ] étape 3: 確認する\n", "", 1),
        old.replace("[ ]", "[x]"),
        old.replacen("確認", "確信", 1),
        old.replace("étape", "a much longer name for the step"),
        old.replace(": 確認する", ""),
        format!("{old}{old}"),
        old[..old.find("- [ ] étape 9:").unwrap()].to_owned(),
        String::new(),
    ]
}

/// What a writer that is killed may leave: it stops between two calls, or at the end of a page.
fn stages(old: &[u8], new: &[u8]) -> Vec<Vec<u8>> {
    let mut stages = vec![old.to_vec(), new.to_vec()];
    let padded = |text: &[u8], length| [text, &vec![b' '; length - text.len()]].concat();
    let longest = old.len().max(new.len());
    let mut starts = vec![old.to_vec()];
    if !new.starts_with(old) && !old.starts_with(new) {
        starts.push(padded(old, longest));
        stages.extend((old.len()..longest).filter(|end| end % 4096 == 0).map(|end| padded(old, end)));
    }
    for start in starts.into_iter().filter(|_| !old.starts_with(new)) {
        let written = padded(new, longest);
        for end in (0..longest).step_by(4096).chain([longest]) {
            stages.push([&written[..end], start.get(end..).unwrap_or_default()].concat());
        }
    }
    stages
}

#[test]
fn a_write_keeps_the_inode_and_leaves_nothing_beside_it() {
    let old = long_text();
    for new in changes_of(&old) {
        for is_held in [false, true] {
            let scene = Scene::new(&old);
            let _log = is_held.then(|| fs::File::options().append(true).open(scene.file()).unwrap());
            let before = scene.read().unwrap();
            let options =
                WriteOptions { expect: Expect::Stat(before.stat), durable: true, ..WriteOptions::default() };
            let stat = scene.folder.write(&scene.path, &new, options).unwrap();
            assert_eq!(scene.read().unwrap(), File { text: new.clone(), stat });
            assert_eq!((stat.inode, scene.entries()), (before.stat.inode, 1));
        }
    }
}

#[test]
fn a_write_cut_short_at_any_stage_is_read_as_one_whole_text_and_what_was_appended() {
    let old = long_text();
    for new in changes_of(&old) {
        for (number, stage) in stages(old.as_bytes(), new.as_bytes()).into_iter().enumerate() {
            for appended in ["", APPENDED, "\nafter a blank line\n"] {
                let scene = Scene::new(&old);
                scene.interrupt((&old, &new), &[&stage, appended.as_bytes()].concat(), || {});
                if number % 2 == 0 {
                    assert_eq!(scene.folder.scan(None).files.len(), 1);
                    assert_eq!(scene.entries(), 1);
                }
                let text = scene.read().unwrap().text;
                let whole = text.strip_suffix(appended).unwrap();
                assert!(
                    whole == old || whole == new,
                    "stage {number} of {} bytes, then {appended:?}",
                    new.len()
                );
                assert_eq!((fs::read_to_string(scene.file()).unwrap(), scene.entries()), (text, 1));
            }
        }
    }
}

#[test]
fn blocks_that_a_power_cut_lost_are_written_again() {
    let old = long_text();
    let new = old.replace("étape", "the step");
    let mut stage = new.clone().into_bytes();
    stage[4096..8192].copy_from_slice(&old.as_bytes()[4096..8192]);
    stage[old.len()..].fill(0);
    let scene = Scene::new(&old);
    scene.interrupt((&old, &new), &stage, || {});
    assert_eq!(scene.read().unwrap().text, new);
}

#[test]
fn a_save_made_after_the_crash_stands() {
    let scene = Scene::new("one\ntwo\n");
    scene.interrupt(("one\ntwo\n", "zero\none\ntwo\n"), b"something else entirely\n", || {});
    assert_eq!((scene.read().unwrap().text.as_str(), scene.entries()), ("something else entirely\n", 1));
}

#[test]
fn a_write_that_is_still_going_on_is_neither_read_nor_disturbed() {
    let scene = Scene::new("one\ntwo\n");
    scene.interrupt(("one\ntwo\n", "two\n"), b"two\n    ", || {
        assert!(matches!(scene.read(), Err(DiskError::Changed)));
        scene.folder.scan(None);
        assert_eq!((fs::read(scene.file()).unwrap(), scene.entries()), (b"two\n    ".to_vec(), 2));
    });
}

#[test]
fn what_is_appended_between_the_two_steps_of_shortening_is_kept() {
    let scene = Scene::new(&format!("two\n    {APPENDED}"));
    let file = fs::File::options().read(true).write(true).open(scene.file()).unwrap();
    rewrite::cut(&file, 4, b"    ").unwrap();
    assert_eq!(scene.read().unwrap().text, format!("two\n{APPENDED}"));
    rewrite::cut(&file, 4, b"    ").unwrap();
    assert_eq!(scene.read().unwrap().text, format!("two\n{APPENDED}"), "a later save is left alone");
}

#[cfg(target_os = "linux")]
#[test]
fn a_log_loses_no_line_while_its_file_grows_at_the_top() {
    let scene = Scene::new("# Log\n");
    let mut log = fs::File::options().append(true).open(scene.file()).unwrap();
    let options = WriteOptions { expect: Expect::Anything, durable: true, ..WriteOptions::default() };
    scene.folder.write(&scene.path, "# The log\n", options).unwrap();
    let (is_done, mut notes, mut lines) = (AtomicBool::new(false), String::new(), String::new());
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for number in (0..).take_while(|_| !is_done.load(Ordering::Relaxed)) {
                let line = format!("request {number} served\n");
                log.write_all(line.as_bytes()).unwrap();
                lines += &line;
                // This spreads the lines over the steps of a write; nothing is being waited for.
                std::thread::sleep(std::time::Duration::from_micros(number % 40 * 100));
            }
        });
        for number in 0..200 {
            let note = format!("note {number}\n");
            let add = || scene.read().and_then(|old| scene.write_over(&old, &format!("{note}{}", old.text)));
            while matches!(add(), Err(DiskError::Changed)) {}
            notes.insert_str(0, &note);
        }
        is_done.store(true, Ordering::Relaxed);
    });
    assert_eq!(scene.read().unwrap().text, format!("{notes}# The log\n{lines}"));
}
