//! Random things that people, clocks, actions and admins do to a world.

use casework_engine::keys::{Digest, KeyLetter, Payload, Sent};
use casework_engine::view::CaseView;
use casework_engine::{
    Actor, Address, Birth, CallFailure, CaseId, CaseLetter, Command, Id, Instruction, Json, Mend, NewChild,
    OperationItem, Requirement, Resolution, Route, Verb, Version,
};
use casework_model::{DEPENDENCY_QUEUE, SLA_QUEUE};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::apps::{CASE_ACTIONS, RESOLUTIONS, SIGNALS, SLAS, STAGES, STATUSES, TICKETS, TOP_IDS, TYPES, pick};
use crate::world::World;

const MINUTE: i64 = 60_000;

/// Does one thing, and says what. What is drawn never depends on ids, which budgets may change.
pub fn disturb(world: &mut World, rng: &mut Rng) -> String {
    let ids = world.ids();
    let unborn = TOP_IDS.into_iter().map(id).find(|id| !ids.contains(id));
    if let Some(id) = unborn.filter(|_| ids.is_empty() || rng.u8(..6) == 0) {
        return create(world, rng, id);
    }
    let drawn = &ids[rng.usize(..ids.len())];
    let case = if rng.bool() { drawn.top() } else { drawn.clone() };
    let view = world.view(&case);
    match rng.u8(..20) {
        0..=2 => {
            world.now = world.now.plus_millis(pick(rng, &[20, 60, 60, 120, 1440]) * MINUTE);
            format!("the time is {}", world.now)
        }
        3..=4 if !world.calls.is_empty() => reply(world, rng),
        5..=7 => mend(world, rng, &case, &view),
        8 if rng.bool() => {
            world.catalog.paused =
                rng.bool().then(|| pick(rng, &[SLA_QUEUE, DEPENDENCY_QUEUE]).into()).into_iter().collect();
            format!("paused: {:?}", world.catalog.paused)
        }
        _ => {
            let actor = Actor::Operator(pick(rng, &["ana", "ana", "ana", "ben"]).into());
            let instruction = match verb(rng, &view) {
                Some(verb) => Instruction::Command(Command { actor, revision: Some(view.revision), verb }),
                None => {
                    Instruction::Adopt(actor, vec![NewChild { case_type: pick(rng, &TYPES[1..]).into(), key: None }])
                }
            };
            let text = format!("{case}: {instruction:?}");
            format!("{text}: {:?}", world.command(&case, instruction))
        }
    }
}

fn id(text: &str) -> CaseId {
    CaseId::parse(text).unwrap()
}

fn requirement(rng: &mut Rng) -> Requirement {
    Requirement { case: id(pick(rng, &TOP_IDS)), status: rng.bool().then(|| pick(rng, &RESOLUTIONS).into()) }
}

fn create(world: &mut World, rng: &mut Rng, id: CaseId) -> String {
    let case_type = pick(rng, &[TYPES[0], TYPES[0], TYPES[1]]);
    let mut birth = Birth::top_level(id.clone(), case_type.into(), Version(1), Actor::Operator("ana".into()));
    let (wide, padding) = (vec![json!({}); pick(rng, &[0, 1, 3, 3, 3, 52])], "x".repeat(pick(rng, &[0, 0, 8300])));
    birth.data = Json::from(json!({"n": 0, "list": [{}, {}], "wide": wide, "padding": padding}));
    let needed = requirement(rng);
    if let Ok(status) = world.standing(&needed.case).of_dependency(&needed.case) {
        birth.depends_on.push((needed, status));
    }
    world.create(birth);
    format!("{id} is created")
}

/// Sends a signal by key, and says which.
pub fn send(world: &mut World, rng: &mut Rng) -> String {
    let (signal, key) = (pick(rng, &SIGNALS), pick(rng, &["0", "0", "1"]));
    let sent = Sent {
        teams: None,
        created: None,
        trace: None,
        moment: world.moment(),
        expires_at: world.now.plus_millis(pick(rng, &[30, 3000]) * MINUTE),
        id: rng.bool().then(|| pick(rng, &["m1", "m2", "m3"]).into()),
        actor: Actor::Operator(pick(rng, &["ana", "ben"]).into()),
        may_update: true,
    };
    let letter = KeyLetter::Send { signal: signal.into(), key: key.into(), sent, payload: Payload::default() };
    world.deliver(letter.to(Digest::of(signal, key), world.now));
    format!("{letter:?}")
}

/// Takes a case action or adds a note, and says which. An action that is listed must be accepted, and no other.
pub fn act(world: &mut World, rng: &mut Rng) -> String {
    let Some(case) = rng.choice(world.ids()) else { return "nothing".into() };
    let (action, view) = (pick(rng, &CASE_ACTIONS), world.view(&case));
    let (verb, is_offered) = match rng.u8(..5) {
        0 => (Verb::Note { text: "x".repeat(pick(rng, &[1, 2100])) }, None),
        _ => {
            let verb = Verb::Act { action: action.into(), data: rng.bool().then(|| json!({"n": 1})) };
            // What is due comes first, and may change what is offered.
            (verb, (!world.has_work(&case)).then(|| view.actions.iter().any(|offered| offered.name == action)))
        }
    };
    let text = format!("{case}: {:.80}", format!("{verb:?}"));
    let command = Command { actor: Actor::Operator("ana".into()), revision: None, verb };
    let outcome = world.command(&case, Instruction::Command(command));
    assert!(is_offered.is_none_or(|is_offered| is_offered == outcome.is_ok()), "{text}: {outcome:?}");
    format!("{text}: {outcome:?}")
}

fn reply(world: &mut World, rng: &mut Rng) -> String {
    let order = world.calls.remove(rng.usize(..world.calls.len()));
    let failure = CallFailure { had_no_effect: rng.clone().fork().bool(), ..CallFailure::new("failed".into()) };
    let result = if rng.u8(..3) > 0 { Ok(Json::of(&rng.u8(..10))) } else { Err(Box::new(failure)) };
    let letter = CaseLetter::CallEnded {
        call: order.call,
        queue: "standard".into(),
        result,
        idempotency_key: Some(order.idempotency_key),
        trace: None,
    };
    let text = format!("{}: {letter:?}", order.case);
    world.tell(&order.case, letter);
    text
}

fn mend(world: &mut World, rng: &mut Rng, case: &CaseId, view: &CaseView) -> String {
    let item = rng.choice(&view.broken).map(|item| Id(item.id.rsplit(':').next().unwrap().parse().unwrap()));
    let mend = match (rng.u8(..8), item) {
        (0..=1, Some(item)) => Mend::Retry(item),
        (2..=5, Some(item)) => Mend::Skip(item),
        (6, _) => Mend::Recalculate(None),
        _ => Mend::Migrate { from: Version(view.version), to: Version(3 - view.version) },
    };
    let text = format!("{case}: {mend:?}");
    let item = OperationItem { operation: Address::parse("all!operation"), position: rng.u64(..), started_at: None };
    world.tell(case, CaseLetter::Operate { item, actor: Actor::Operator("admin".into()), mend });
    text
}

fn patch(rng: &mut Rng) -> Value {
    match rng.u8(..6) {
        0 => json!({"list": []}),
        1 => json!({"gap": pick(rng, &[Some(true), None])}),
        _ => json!({"n": rng.u8(..9)}),
    }
}

/// `None` stands for adopting a child, which is not a verb.
fn verb(rng: &mut Rng, view: &CaseView) -> Option<Verb> {
    let time = pick(rng, &["2027-01-04T10:30:00Z", "2027-01-09T00:00:00Z"]);
    if let Some(chosen) = rng.choice(&view.assignments).filter(|_| rng.bool()) {
        let assignment = Id(chosen.id.parse().unwrap());
        return Some(match (rng.u8(..10), chosen.actions.is_empty()) {
            (0, _) => Verb::Reassign { assignment, route: Route::Workbasket("w".into()) },
            (1, true) => Verb::RescheduleTimer { assignment, until: time.into() },
            (_, true) => Verb::Continue { assignment, data: None },
            (1, false) => Verb::Claim { assignment, workbaskets: vec!["w".into()] },
            (draw, false) => {
                let action = if draw == 2 { "note" } else { "submit" }.into();
                Verb::Perform { assignment, action, data: rng.bool().then(|| patch(rng)) }
            }
        });
    }
    Some(match rng.u8(..15) {
        0..=8 if view.resolved_at.is_some() => Verb::Reopen { stage: rng.bool().then(|| pick(rng, &STAGES).into()) },
        0 => Verb::Update { data: patch(rng) },
        1..=2 => Verb::SetStatus { status: pick(rng, &STATUSES).into() },
        3 => Verb::ChangeStage { stage: pick(rng, &STAGES).into() },
        4..=5 => Verb::Resolve(Resolution {
            status: pick(rng, &RESOLUTIONS).into(),
            cascade: rng.bool().then(|| Resolution::WITHDRAWN.into()),
            cancel_spin_offs: rng.bool(),
        }),
        6 => return None,
        7 => Verb::Dependencies {
            add: Vec::from_iter(rng.bool().then(|| requirement(rng))),
            remove: view.dependencies.iter().filter(|_| rng.bool()).map(|dependency| id(&dependency.case)).collect(),
        },
        8 => Verb::RescheduleSla {
            sla: pick(rng, &SLAS).into(),
            id: None,
            goal_at: None,
            deadline_at: Some(time.into()),
        },
        9..=10 => Verb::RaiseTicket { ticket: pick(rng, &TICKETS).into() },
        11..=12 => {
            Verb::Signal { signal: pick(rng, &SIGNALS).into(), data: rng.bool().then(|| patch(rng)), may_update: true }
        }
        13 => Verb::Lock,
        _ => Verb::Unlock { force: rng.bool(), holder: None },
    })
}
