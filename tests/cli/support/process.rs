//! A child process that cannot outlive its test.

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, ChildStdin, Command, ExitStatus, Stdio};
use std::sync::{Arc, Condvar, Mutex};

use rustix::process::{Pid, Signal, kill_process};

use super::{DEADLINE, wait_for};

/// A running program, with all three streams piped. Dropping it kills it.
pub(crate) struct Process {
    child: Child,
    name: String,
    pub(crate) stdout: Lines,
    pub(crate) stderr: Lines,
}

impl Process {
    #[track_caller]
    pub(crate) fn spawn(command: &mut Command) -> Self {
        let name = command.get_program().to_string_lossy().into_owned();
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap_or_else(|error| panic!("cannot start {name}: {error}"));
        let stdout = Lines::collect(child.stdout.take().unwrap());
        let stderr = Lines::collect(child.stderr.take().unwrap());
        Self { child, name, stdout, stderr }
    }

    pub(crate) fn id(&self) -> u32 {
        self.child.id()
    }

    pub(crate) fn stdin(&mut self) -> &mut ChildStdin {
        self.child.stdin.as_mut().unwrap()
    }

    pub(crate) fn close_stdin(&mut self) {
        self.child.stdin = None;
    }

    pub(crate) fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// Does nothing once the program has ended, when its id may be another's.
    pub(crate) fn signal(&mut self, signal: Signal) {
        if self.is_running() {
            kill_process(Pid::from_child(&self.child), signal).unwrap();
        }
    }

    /// Presses Ctrl-C, and waits for the end.
    #[track_caller]
    pub(crate) fn interrupt(&mut self) -> ExitStatus {
        self.signal(Signal::INT);
        self.wait()
    }

    /// Ends the program as a crash would.
    pub(crate) fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }

    #[track_caller]
    pub(crate) fn wait(&mut self) -> ExitStatus {
        wait_for(&format!("{} exits", self.name), || self.child.try_wait().unwrap())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            eprintln!("--- {} (stdout)\n{}", self.name, self.stdout.so_far());
            eprintln!("--- {} (stderr)\n{}", self.name, self.stderr.so_far());
        }
    }
}

/// One output stream, read in the background so that the program never blocks on it.
pub(crate) struct Lines {
    shared: Arc<(Mutex<Collected>, Condvar)>,
    taken: usize,
}

#[derive(Default)]
struct Collected {
    lines: Vec<String>,
    has_ended: bool,
}

impl Lines {
    fn collect(stream: impl Read + Send + 'static) -> Self {
        let shared = Arc::new((Mutex::new(Collected::default()), Condvar::new()));
        let writer = shared.clone();
        std::thread::spawn(move || {
            let (collected, changed) = &*writer;
            for line in BufReader::new(stream).split(b'\n').map_while(Result::ok) {
                collected.lock().unwrap().lines.push(String::from_utf8_lossy(&line).into_owned());
                changed.notify_all();
            }
            collected.lock().unwrap().has_ended = true;
            changed.notify_all();
        });
        Self { shared, taken: 0 }
    }

    /// Waits for the next line that has not been taken yet.
    #[track_caller]
    pub(crate) fn next_line(&mut self) -> String {
        self.take_through("")
    }

    /// Takes lines up to the first that holds `needle`, waiting if need be, and gives that one.
    #[track_caller]
    pub(crate) fn take_through(&mut self, needle: &str) -> String {
        let taken = self.taken;
        let find = |collected: &Collected| {
            let offset = collected.lines[taken..].iter().position(|line| line.contains(needle))?;
            Some((taken + offset, collected.lines[taken + offset].clone()))
        };
        let Some((index, line)) = self.wait(find) else {
            panic!("no further line holds {needle:?} in:\n{}", self.so_far());
        };
        self.taken = index + 1;
        line
    }

    /// Waits for a line that holds `needle`, whether already taken or not, and takes none.
    #[track_caller]
    pub(crate) fn find(&self, needle: &str) -> String {
        let found = self.wait(|collected| collected.lines.iter().find(|line| line.contains(needle)).cloned());
        found.unwrap_or_else(|| panic!("no line holds {needle:?} in:\n{}", self.so_far()))
    }

    /// Everything written up to now.
    pub(crate) fn so_far(&self) -> String {
        self.shared.0.lock().unwrap().lines.join("\n")
    }

    /// Waits for the stream to close, and gives all of it.
    #[track_caller]
    pub(crate) fn whole(&self) -> String {
        let ended = self.wait(|collected| collected.has_ended.then_some(()));
        assert!(ended.is_some(), "the stream stayed open after:\n{}", self.so_far());
        self.so_far()
    }

    fn wait<T>(&self, probe: impl Fn(&Collected) -> Option<T>) -> Option<T> {
        let (collected, changed) = &*self.shared;
        let is_pending = |collected: &mut Collected| !collected.has_ended && probe(collected).is_none();
        let (collected, _) =
            changed.wait_timeout_while(collected.lock().unwrap(), DEADLINE, is_pending).unwrap();
        probe(&collected)
    }
}
