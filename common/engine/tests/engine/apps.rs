//! Random valid applications that use every shape. Many of their steps fail at run time, on purpose.

use fastrand::Rng;
use serde_json::{Value, json};

pub const TYPES: [&str; 3] = ["Top", "Middle", "Leaf"];
pub const STAGES: [&str; 6] = ["A", "B", "Detour", "Blocked", "next", "return"];
pub const STATUSES: [&str; 3] = ["Open", "Paused", "Ready"];
pub const RESOLUTIONS: [&str; 2] = ["Resolved-Completed", "Resolved-Other"];
pub const TICKETS: [&str; 4] = ["X", "Y", "AllCoveredResolved", "DependencyFailed"];
pub const SIGNALS: [&str; 2] = ["p", "q"];
pub const CASE_ACTIONS: [&str; 3] = ["x", "y", "z"];
pub const SLAS: [&str; 3] = ["s0", "s1", "s2"];
/// Named by an expression, an SLA with `advance` gets past the checker where there is no task. The last one fails.
const COMPUTED_SLAS: [&str; 4] = ["='s' + '0'", "='s' + '1'", "='s' + '2'", "=data.gap"];
pub const TOP_IDS: [&str; 4] = ["C0", "C1", "C2", "C3"];
/// Between them they read every kind of thing that can change. Several fail at times.
const STANDING_CONDITIONS: [&str; 9] = [
    "=data.n % 2 == 1",
    "=data.n > 2",
    "=data.gap",
    "=has(data.half.done) || size(data.list) == 0",
    "=case.status == 'Ready' || case.stage == 'B'",
    "=case.urgency > 12",
    "=case.dependencies.exists(it, it.satisfied)",
    "=has(params.p) || action == 'submit'",
    "='result' in data",
];
const FLOWS: [&str; 3] = ["f0", "f1", "f2"];

pub fn pick<T: Copy>(rng: &mut Rng, among: &[T]) -> T {
    among[rng.usize(..among.len())]
}

/// Two versions, which differ in their SLAs, in one named flow, and in where each step stands.
pub fn versions(seed: u64) -> [Value; 2] {
    [0, 1].map(|version| {
        let author = |part: u64, varies: bool| Author {
            rng: Rng::with_seed(seed << 16 | part << 1 | if varies { version } else { 0 }),
            shifted: version == 1,
        };
        let named = |names: [&str; 3], make: &dyn Fn(usize) -> Value| -> Value {
            names.into_iter().enumerate().map(|(at, name)| (name, make(at))).collect()
        };
        let flow = |at| author(at as u64, at == 1).steps(Site { depth: 1, first_flow: at, ..Site::default() });
        json!({
            "loop_limit": 3,
            "actions": {"a": null},
            "calendars": {"office": {"hours": {"mon-fri": if version == 0 { "09:00-17:00" } else { "10:00-12:00" }}}},
            "flows": named(FLOWS, &flow),
            "slas": named(SLAS, &|at| author(10 + at as u64, at > 0).sla()),
            "case_types": named(TYPES, &|at| {
                let mut case_type = author(20 + at as u64, false).case_type(at);
                let action = |number| author((30 + 3 * at + number) as u64, number == 2).case_action();
                case_type["case_actions"] = named(CASE_ACTIONS, &action);
                let site = Site { escalation: true, on_resolve: true, depth: 1, ..Site::default() };
                case_type["on_resolve"] = author(50 + at as u64, at == 1).maybe(2, |this| this.steps(site));
                case_type
            }),
        })
    })
}

struct Author {
    rng: Rng,
    shifted: bool,
}

#[derive(Clone, Copy, Default)]
struct Site {
    depth: u8,
    escalation: bool,
    on_resolve: bool,
    /// Whether `data.wide`, which can be long enough to need pages, may be gone through.
    wide: bool,
    first_flow: usize,
}

impl Author {
    fn pick<T: Copy>(&mut self, among: &[T]) -> T {
        pick(&mut self.rng, among)
    }

    /// The value once in so many times, else `null`, which counts as not written.
    fn maybe(&mut self, odds: u8, make: impl FnOnce(&mut Self) -> Value) -> Value {
        if self.rng.u8(..odds) == 0 { make(self) } else { Value::Null }
    }

    fn maybe_of(&mut self, odds: u8, among: &[&str]) -> Value {
        self.maybe(odds, |this| this.pick(among).into())
    }

    fn condition(&mut self, odds: u8) -> Value {
        self.maybe_of(odds, &["=data.n % 2 == 0", "=data.n < 3", "=data.n >= 0", "=case.status != 'Open'", "=data.gap"])
    }

    /// As [`Self::maybe_of`], but at times a list, which differs between the versions.
    fn slas(&mut self, odds: u8, among: &[&str]) -> Value {
        let first = self.maybe_of(odds, among);
        let second = pick(&mut self.rng.clone().fork(), among);
        match (first.is_null() || first == second, self.shifted) {
            (true, _) => first,
            (false, false) => json!([first, second]),
            (false, true) if second == among[0] => second.into(),
            (false, true) => json!([second, first]),
        }
    }

    fn duration(&mut self) -> &'static str {
        self.pick(&["1h", "2h", "1d"])
    }

    fn case_type(&mut self, position: usize) -> Value {
        let site = Site { wide: position == 0, ..Site::default() };
        let [a, b, detour, blocked, ..] = STAGES;
        json!({
            "stages": [self.stage(a, site), self.stage(b, site)],
            "alternate_stages": [self.stage(detour, site), self.stage(blocked, site)],
            "dependency_stage": self.maybe_of(2, &[blocked]),
            "sla": self.slas(3, &COMPUTED_SLAS[..3]),
            "urgency": self.maybe_of(4, &["=data.n"]),
            "locking": self.maybe_of(8, &["optimistic"]),
            "lock_parent": self.rng.bool(),
            "schema": self.maybe(4, |_| json!({"properties": {"n": {"maximum": 7}}})),
            "result": "=data.n",
            "index": {"n": "=data.n", "urgency": "=case.urgency"},
            "access": match (position, self.shifted) {
                (0, false) | (2, true) => json!({"teams": "=[data.n, 'audit']"}),
                _ => json!({}),
            },
            "on_status": self.maybe_of(5, &["a"]),
            "retain": self.maybe_of(4, &["1d", "=data.gap"]),
        })
    }

    fn case_action(&mut self) -> Value {
        json!({
            "when": self.condition(3),
            "allow": self.maybe_of(4, &["=actor == 'ana'"]),
            "fields": [{"name": "n", "type": "number", "choices": self.maybe_of(3, &["=[1, data.?n.orValue(2)]"])}],
            "steps": self.steps(Site::default()),
        })
    }

    fn stage(&mut self, name: &str, site: Site) -> Value {
        let flows = Vec::from_iter((0..self.rng.u8(1..3)).map(|_| {
            let mut flow = self.either_flow(site);
            (flow["when"], flow["sla"]) = (self.condition(6), self.slas(4, &COMPUTED_SLAS[..3]));
            flow["parallel"] = self.rng.bool().into();
            flow
        }));
        json!({
            "name": name,
            "status": self.maybe_of(2, &["Open", "Paused", "Ready", "Open", "Ready", "=data.gap"]),
            "sla": self.slas(3, &COMPUTED_SLAS),
            "skip_when": self.condition(8),
            "flows": flows,
            "then": self.maybe(3, |this| if this.rng.bool() { this.pick(&["wait", "next"]).into() } else { json!({"resolve": this.resolve()}) }),
        })
    }

    fn sla(&mut self) -> Value {
        let site = Site { escalation: true, depth: 1, ..Site::default() };
        let mut milestone = |key: &str, duration: &str| {
            let urgency = if self.rng.bool() { json!(7) } else { self.maybe_of(2, &["=data.n", "=data.gap"]) };
            json!({key: duration, "urgency": urgency, "do": self.maybe(2, |this| this.steps(site))})
        };
        let (goal, deadline) = (milestone("after", "1h"), milestone("after", "2h"));
        let mut repeats = milestone("every", "5h");
        repeats["times"] = self.maybe(2, |_| 2.into());
        json!({
            "calendar": self.maybe_of(3, &["office"]),
            "start": self.maybe(3, |_| json!({"after": "1h"})),
            "urgency": self.rng.i8(-5..20),
            "goal": goal,
            "deadline": deadline,
            "passed_deadline": self.maybe(2, |_| repeats),
            "pause_on": self.maybe_of(2, &["Paused"]),
            "pause_when": self.rng.clone().fork().choice(0..16).and_then(|at| STANDING_CONDITIONS.get(at)),
        })
    }

    fn either_flow(&mut self, site: Site) -> Value {
        match !site.escalation && self.rng.u8(..4) == 0 {
            true => json!({"flow": self.pick(&FLOWS[site.first_flow..])}),
            false => json!({"steps": self.steps(site)}),
        }
    }

    fn steps(&mut self, site: Site) -> Value {
        let count = self.rng.u8(1..6 - site.depth.min(2));
        let first = self.shifted.then(|| json!({"id": "first"}));
        let steps = (0..count).map(|position| {
            let mut step = self.shape(site, count);
            step["id"] = format!("s{position}").into();
            (step["when"], step["ticket"]) = (self.condition(6), self.maybe_of(5, &TICKETS));
            step["status"] = if site.on_resolve { Value::Null } else { self.maybe_of(5, &STATUSES) };
            step
        });
        let mut steps: Vec<_> = first.into_iter().chain(steps).collect();
        while self.rng.u8(..3) == 0 {
            let inner =
                steps.split_off(usize::from(self.shifted) + self.rng.usize(..steps.len() - usize::from(self.shifted)));
            if !site.escalation && self.rng.bool() {
                steps.extend(self.block(inner));
                continue;
            }
            let (test, id) = (self.pick(&["while", "until"]), format!("loop{}", self.rng.u32(..)));
            let round = json!({test: self.condition(1), "steps": inner});
            steps.push(json!({"id": id, "when": self.condition(6), "loop": round}));
        }
        steps.into()
    }

    /// Some blocks are in only one of the versions.
    fn block(&mut self, steps: Vec<Value>) -> Vec<Value> {
        let key = self.pick(&["='k'", "=data.n % 2", "=case.id", "=case.id + string(data.n)", "=data.gap"]);
        let (id, when) = (format!("block{}", self.rng.u32(..)), self.condition(6));
        if self.rng.u8(..8) == u8::from(self.shifted) {
            return steps;
        }
        vec![json!({"id": id, "when": when, "exclusive": {"key": key, "steps": steps}})]
    }

    fn shape(&mut self, site: Site, count: u8) -> Value {
        let (step, inner) = (format!("s{}", self.rng.u8(..count)), Site { depth: site.depth + 1, wide: false, ..site });
        let list = if site.wide && self.rng.bool() { "data.wide" } else { "data.list" };
        match self.rng.u8(..32) {
            0..=4 if site.on_resolve => json!({"compensate": true}),
            5..=10 | 13 | 26 | 27 if site.on_resolve => json!({"call": {"action": "a", "into": "data.n"}}),
            0..=4 if site.escalation => json!({"advance": "submit"}),
            5..=10 if site.escalation => json!({"reassign": {"workbasket": "late"}}),
            0..=4 => json!({"assignment": {
                "workbasket": self.maybe_of(2, &["w"]),
                "actions": self.maybe_of(4, &["=['submit', 'other']"]),
                "local_actions": ["note"],
                "sla": self.slas(2, &SLAS),
            }}),
            5..=10 => json!({"wait": self.wait()}),
            11..=12 => json!({"create_case": {
                "type": self.pick(&TYPES[if site.wide && list == "data.list" { 1 } else { 2 }..]),
                "for_each": self.maybe_of(2, &[&format!("={list}")]),
                "key": self.maybe_of(5, &["k"]),
                "data": {"n": 0, "list": [{}, {}]},
                "depends_on": self.maybe(4, |this| json!([this.dependency(&["C0", "C1", "1", "2"])])),
            }}),
            13 => json!({"depend_on": [self.dependency(&TOP_IDS)]}),
            14..=15 => {
                let waits = !site.escalation && self.rng.u8(..3) > 0;
                let on_error = if waits { self.maybe_of(3, &[&step]) } else { Value::Null };
                let (into, mut rng) = (self.maybe_of(2, &["data.n"]), self.rng.clone().fork());
                let input = pick(&mut rng, &["=[data.n, params]", "=data.n", "=data.gap"]);
                let undo = (rng.u8(..4) > 0).then(|| json!({"action": "a", "input": input}));
                json!({"call": {"action": "a", "wait": waits, "into": into, "on_error": on_error, "undo": undo}})
            }
            16..=18 => {
                let spin_off = site.escalation || self.rng.u8(..3) == 0;
                json!({"subflow": {
                    "flow": self.pick(&FLOWS[site.first_flow..]),
                    "spin_off": spin_off,
                    "page": self.maybe_of(3, &["data.page", "data.list[0]"]),
                    "into": if spin_off { Value::Null } else { self.maybe_of(2, &["data.result", "data.n.gap"]) },
                    "in_case": self.maybe_of(3, &["=case.parent", "=case.id + '.1'"]),
                }})
            }
            19..=20 if site.depth < 2 => {
                let branches = Vec::from_iter((0..self.rng.u8(..4)).map(|_| self.either_flow(inner)));
                json!({"split_join": {"branches": branches, "join": self.join(site)}})
            }
            21..=22 if site.depth < 2 => {
                let mut split = self.either_flow(Site { depth: 2, ..inner });
                split["over"] = list.into();
                split["join"] = if self.rng.u8(..4) == 0 { "iterate".into() } else { self.join(site) };
                json!({"split_for_each": split})
            }
            23 => json!({"goto": step}),
            24..=25 => json!({"raise_ticket": self.pick(&TICKETS[..2])}),
            26 => json!({"change_stage": format!("='{}'", self.pick(&STAGES))}),
            27 if self.rng.bool() => json!({"resolve": self.resolve()}),
            28 => json!({"end": {"status": self.pick(&["Done", "Good"]), "result": "=data.n"}}),
            29 => json!({"set": {"data.half.done": true, "params.p": 1, "data.x": "=data.gap"}}),
            27 => json!({"compensate": true}),
            _ => json!({"set": {"data.n": "=data.n + 1"}}),
        }
    }

    fn dependency(&mut self, among: &[&str]) -> Value {
        json!({"case": self.pick(among), "status": self.maybe_of(2, &RESOLUTIONS)})
    }

    fn join(&mut self, site: Site) -> Value {
        let if_unmet = self.maybe_of(2, &["continue"]);
        let rest = if site.escalation { Value::Null } else { self.maybe_of(2, &["leave"]) };
        match self.rng.u8(..5) {
            0 => "any".into(),
            1 => json!({"count": 2, "status": self.maybe_of(2, &["Good"]), "if_unmet": if_unmet, "rest": rest}),
            2 => json!({"when": "=size(branches) > 1", "if_unmet": if_unmet, "rest": rest}),
            _ => "all".into(),
        }
    }

    fn resolve(&mut self) -> Value {
        let (children, spin_offs) = (self.maybe_of(2, &["cascade"]), self.maybe_of(2, &["cancel"]));
        json!({"status": self.pick(&RESOLUTIONS), "children": children, "spin_offs": spin_offs})
    }

    fn wait(&mut self) -> Value {
        let mut wait = match self.rng.u8(..8) {
            0..=1 => json!({"timer": self.duration(), "calendar": self.maybe_of(3, &["office"])}),
            2 => json!({"until": "2027-01-04T12:00:00Z"}),
            3 => json!({"children": "resolved"}),
            4 => json!({"signal": self.pick(&SIGNALS)}),
            _ => json!({"cases": {
                "type": &TYPES[self.rng.usize(..3)..],
                "status": self.maybe_of(2, &["Ready", "Resolved-Completed"]),
                "match": self.maybe_of(2, &["any"]),
                "scope": self.maybe_of(2, &["parent", "top"]),
                "after_wait_begins": self.rng.u8(..3) == 0,
                "if_none": self.maybe_of(4, &["continue"]),
                "if_impossible": self.maybe_of(3, &["continue"]),
            }}),
        };
        let mut rng = self.rng.clone().fork();
        if wait["cases"].is_null() && rng.bool() {
            wait = json!({
                "signal": pick(&mut rng, &SIGNALS),
                "key": pick(&mut rng, &["0", "0", "=data.n % 2", "=data.gap"]),
                "allow": pick(&mut rng, &[None, None, Some("=actor == 'ana'")]),
                "after_wait_begins": rng.u8(..4) == 0,
            });
        }
        if rng.u8(..4) == 0 {
            wait = json!({"condition": pick(&mut rng, &STANDING_CONDITIONS)});
        }
        (wait["sla"], wait["into"]) = (self.slas(3, &SLAS), self.maybe_of(3, &["data.counted"]));
        wait["allow_continue"] = true.into();
        wait
    }
}
