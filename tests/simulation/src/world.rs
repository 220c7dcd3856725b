//! Everything that one run shares: the store, the broker, the dice, and what has been seen.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::{Deref, Range};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use casework_broker::MemoryBroker;
use casework_service::{Options, Service, commands};
use casework_store::{EmbeddedStore, RealTime};
use casework_worker::Call;
use fastrand::Rng;
use parking_lot::{Mutex, MutexGuard};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::accounts::{Calls, Cascades, Ledger, Protocol};
use crate::application::{EDITIONS, application};
use crate::fault::{Fault, Odds, Point, Rule, Trap};
use crate::process::{Process, Role};
use crate::trace::{Trace, millis};
use crate::violation::Violation;
use crate::workload::operator;

const PARTITIONS: u16 = 3;
/// 2027-01-04 09:00:50 UTC, so that a schedule of every minute first fires ten seconds into a run.
const START_MILLIS: i64 = 1_799_053_250_000;

#[derive(Clone)]
pub struct World(Arc<Shared>);

pub struct Shared {
    pub store: Arc<EmbeddedStore>,
    pub broker: MemoryBroker,
    /// A view of the store that no fault touches.
    pub service: Service,
    pub(crate) trace: Trace,
    state: Mutex<State>,
}

#[derive(Default)]
pub(crate) struct State {
    pub rng: Rng,
    pub odds: Odds,
    pub is_full: bool,
    pub processes: Vec<Process>,
    pub started: usize,
    pub protocol: Protocol,
    pub ledger: Ledger,
    pub cascades: Cascades,
    pub calls: Calls,
    /// Each attempt that an action was given, and when.
    pub attempts: Vec<(Duration, Call)>,
    pub reached: BTreeMap<String, u64>,
    pub violations: Vec<Violation>,
    rules: Vec<Rule>,
}

impl Deref for World {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}

impl World {
    /// Runs `story` in a new world with no process and no faults, on a clock that jumps whenever all tasks wait.
    pub fn run<T>(seed: u64, story: impl AsyncFnOnce(&World) -> T) -> T {
        keep_compiled();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
        runtime.expect("a runtime").block_on(async {
            let store = Arc::new(EmbeddedStore::simulated(PARTITIONS, RealTime(START_MILLIS * 1000)));
            let mut rng = Rng::with_seed(seed);
            let service = Service::new(store.clone(), Options { seed: rng.u64(..), ..Options::default() });
            let state = Mutex::new(State { rng, ..State::default() });
            let trace = Trace { began: Instant::now(), lines: Arc::default() };
            let world = Self(Arc::new(Shared { store, broker: MemoryBroker::new(), service, trace, state }));
            let result = story(&world).await;
            // Processes refer to their world.
            drop(std::mem::take(&mut *world.state()));
            result
        })
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    pub fn elapsed(&self) -> Duration {
        self.trace.began.elapsed()
    }

    /// The store's clock, in milliseconds since 1970.
    pub fn now(&self) -> i64 {
        START_MILLIS + self.elapsed().as_millis() as i64
    }

    pub(crate) fn below(&self, range: Range<u64>) -> u64 {
        self.state().rng.u64(range)
    }

    pub(crate) fn chance(&self, of: impl FnOnce(&Odds) -> f64) -> bool {
        let state = &mut *self.state();
        state.rng.f64() < of(&state.odds)
    }

    pub(crate) fn pick<T: Clone>(&self, among: &[T]) -> Option<T> {
        self.state().rng.choice(among).cloned()
    }

    /// Sleeps for a number of milliseconds in this range.
    pub(crate) async fn pause(&self, range: Range<u64>) {
        tokio::time::sleep(millis(self.below(range))).await;
    }

    pub(crate) fn note(&self, line: impl Display) {
        self.trace.note(line);
    }

    /// Counts a rare branch.
    pub(crate) fn reach(&self, what: &str) {
        self.note(format_args!("! {what}"));
        *self.state().reached.entry(what.into()).or_default() += 1;
    }

    /// How often a rare branch has been taken.
    pub fn reached(&self, what: &str) -> u64 {
        self.state().reached.get(what).copied().unwrap_or(0)
    }

    pub(crate) fn report(&self, violations: impl IntoIterator<Item = Violation>) {
        for violation in violations {
            self.note(format_args!("VIOLATION {violation}"));
            self.state().violations.push(violation);
        }
    }

    /// Each attempt that an action has been given, and when.
    pub fn attempts(&self) -> Vec<(Duration, Call)> {
        self.state().attempts.clone()
    }

    /// While it is full, the store refuses every commit that does not free memory.
    pub fn set_full(&self, is_full: bool) {
        self.state().is_full = is_full;
    }

    pub fn living(&self, role: Role) -> Vec<Process> {
        let processes = &mut self.state().processes;
        processes.retain(Process::is_alive);
        processes.iter().filter(|process| process.role == role).cloned().collect()
    }

    /// Sets a fault for the first point that matches.
    pub fn trap(&self, fault: Fault, matches: impl Fn(&Point) -> bool + Send + 'static) -> Trap {
        let (sprung, released) = (CancellationToken::new(), CancellationToken::new());
        let rule = Rule { matches: Box::new(matches), fault, sprung: sprung.clone(), released: released.clone() };
        self.state().rules.push(rule);
        Trap { sprung, released }
    }

    /// The fault at a point, if any, and what ends it if it blocks.
    pub(crate) fn fault_at(&self, point: &Point) -> Option<(Fault, Option<CancellationToken>)> {
        let state = &mut *self.state();
        state.rules.retain(|rule| !rule.released.is_cancelled());
        let Some(position) = state.rules.iter().position(|rule| (rule.matches)(point)) else {
            return state.odds.fault(point, &mut state.rng).map(|fault| (fault, None));
        };
        let rule = state.rules.remove(position);
        rule.sprung.cancel();
        Some((rule.fault, Some(rule.released)))
    }
}

/// Services share the versions that any of them has compiled. Were those to come and go with other threads' runs, a
/// process would sometimes read a version's files and sometimes not.
fn keep_compiled() {
    static KEEPER: OnceLock<Service> = OnceLock::new();
    let deploy = async {
        let service = Service::new(Arc::new(EmbeddedStore::in_memory(1)), Options::default());
        for edition in 0..EDITIONS {
            commands::deploy(&service.config, &operator("ada"), &application(edition))
                .await
                .unwrap_or_else(|error| panic!("{error}"));
        }
        service
    };
    let elsewhere =
        || tokio::runtime::Builder::new_current_thread().enable_time().build().expect("a runtime").block_on(deploy);
    KEEPER.get_or_init(|| std::thread::scope(|scope| scope.spawn(elsewhere).join()).expect("a valid application"));
}
