//! Writes that wait for a person.

use std::time::Duration;

use selvage_folder::grants;

use super::{Call, Effect, Kind, Parameter, Tool, wait};
use crate::{
    answer::{Answer, Cause, Outcome},
    session::{Proposal, Session},
};

/// Long enough for someone who is watching, and well short of any client's patience.
const QUICK_ANSWER: Duration = Duration::from_secs(8);

pub(super) const WAIT_FOR_APPROVAL: Tool = Tool {
    name: "wait_for_approval",
    title: "Wait for approval",
    description: "Get the result of a write that answered `pending`: approved and applied, rejected, or still \
        pending. Only a person can approve. Until then the file is unchanged, so do not repeat the write; \
        do other work, or call this again.",
    parameters: &[Parameter::required("id", Kind::Text, "The id in the pending answer."), wait::TIMEOUT],
    effect: Effect::AwaitsWrite,
    run: |call| Box::pin(wait_for_approval(call)),
};

async fn wait_for_approval(call: Call) -> Outcome {
    let session = call.agent.session().await?;
    answer_to(&call, &session, call.arguments.text("id").trim(), wait::patience(&call)).await
}

/// What a write answers once it has become a proposal.
pub(super) async fn quick_answer(call: &Call, session: &Session, Proposal(id): Proposal) -> Outcome {
    // The proposal stands even if its keeper has just gone, and the agent needs its id.
    match answer_to(call, session, &id, QUICK_ANSWER).await {
        Err(failure) if ![Cause::Rejected, Cause::BadChange].contains(&failure.cause) => Ok(pending(&id)),
        outcome => outcome,
    }
}

async fn answer_to(call: &Call, session: &Session, id: &str, patience: Duration) -> Outcome {
    let access = session.access();
    let answer = tokio::select! {
        answer = access.wait_for_answer(id, patience) => answer?,
        () = call.context.ct.cancelled() => return Ok(pending(id)),
        () = session.over.cancelled() => return Ok(pending(id)),
        () = call.agent.client.gone.cancelled() => return Ok(pending(id)),
        never = wait::send_progress(call, patience) => match never {},
    };
    match answer {
        grants::Answer::Approved(_) => Ok(format!("{answer}: proposal {id}").into()),
        grants::Answer::Rejected { reason } => {
            let reason = reason.map(|reason| format!(", saying {reason:?}")).unwrap_or_default();
            Err(Cause::Rejected
                .because(format!("a person turned down proposal {id}{reason}; nothing was changed")))
        }
        grants::Answer::Unfit { .. } => Err(Cause::BadChange.because(format!("proposal {id} was {answer}"))),
        _ => Ok(pending(id)),
    }
}

fn pending(id: &str) -> Answer {
    format!(
        "pending: proposal {id} waits for a person's approval, and nothing is changed yet. Do not repeat the \
         write; wait_for_approval with id \"{id}\" gives the result"
    )
    .into()
}
