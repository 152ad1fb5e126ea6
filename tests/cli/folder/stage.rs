//! What the folder's tests share: two machines, a wire that can be cut, and ways to look at both.

use std::{
    io,
    net::{Shutdown, SocketAddr, TcpListener, TcpStream},
    path::Path,
    sync::{Arc, Mutex},
    thread,
};

use selvage_folder::messages::{Changeset, FileChange, FilesChanged, Outcome};
use selvage_protocol::{Event, Events, Room, Status};
use serde_json::Value;

pub(super) use crate::support::*;

/// A machine with a folder `project` that holds these files.
pub(super) fn machine(files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.path("project")).unwrap();
    for (path, text) in files {
        sandbox.write(&format!("project/{path}"), text);
    }
    sandbox
}

/// A host and its mirror, each in `project` on a machine of its own.
pub(super) struct Pair {
    pub host: Kept,
    pub mirror: Kept,
    pub here: Sandbox,
    pub there: Sandbox,
}

impl Pair {
    pub(super) fn new(files: &[(&str, &str)]) -> Self {
        Self::on(machine(files), machine(&[]))
    }

    pub(super) fn on(here: Sandbox, there: Sandbox) -> Self {
        let host = host(&here, "project", &[]);
        let mirror = join(&there, &host.link, "project", &[]);
        Self { host, mirror, here, there }
    }

    #[track_caller]
    pub(super) fn expect_both(&self, path: &str, text: &str) {
        self.host.expect_file(path, text);
        self.mirror.expect_file(path, text);
    }

    pub(super) fn settle(&self) {
        settle(&self.host, &self.mirror);
    }

    /// A host with these files in one commit on `main`, and a mirror that is a clone of it.
    pub(super) fn of_clones(files: &[(&str, &str)]) -> Self {
        let (here, there) = (machine(files), machine(&[]));
        shell(&here, "git init -qb main; git add .; git commit -qm first");
        shell(&there, &format!("git clone -q {} .", here.path("project").display()));
        Self::on(here, there)
    }

    /// Stops the mirror, runs a script on each side, and joins again.
    #[track_caller]
    pub(super) fn apart(&mut self, on_host: &str, on_mirror: &str) {
        shell(&self.there, &format!("selvage stop; {on_mirror}"));
        shell(&self.here, &format!("{on_host}; selvage flush"));
        self.mirror = join(&self.there, &self.host.link, "project", &[]);
    }
}

/// Passes a change each way, after which whatever came before has arrived or never will.
pub(super) fn settle(host: &Kept, mirror: &Kept) {
    for (from, to) in [(mirror, host), (host, mirror)] {
        let mark = selvage_protocol::unique_id();
        from.write("mark", &mark);
        to.expect_file("mark", &mark);
    }
}

/// Runs a shell script in `project`, with the built `selvage` on its `PATH`.
#[track_caller]
pub(super) fn attempt(sandbox: &Sandbox, script: &str) -> Finished {
    let mut command = sandbox.command("sh");
    command.args(["-ec", script]).current_dir(sandbox.path("project"));
    for role in ["AUTHOR", "COMMITTER"] {
        command.env(format!("GIT_{role}_NAME"), "test").env(format!("GIT_{role}_EMAIL"), "test@example.org");
    }
    Finished::run(command.env("GIT_CONFIG_NOSYSTEM", "1"))
}

#[track_caller]
pub(super) fn shell(sandbox: &Sandbox, script: &str) -> String {
    attempt(sandbox, script).success()
}

#[track_caller]
pub(super) fn status(sandbox: &Sandbox) -> Value {
    serde_json::from_str(&shell(sandbox, "selvage status --json")).unwrap()
}

/// Waits until `selvage status` holds `needle`.
#[track_caller]
pub(super) fn expect_status(sandbox: &Sandbox, needle: &str) {
    let says = || attempt(sandbox, "selvage status").stdout.contains(needle);
    wait_until(&format!("the status says {needle:?}"), says);
}

#[track_caller]
pub(super) fn conflicts(sandbox: &Sandbox) -> Vec<Value> {
    serde_json::from_str(&shell(sandbox, "selvage conflicts --json")).unwrap()
}

/// Waits until `path` has an open conflict, and gives its id.
#[track_caller]
pub(super) fn expect_conflict(sandbox: &Sandbox, path: &str) -> String {
    let find = || conflicts(sandbox).into_iter().find(|conflict| conflict["path"] == path);
    wait_for(&format!("{path} has a conflict"), find)["id"].as_str().unwrap().to_owned()
}

#[track_caller]
pub(super) fn expect_unpaused(sandbox: &Sandbox) {
    wait_until("the pause has ended", || !shell(sandbox, "selvage status").contains("paused"));
}

/// Waits until the trash's newest entry for `path` is `text`.
#[track_caller]
pub(super) fn expect_trashed(sandbox: &Sandbox, path: &str, text: &str) {
    let show = || Some(attempt(sandbox, &format!("selvage trash show {path}")).stdout);
    expect_text(&format!("the trash's {path}"), text.trim_end_matches('\n'), show);
}

#[track_caller]
pub(super) fn expect_live(room: &Room, path: &str, text: &str) {
    expect_text(&format!("the live text of {path}"), text, || text_of(room, path));
}

pub(super) fn listing(room: &Room) -> Vec<String> {
    room.lock().listing().paths().iter().map(ToString::to_string).collect()
}

#[track_caller]
pub(super) fn expect_listing(room: &Room, paths: &[&str]) {
    expect_text("the listing", &paths.join(" "), || Some(listing(room).join(" ")));
}

#[track_caller]
pub(super) fn expect_offline(room: &Room) {
    wait_until("the seat is offline", || matches!(room.lock().status(), Status::Offline(_)));
}

pub(super) fn next_notice(events: &mut Events) -> FilesChanged {
    block_on(async {
        loop {
            if let Event::Heard(heard) = events.next().await
                && let Some(notice) = heard.read_from_host()
            {
                return notice;
            }
        }
    })
}

pub(super) fn paths_of(notice: &FilesChanged) -> Vec<&str> {
    notice.files.iter().map(|file| file.path.as_str()).collect()
}

pub(super) fn write_change(path: &str, base: Option<&str>, text: &str) -> FileChange {
    let (path, base) = (room_path(path), base.map(str::to_owned));
    FileChange::Write { path, base, text: text.to_owned(), executable: None }
}

pub(super) fn submit(room: &Room, change: FileChange) -> Outcome {
    block_on(room.ask(&Changeset::new("", vec![change]))).unwrap()
}

/// The code with which the host turns a change down, if it does.
pub(super) fn refusal_of(room: &Room, change: FileChange) -> Option<String> {
    submit(room, change).files.remove(0).refusal.map(|refusal| refusal.code)
}

pub(super) fn inode(file: &Path) -> u64 {
    std::os::unix::fs::MetadataExt::ino(&file.metadata().unwrap())
}

/// A way to a relay that the test can cut and mend.
pub(super) struct Wire {
    /// The link, by way of this wire.
    pub link: String,
    /// Absent while it is cut.
    connections: Arc<Mutex<Option<Vec<TcpStream>>>>,
}

impl Wire {
    pub(super) fn to(link: &str) -> Self {
        let relay: SocketAddr = link.split('/').nth(2).unwrap().parse().unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let link = link.replace(&relay.to_string(), &listener.local_addr().unwrap().to_string());
        let connections = Arc::new(Mutex::new(Some(Vec::new())));
        let shared = Arc::clone(&connections);
        thread::spawn(move || {
            for near in listener.incoming().flatten() {
                if let Some(connections) = shared.lock().unwrap().as_mut()
                    && let Ok(far) = TcpStream::connect(relay)
                {
                    pass_on(&near, &far);
                    pass_on(&far, &near);
                    connections.extend([near, far]);
                }
            }
        });
        Self { link, connections }
    }

    pub(super) fn cut(&self) {
        for connection in self.connections.lock().unwrap().take().unwrap_or_default() {
            connection.shutdown(Shutdown::Both).ok();
        }
    }

    pub(super) fn mend(&self) {
        self.connections.lock().unwrap().get_or_insert_default();
    }
}

impl Drop for Wire {
    fn drop(&mut self) {
        self.cut();
    }
}

fn pass_on(from: &TcpStream, to: &TcpStream) {
    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
    thread::spawn(move || {
        io::copy(&mut from, &mut to).ok();
        to.shutdown(Shutdown::Both).ok();
    });
}
