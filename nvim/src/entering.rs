//! Getting into the room that the plugin asks for.

use selvage_folder::{HostOptions, Local, MirrorOptions, editor::Session, person};
use selvage_protocol::{Options, Refusal, SeatKind, mask_links, text::printable};

use crate::{
    channel::{Channel, Outbox},
    messages::{Entry, Order, Report, Way},
};

/// What the user names in place of a relay, to overrule the configuration file.
const BUILT_IN_RELAY: &str = "none";

/// Enters, or tells the plugin why not. It gives up when Neovim does.
pub(crate) async fn enter(channel: &mut Channel) -> Option<(Session, Entry)> {
    let Some(Report::Enter(entry)) = channel.next().await else { return None };
    let outbox = channel.outbox.clone();
    // Buffers are reported afresh once the room is entered.
    let turn_away = async {
        while let Some(report) = channel.next().await {
            if let Report::Ask { id, .. } = report {
                outbox.reply(id, Err(Refusal::new(Refusal::BUSY, "still getting into the room")));
            }
        }
    };
    let outcome = tokio::select! {
        outcome = start(&entry, &outbox) => outcome,
        () = turn_away => return None,
    };
    match outcome {
        Ok(session) => {
            outbox.send(Order::Entered {
                root: session.root().to_owned(),
                keeps_folder: session.keeps_folder(),
            });
            Some((session, entry))
        }
        Err(refusal) => {
            outbox.send(Order::Failed { reason: printable(&mask_links(&refusal.message)).into_owned() });
            None
        }
    }
}

async fn start(entry: &Entry, outbox: &Outbox) -> Result<Session, Refusal> {
    let seat = person(entry.name.as_deref(), SeatKind::Editor).map_err(unfit)?;
    match entry.way {
        Way::Wait => Session::wait(&entry.directory, seat).await,
        Way::Find => Session::attach(&entry.directory, seat).await,
        Way::Join => join(entry.link.as_deref().unwrap_or_default(), entry, seat, outbox).await,
        Way::Host => {
            let mut options = HostOptions::new(&entry.directory, seat);
            options.server = match entry.server.as_deref() {
                Some(BUILT_IN_RELAY) => None,
                Some(url) => Some(url.parse().map_err(unfit)?),
                None => selvage_folder::default_server().map_err(unfit)?,
            };
            Session::host(options).await
        }
        Way::Attach => match Session::attach(&entry.directory, seat.clone()).await {
            Err(refusal) if refusal.code == Local::NOT_RUNNING => match std::env::var("SELVAGE_INVITE") {
                Ok(link) if !link.is_empty() => join(&link, entry, seat, outbox).await,
                _ => Err(unfit("this folder is in no room; use :SelvageJoin LINK, or :SelvageHost")),
            },
            outcome => outcome,
        },
    }
}

async fn join(link: &str, entry: &Entry, seat: Options, outbox: &Outbox) -> Result<Session, Refusal> {
    let options = MirrorOptions::new(link.parse().map_err(unfit)?, entry.mirror.clone(), seat);
    let outbox = outbox.clone();
    Session::join(options, move |done, total| outbox.send(Order::Progress { done, total })).await
}

fn unfit(error: impl std::fmt::Display) -> Refusal {
    Refusal::new(Session::CANNOT_START, error)
}
