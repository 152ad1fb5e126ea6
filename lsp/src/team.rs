//! Messages, claims and proposals.

use selvage_folder::Local;
use selvage_folder::grants::{Approve, ListProposals, Proposal, Reject, ShowProposal};
use selvage_folder::team::{Quote, Say, TeamEvent, Urgency};
use selvage_protocol::RoomPath;
use selvage_protocol::text::printable;
use serde::Deserialize;
use serde_json::{Value, json};
use tower_lsp_server::ls_types::{CodeActionOrCommand, Range, Uri};

use crate::actions::action;
use crate::bridge::{Bridge, Errand, Seat};
use crate::document::place;

/// A menu has room for few; the rest move up as these are answered.
const MOST_OFFERED_PROPOSALS: usize = 3;

impl Bridge {
    pub(crate) fn take_team_event(&mut self, event: TeamEvent) {
        self.redraw_soon();
        let Some(Seat { team, editor, .. }) = &self.seat else { return };
        match event {
            TeamEvent::Message(message) => {
                let me = editor.session().room().lock().me();
                // The same user may also speak from a shell or the viewer.
                if message.from == me {
                    return;
                }
                if message.urgency == Urgency::High {
                    self.client.warn(&message)
                } else {
                    self.client.tell(&message)
                }
                team.mark_read();
            }
            TeamEvent::Returned(line) => {
                self.client.tell(line);
                team.mark_read();
            }
            _ => {}
        }
    }

    pub(crate) fn show_patch(&mut self, name: &str, patch: &str) {
        let safe = |line: &str| line.split('\t').map(printable).collect::<Vec<_>>().join("\t") + "\n";
        if let Err(error) = self.show_text(name, &patch.lines().map(safe).collect::<String>()) {
            self.client.warn(error);
        }
    }

    /// Asks what waits already. The keeper pushes every later change, and an alert for each new one.
    pub(crate) fn list_proposals(&mut self) {
        if let Ok((seat, local)) = self.keeper() {
            seat.errands.spawn(async move {
                Ok(Errand::Listed(local.ask(&ListProposals {}).await.unwrap_or_default()))
            });
        }
    }

    /// The claim on a buffer's file, in words.
    pub(crate) fn claim_on(&self, uri: &Uri) -> Option<String> {
        let Seat { team, editor, .. } = self.seat.as_ref()?;
        let path = editor.buffer(uri)?.path().as_str();
        let claim = team.claim_on(path)?;
        Some(format!("claimed by {}: {}", team.label(&claim.owner), printable(&claim.reason)))
    }

    /// Warns once for each claim that the user types in. A person is never blocked.
    pub(crate) fn typed_in(&mut self, path: &RoomPath) {
        let Some(Seat { team, warned_claims, .. }) = &mut self.seat else { return };
        team.note_activity();
        if let Some(claim) = team.may_write(path.as_str()).err().and_then(|_| team.claim_on(path.as_str()))
            && warned_claims.insert((claim.owner.id.clone(), claim.glob.as_str().to_owned()))
        {
            let owner = team.label(&claim.owner);
            self.client.warn(format!(
                "{owner} has claimed {path} ({}); your typing still goes through",
                claim.reason
            ));
        }
    }

    pub(crate) fn team_actions(&self, uri: &Uri, range: Range) -> Vec<CodeActionOrCommand> {
        let Some(seat) = &self.seat else { return Vec::new() };
        let mut actions = Vec::new();
        for proposal in seat.proposals.iter().take(MOST_OFFERED_PROPOSALS) {
            let (Proposal { id, added, removed, .. }, change) = (proposal, describe(proposal));
            actions.push(action(
                &format!("Review {change} (+{added} -{removed})"),
                "selvage.review",
                [json!(id)],
            ));
            actions.push(action(&format!("Approve {change}"), "selvage.approve", [json!(id)]));
            if proposal.is_local {
                let title = format!("Approve {change}, and always allow that there");
                actions.push(action(&title, "selvage.approve", [json!(id), json!(true)]));
            }
            actions.push(action(&format!("Reject {change}"), "selvage.reject", [json!(id)]));
        }
        if seat.editor.buffer(uri).is_some() {
            actions.push(action(
                "Send the selection to the room",
                "selvage.send",
                [json!(uri), json!(range)],
            ));
        }
        actions
    }

    pub(crate) fn say(&mut self, text: &str, quote: Option<Quote>) -> Result<(), String> {
        let seat = self.seated()?;
        let (team, mut say) = (seat.team.clone(), Say::new(text));
        say.quote = quote;
        seat.errands.spawn(async move { Ok(Errand::Done(team.say(say).await?.to_string())) });
        Ok(())
    }

    /// Says the selected text, or with none selected its line, and where it is.
    pub(crate) fn send_selection(&mut self, arguments: &[Value]) -> Result<(), String> {
        let (uri, range) =
            <(Uri, Range)>::deserialize(json!(arguments)).map_err(|_| "give a URI and a range")?;
        let buffer = self.seated()?.editor.buffer(&uri).ok_or("that file is not in the room")?;
        let (path, view) = (buffer.path().clone(), buffer.reconciler().view());
        let (start, end) =
            (place(view, range.start.min(range.end)).0, place(view, range.start.max(range.end)).0);
        let line = view.char_to_line(start);
        let text = String::from(if end > start + 1 { view.slice(start..end) } else { view.line(line) });
        self.say("Look at this", Some(Quote::new(path, line + 1, text.trim_end_matches('\n'))))
    }

    pub(crate) fn review(&mut self, id: Option<&str>) -> Result<(), String> {
        let (id, (seat, local)) = (self.proposal(id)?, self.keeper()?);
        seat.errands.spawn(async move {
            Ok(Errand::Patch("proposal.diff", local.ask(&ShowProposal { id }).await?.patch()))
        });
        Ok(())
    }

    pub(crate) fn approve(&mut self, id: Option<&str>, always: bool) -> Result<(), String> {
        let (id, (seat, local)) = (self.proposal(id)?, self.keeper()?);
        seat.errands
            .spawn(async move { Ok(Errand::Done(local.ask(&Approve::new(id, always)).await?.to_string())) });
        Ok(())
    }

    pub(crate) fn reject(&mut self, id: Option<&str>, reason: Option<&str>) -> Result<(), String> {
        let (id, (seat, local)) = (self.proposal(id)?, self.keeper()?);
        let reject = Reject::new(id, reason.map(str::to_owned));
        seat.errands.spawn(async move { Ok(Errand::Done(local.ask(&reject).await?.to_string())) });
        Ok(())
    }

    pub(crate) fn take_proposals(&mut self, proposals: Vec<Proposal>) {
        let Some(seat) = &mut self.seat else { return };
        let is_new = |proposal: &&Proposal| seat.proposals.iter().all(|known| known.id != proposal.id);
        if let Some(newest) = proposals.iter().rfind(is_new).filter(|_| !self.plugin.is_present()) {
            self.client.warn(format!("{} waits for your answer; see the code actions", describe(newest)));
        }
        seat.proposals = proposals;
    }

    /// The id given, or that of the only proposal.
    fn proposal(&mut self, id: Option<&str>) -> Result<String, String> {
        match (id, self.seated()?.proposals.as_slice()) {
            (Some(id), _) => Ok(id.to_owned()),
            (None, [only]) => Ok(only.id.clone()),
            (None, []) => Err("no proposal is waiting".to_owned()),
            (None, _) => Err("several proposals are waiting; choose one among the code actions".to_owned()),
        }
    }

    pub(crate) fn keeper(&mut self) -> Result<(&mut Seat, Local), String> {
        let seat = self.seated()?;
        let local = seat.editor.session().attachment().local().map_err(|refusal| refusal.message)?;
        Ok((seat, local))
    }
}

fn describe(Proposal { author, paths, .. }: &Proposal) -> String {
    match paths.as_slice() {
        [path] => format!("{}'s change to {path}", author.name),
        paths => format!("{}'s change to {} files", author.name, paths.len()),
    }
}
