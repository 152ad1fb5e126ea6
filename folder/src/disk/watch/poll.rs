//! Following a folder by scanning it, when the system will not watch it.

use std::{
    collections::{BTreeSet, HashSet},
    sync::mpsc::{Receiver, RecvTimeoutError},
    time::{Duration, Instant},
};

use super::{Message, Touched};
use crate::{
    disk::{Disk, Folder},
    git::{self, Checkout},
};

const MIN_INTERVAL: Duration = Duration::from_secs(2);
/// Scanning may take one part in this many of the time.
const REST_FACTOR: u32 = 20;

pub(super) fn run(
    folder: &Folder,
    cause: &notify::Error,
    inbox: &Receiver<Message>,
    report: &dyn Fn(Touched),
) {
    let scan = || folder.scan(None).files.into_iter().collect::<HashSet<_>>();
    let (mut files, mut checkout) = (scan(), Checkout::read(folder.root()));
    report(Touched::Polling(explain(cause)));
    report(Touched::Git);
    report(Touched::Everything);
    let (mut interval, mut has_waited_for_git) = (MIN_INTERVAL, false);
    loop {
        match inbox.recv_timeout(interval) {
            Ok(Message::Stop) | Err(RecvTimeoutError::Disconnected) => return,
            Ok(_) => continue,
            Err(RecvTimeoutError::Timeout) => {}
        }
        has_waited_for_git = !has_waited_for_git && git::is_busy(folder.root());
        if has_waited_for_git {
            continue;
        }
        let began = Instant::now();
        let earlier = std::mem::replace(&mut files, scan());
        interval = MIN_INTERVAL.max(began.elapsed() * REST_FACTOR);
        if std::mem::replace(&mut checkout, Checkout::read(folder.root())) != checkout {
            report(Touched::Git);
        }
        let changed: BTreeSet<_> =
            earlier.symmetric_difference(&files).map(|(path, _)| path.to_string()).collect();
        if !changed.is_empty() {
            report(Touched::Paths(changed.into_iter().collect()));
        }
    }
}

fn explain(cause: &notify::Error) -> String {
    let (cause, setting) = match &cause.kind {
        notify::ErrorKind::MaxFilesWatch => {
            ("the system's limit on watched directories is reached".to_owned(), "max_user_watches=524288")
        }
        _ => (format!("the system cannot watch this folder ({cause})"), "max_user_instances=1024"),
    };
    let advice = if cfg!(target_os = "linux") {
        format!("; run `sudo sysctl fs.inotify.{setting}` and start again")
    } else {
        String::new()
    };
    format!("{cause}, so changes on disk will take a few seconds to show{advice}")
}
