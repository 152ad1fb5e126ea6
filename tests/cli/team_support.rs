//! A hosted folder with agents in it, for the tests of the team.

use std::{ops::Deref, path::PathBuf, time::Duration};

use selvage_folder::team::{TakeClaim, Team};
use selvage_protocol::{
    Link, Options, Room, RoomPath, SeatKind, Start, Status,
    text::{CharOffset, Delta},
};
use tokio::runtime::Runtime;

use crate::support::{DEADLINE, Finished, Process, Sandbox, wait_until};

/// The folder `project`, hosted by ada.
pub(crate) struct Project {
    pub(crate) host: Process,
    pub(crate) link: Link,
    pub(crate) runtime: Runtime,
    pub(crate) sandbox: Sandbox,
    flags: Vec<String>,
}

/// A seat that follows the team.
pub(crate) struct Member {
    pub(crate) team: Team,
    pub(crate) room: Room,
    pub(crate) options: Options,
}

impl Project {
    pub(crate) fn host(files: &[(&str, &str)], flags: &[&str]) -> Self {
        let sandbox = Sandbox::new();
        for (path, text) in
            [("auth/login.rs", "fn login() {}\n"), ("README.md", "# Project\n")].iter().chain(files)
        {
            sandbox.write(&format!("project/{path}"), text);
        }
        Self::host_in(sandbox, flags)
    }

    pub(crate) fn host_in(sandbox: Sandbox, flags: &[&str]) -> Self {
        let flags: Vec<_> = flags.iter().map(|flag| flag.to_string()).collect();
        let (host, link) = start_host(&sandbox, &flags);
        Self { host, link, runtime: Runtime::new().unwrap(), sandbox, flags }
    }

    pub(crate) fn crash_and_restart(&mut self) {
        self.host.kill();
        (self.host, self.link) = start_host(&self.sandbox, &self.flags);
    }

    pub(crate) fn path(&self, relative: &str) -> PathBuf {
        self.sandbox.path("project").join(relative)
    }

    pub(crate) fn read(&self, relative: &str) -> String {
        std::fs::read_to_string(self.path(relative)).unwrap_or_default()
    }

    /// Runs a command as ada, in a directory of the folder.
    pub(crate) fn run(&self, directory: &str, arguments: &[&str]) -> Finished {
        Finished::run(self.sandbox.selvage(arguments).current_dir(self.path(directory)))
    }

    #[track_caller]
    pub(crate) fn wait<T>(&self, future: impl Future<Output = T>) -> T {
        self.runtime.block_on(async { tokio::time::timeout(DEADLINE, future).await }).unwrap()
    }

    pub(crate) fn agent(&self, name: &str) -> Member {
        self.enter(Options::new(name, SeatKind::Agent).unwrap())
    }

    pub(crate) fn enter(&self, options: Options) -> Member {
        self.start(Start::Join(self.link.clone()), options)
    }

    pub(crate) fn start(&self, start: Start, mut options: Options) -> Member {
        (options.patience, options.insists) = (Duration::from_secs(600), true);
        self.wait(async {
            let room = Room::enter(start, options.clone()).await.unwrap();
            let team = Team::follow(&room);
            team.peek_briefing().await.unwrap();
            Member { team, room, options }
        })
    }

    pub(crate) fn type_into(&self, member: &Member, path: &str, text: &str) {
        let path = RoomPath::new(path).unwrap();
        self.wait(member.room.open(&path)).unwrap();
        member.room.lock().edit(&path, Delta::replace(CharOffset(0), 0, text)).unwrap();
    }
}

impl Member {
    pub(crate) fn wait_until_live(&self) {
        wait_until("the seat is live", || self.room.lock().status() == Status::Live);
    }

    pub(crate) fn claimed(&self) -> Vec<String> {
        self.claims().iter().map(|claim| format!("{} {}", claim.owner.name, claim.glob)).collect()
    }
}

impl Deref for Member {
    type Target = Team;

    fn deref(&self) -> &Team {
        &self.team
    }
}

pub(crate) fn claim_of(pattern: &str) -> TakeClaim {
    TakeClaim::new(vec![pattern.to_owned()], "rework")
}

#[track_caller]
pub(crate) fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is missing from:\n{text}");
    }
}

fn start_host(sandbox: &Sandbox, flags: &[String]) -> (Process, Link) {
    let mut host =
        Process::spawn(sandbox.selvage(&["host", "project", "--headless", "--name", "ada"]).args(flags));
    let line = host.stdout.take_through("invite: ");
    (host, line.trim_start_matches("invite: ").parse().unwrap())
}
