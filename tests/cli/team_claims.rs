//! Claims, between real seats, a mirror and a shell.

use futures_util::future::join_all;
use selvage_folder::{
    messages::{Changeset, FileChange},
    team::{Recall, Remember, Say, Urgency, code},
};
use selvage_protocol::{Options, RoomPath, SeatKind};

use crate::{
    support::{Finished, Process, Sandbox, wait_until},
    team_support::{Project, assert_has, claim_of},
};

#[test]
fn of_four_overlapping_claims_exactly_one_wins_two_hundred_times() {
    let project = Project::host(&[], &[]);
    let names = ["claude-1", "claude-2", "codex-1", "codex-2"];
    let agents = names.map(|name| project.agent(name));
    let patterns = ["/auth/**", "auth", "**/*.rs", "auth/log?n.rs"];
    for round in 0..200 {
        let race = (0..4).map(|index| agents[index].claim(claim_of(patterns[(index + round) % 4])));
        let outcomes = project.wait(join_all(race));
        assert_eq!(outcomes.iter().filter(|outcome| outcome.is_ok()).count(), 1, "{outcomes:?}");
        let winner = outcomes.iter().position(Result::is_ok).unwrap();
        for (agent, outcome) in agents.iter().zip(&outcomes) {
            assert_eq!(agent.may_write("auth/login.rs").is_ok(), outcome.is_ok());
            if let Err(refusal) = outcome {
                assert_eq!(refusal.code, code::CLAIMED);
                assert_has(&refusal.message, &[names[winner], "rework"]);
            }
        }
        project.wait(agents[winner].release(Vec::new())).unwrap();
    }
}

#[test]
fn messages_claims_and_decisions_survive_the_hosts_crash() {
    let mut project = Project::host(&[], &[]);
    let (claude, codex) = (project.agent("claude-1"), project.agent("codex-1"));
    project.wait(claude.claim(claim_of("auth"))).unwrap();
    project.run("", &["claim", "README.md"]).success();
    let said = Say::new("before");
    project.wait(claude.say(said.clone())).unwrap();
    project.wait(claude.remember(Remember::new("Tokens expire hourly", "auth"))).unwrap();

    project.crash_and_restart();
    for agent in [&claude, &codex] {
        wait_until("it is back", || project.wait(agent.who_owns("auth")).is_ok());
        agent.wait_until_live();
    }
    // As a seat does whose answer was lost in the crash.
    assert_eq!(project.wait(claude.say(said)).unwrap().message.id, 1);
    project.wait(claude.say(Say::new("after"))).unwrap();
    wait_until("both are unread", || {
        codex.unread().iter().map(|message| &*message.text).eq(["before", "after"])
    });
    assert_eq!(codex.claimed(), ["claude-1 auth", "ada README.md"]);
    assert_eq!(project.wait(codex.claim(claim_of("auth/new.rs"))).unwrap_err().code, code::CLAIMED);
    assert_eq!(project.wait(codex.recall(Recall::new("token"))).unwrap().decisions[0].author, "claude-1");
}

#[test]
fn the_host_refuses_an_agent_inside_a_claim_unless_forced_and_never_a_person() {
    let project = Project::host(&[], &[]);
    let (owner, agent) = (project.agent("claude-1"), project.agent("codex-1"));
    let person = project.enter(Options::new("bo", SeatKind::Editor).unwrap());
    project.wait(owner.claim(claim_of("/auth/**"))).unwrap();
    let path = |path| RoomPath::new(path).unwrap();
    let create = |name| {
        Changeset::new(
            "",
            vec![FileChange::Write { path: path(name), base: None, text: "new\n".into(), executable: None }],
        )
    };
    let moving_out =
        Changeset::new("", vec![FileChange::Move { from: path("auth/login.rs"), to: path("login.rs") }]);
    for changeset in [create("auth/agent.rs"), moving_out] {
        let refusal = project.wait(agent.room.ask(&changeset)).unwrap_err();
        assert_has(&refusal.message, &["claimed by claude-1 for \"rework\""]);
    }
    project.wait(owner.room.ask(&create("auth/owner.rs"))).unwrap();
    project.wait(person.room.ask(&create("auth/person.rs"))).unwrap();
    assert!(person.may_write("auth/person.rs").is_err() && owner.unread().is_empty());

    let mut forced = create("auth/agent.rs");
    forced.force = true;
    project.wait(agent.room.ask(&forced)).unwrap();
    project.wait(owner.wait_for_message());
    assert_eq!(owner.unread()[0].urgency, Urgency::High);
    assert_has(&owner.take_news().unwrap(), &["codex-1 (agent) to you", "forced", "auth/agent.rs"]);
    wait_until("all are written", || {
        ["owner", "person", "agent"].iter().all(|name| project.read(&format!("auth/{name}.rs")) == "new\n")
    });

    project.agent("codex-2").force(&path("auth/login.rs"));
    let typist = project.agent("codex-3");
    typist.force(&path("auth/login.rs"));
    wait_until("the owner is told", || owner.unread().iter().any(|message| message.from.name == "codex-3"));
}

#[test]
fn a_claim_is_renewed_by_typing_and_ends_on_expiry_or_departure_but_not_on_a_reconnect() {
    let project = Project::host(&[], &[]);
    let [watcher, leaver, returner] = ["watcher", "leaver", "returner"].map(|name| project.agent(name));
    let mut brief = claim_of("README.md");
    brief.ttl_minutes = Some(0.1);
    let first_end = project.wait(watcher.claim(brief)).unwrap().claims[0].expires;
    wait_until("typing renews it", || {
        project.type_into(&watcher, "README.md", "x");
        watcher.claims()[0].expires > first_end
    });

    let mut lasting = claim_of("lasting");
    lasting.is_lasting = true;
    project.wait(leaver.claim(lasting)).unwrap();
    project.wait(leaver.claim(claim_of("left"))).unwrap();
    project.wait(returner.claim(claim_of("kept"))).unwrap();
    project.wait(returner.room.leave());
    let _returned = project.enter(returner.options.clone());
    project.wait(leaver.room.leave());
    wait_until("two claims end", || watcher.claimed() == ["leaver lasting", "returner kept"]);
    assert_has(&project.enter(leaver.options.clone()).take_news().unwrap(), &["your claim on left ended"]);
}

#[test]
fn the_commands_work_from_a_mirrors_subfolder_and_say_when_the_host_is_away() {
    let mut project = Project::host(&[(".selvage/team.toml", "[scopes]\nada = [\"auth/**\"]\n")], &[]);
    let machine = Sandbox::new();
    let mut mirror = Process::spawn(&mut machine.selvage(&[
        "join",
        &project.link.invite(),
        "copy",
        "--headless",
        "--name",
        "bo",
    ]));
    mirror.stdout.take_through("mirror: ");
    let bo =
        |arguments: &[&str]| Finished::run(machine.selvage(arguments).current_dir(machine.path("copy/auth")));

    let claimed = bo(&["claim", "*.rs", "../README.md", "/docs/", "-m", "tidy", "--ttl", "90"]).success();
    assert_has(&claimed, &["Claimed auth/*.rs, README.md, docs/** for 90 min", "ada looks after auth/**"]);
    let refused = project.run("", &["claim", "auth"]);
    assert_eq!(refused.code, Some(1));
    assert_has(&refused.stderr, &["auth/*.rs is claimed by bo for \"tidy\""]);
    let absolute = project.path("auth/login.rs");
    assert_has(
        &project.run("", &["who", absolute.to_str().unwrap()]).success(),
        &["auth/login.rs: someone else", "ada looks after"],
    );
    assert_has(&bo(&["who", ".", "--json"]).success(), &["\"may_write\":true"]);
    assert_eq!(bo(&["release", "."]).success(), "Released auth/*.rs. You still have README.md, docs/**.");
    assert_has(&bo(&["claim", "../../x"]).stderr, &["outside the room"]);
    assert_has(&bo(&["claim", "x", "--ttl", "0"]).stderr, &["at most 1440 minutes"]);

    assert_has(
        &bo(&["remember", "Hash with argon2", "--scope", ".", "--tag", "a,b"]).success(),
        &["bo", "scope auth, tags a, b"],
    );
    wait_until("the mirror has the file", || {
        std::fs::read_to_string(machine.path("copy/.selvage/decisions.jsonl")).is_ok()
    });
    project.host.kill();
    wait_until("the mirror knows", || !bo(&["status", "--json"]).success().contains("\"live\""));
    assert_has(&bo(&["say", "anyone?"]).stderr, &["needs the room's host"]);
    assert_has(&bo(&["recall", "argon2"]).success(), &["Hash with argon2"]);
    assert_has(&project.run("", &["say", "anyone?"]).stderr, &["selvage host"]);
}
