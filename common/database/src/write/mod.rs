//! Writing cases. One writer at a time has the database, so each finds all that those before it wrote.

mod events;
mod indexes;
mod tasks;

use std::collections::HashMap;
use std::hash::BuildHasher;

use casework_calendar::Instant;
use casework_model::Name;
use casework_views::{CaseSummary, SlaLevel, SlaRun};
pub use indexes::Indexes;
use xxhash_rust::xxh3::Xxh3DefaultBuilder;

use crate::driver::{Action, Bulk, Cell, Purpose, Session};
use crate::{Database, Result, State, leaves, readers};

/// A writer has no more room once its rows come to this.
const ROOM: usize = 24 << 20;

/// The tables in which a case has rows.
const TABLES: [&str; 6] = ["case_rows", "data_rows", "event_rows", "visit_rows", "task_rows", "sla_rows"];

/// The columns of a case that change, and then some more.
macro_rules! case_columns {
    ($more:literal) => {
        concat!(
            "number, version, status text, stage text, urgency, updated_at, updated_by text, resolved_at, visit text, \
             entered_at, events, history_row, events_before, rewriting, data_hash, slas_hash, readers_hash",
            $more
        )
    };
}

/// What a writer gathers rows for.
#[derive(Clone, Copy)]
enum Statement {
    NewCase,
    Case,
    CaseWithLeaves,
    Data,
    NewEvent,
    EventDetails,
    Purged,
    Visit,
    Task,
    Sla,
    Reader,
}

/// In the order of [`Statement`].
const STATEMENTS: [Bulk; 11] = {
    const fn bulk(action: Action, table: &'static str, columns: &'static str) -> Bulk {
        Bulk { table, columns, action }
    }
    use Action::{Insert, Update, Upsert};
    [
        bulk(
            Insert,
            "case_rows",
            case_columns!(", leaves jsonb, id text, type text, parent text, created_at, tie, created_by text"),
        ),
        bulk(Update(1), "case_rows", case_columns!("")),
        bulk(Update(1), "case_rows", case_columns!(", leaves jsonb")),
        bulk(Upsert(1), "data_rows", "number, data text"),
        bulk(
            Insert,
            "event_rows",
            "position, number, sequence, id text, type text, at, event text, actor text, details text",
        ),
        bulk(Update(2), "event_rows", "number, sequence, details text"),
        bulk(Upsert(1), "purged_rows", "id text, at"),
        bulk(Insert, "visit_rows", "number, sequence, type text, stage text, entered_at, ended_at"),
        bulk(Upsert(2), "task_rows", tasks::COLUMNS),
        bulk(
            Upsert(2),
            "sla_rows",
            "number, sla_id, type text, sla text, level text, started_at, goal_at, deadline_at, ended_at, missed_goal, missed_deadline",
        ),
        bulk(Insert, "reader_rows", "number, reader text"),
    ]
};

/// A transaction. Dropping it writes nothing.
pub struct Writer {
    session: Session,
    state: State,
    rows: [Vec<Cell>; STATEMENTS.len()],
    bytes: usize,
    /// The numbers of the cases that are to go.
    removed: Vec<[Cell; 1]>,
    /// Those of the cases whose readers are to be replaced.
    former_readers: Vec<[Cell; 1]>,
    tasks: Vec<tasks::TaskEvent>,
}

/// What the database has of a case.
#[derive(Debug)]
pub struct Known {
    pub progress: Progress,
    number: i64,
    id: Name,
    case_type: Name,
    born: (Instant, i64),
    /// The stage that it is in by its events so far, and since when.
    visit: Option<(String, Instant)>,
    /// Of its data and of its running SLAs; absent until it has been written.
    hashes: Option<(i64, i64)>,
    readers_hash: i64,
}

/// How far a case's history has been copied.
#[derive(Clone, Copy, Debug, Default)]
pub struct Progress {
    /// How many of its events are here.
    pub events: u64,
    /// The row of the history to read next, and how many events come before that row.
    pub row: u32,
    pub events_before: u64,
    /// The history is being read again, as a redaction has changed events that are here.
    pub rewriting: bool,
}

impl Known {
    /// Whether this is the case, and not an earlier one of its id that has been purged.
    pub fn is(&self, case: &CaseSummary) -> bool {
        self.born == (case.created_at, case.tie)
    }
}

impl Database {
    /// Waits for any other writer to finish.
    pub async fn write(&self) -> Result<Writer> {
        let mut session = self.session(Purpose::Write).await?;
        session.begin().await?;
        let state = State::read(&mut session, if self.is_postgres() { "FOR UPDATE" } else { "" }).await?;
        let (rows, removed, former_readers, tasks) = Default::default();
        Ok(Writer { session, state, rows, bytes: 0, removed, former_readers, tasks })
    }
}

impl Writer {
    pub fn state(&self) -> &State {
        &self.state
    }

    pub fn has_room(&self) -> bool {
        self.bytes < ROOM
    }

    /// Those of some cases that the database has, by id.
    pub async fn known(&mut self, ids: impl IntoIterator<Item = &str>) -> Result<HashMap<Name, Known>> {
        let sql = "SELECT id, type, visit, entered_at, created_at, tie, number, events, history_row, events_before, rewriting,
            data_hash, slas_hash, readers_hash FROM KEYS AS wanted JOIN case_rows ON id = column1";
        let rows = self.session.for_keys(sql, &Vec::from_iter(ids.into_iter().map(|id| [id.into()]))).await?;
        let known = rows.into_iter().map(|row| {
            let [id, case_type] = [0, 1].map(|at| Name::from(row.text(at).unwrap_or_default()));
            let [created_at, tie, number, events, history_row, events_before, rewriting, data_hash, slas_hash] =
                std::array::from_fn(|at| row.int(4 + at).unwrap_or(0));
            let (events, events_before) = (events as u64, events_before as u64);
            let progress = Progress { events, row: history_row as u32, events_before, rewriting: rewriting == 1 };
            let (born, visit) = ((Instant::from_millis(created_at), tie), row.text(2).zip(row.time(3)));
            let (hashes, readers_hash) = (Some((data_hash, slas_hash)), row.int(13).unwrap_or(0));
            (id.clone(), Known { progress, number, id, case_type, born, visit, hashes, readers_hash })
        });
        Ok(known.collect())
    }

    /// Begins a case that the database does not have.
    pub fn admit(&mut self, case: &CaseSummary) -> Known {
        self.state.number += 1;
        let (id, case_type, born) = (case.id.clone(), case.case_type.clone(), (case.created_at, case.tie));
        Known {
            progress: Progress::default(),
            number: self.state.number,
            id,
            case_type,
            born,
            visit: None,
            hashes: None,
            readers_hash: 0,
        }
    }

    /// Writes a case as it is now, after its events. It parses the data if that has changed.
    pub fn put(&mut self, known: Known, case: &CaseSummary) {
        self.keep_open(&known, &case.tasks);
        let data_hash = Xxh3DefaultBuilder.hash_one((case.data.text(), &case.indexed, case.zone.name())) as i64;
        let slas_hash = Xxh3DefaultBuilder.hash_one(&case.slas) as i64;
        if known.hashes.is_none_or(|(_, before)| before != slas_hash) {
            case.slas.iter().for_each(|sla| self.sla(&known, sla));
        }
        let readers_hash = readers::hash(case.readers.as_ref());
        if readers_hash != known.readers_hash {
            self.former_readers.extend((known.readers_hash != 0).then(|| [known.number.into()]));
            for reader in case.readers.iter().flat_map(|it| readers::names(&it.teams, &it.operators)) {
                self.add(Statement::Reader, [known.number.into(), reader.into()]);
            }
        }
        let statement = match known.hashes {
            None => Statement::NewCase,
            Some((before, _)) if before == data_hash => Statement::Case,
            Some(_) => Statement::CaseWithLeaves,
        };
        let (Known { number, progress, .. }, (visit, entered_at)) = (&known, known.visit.clone().unzip());
        self.add(
            statement,
            [
                (*number).into(),
                i64::from(case.version).into(),
                case.status.as_str().into(),
                case.stage.as_deref().into(),
                i64::from(case.urgency).into(),
                case.updated_at.into(),
                case.updated_by.as_str().into(),
                case.resolved_at.into(),
                visit.into(),
                entered_at.into(),
                (progress.events as i64).into(),
                i64::from(progress.row).into(),
                (progress.events_before as i64).into(),
                progress.rewriting.into(),
                data_hash.into(),
                slas_hash.into(),
                readers_hash.into(),
            ],
        );
        if let Statement::NewCase | Statement::CaseWithLeaves = statement {
            self.add(statement, [Cell::Text(leaves::of(&case.data.value(), &case.indexed, &case.zone))]);
            self.add(Statement::Data, [(*number).into(), case.data.text().into()]);
        }
        if let Statement::NewCase = statement {
            let parent = case.id.rsplit_once('.').map(|(parent, _)| parent);
            let [id, case_type, created_by] =
                [&case.id, &case.case_type, &case.created_by].map(|it| it.as_str().into());
            self.add(statement, [id, case_type, parent.into(), case.created_at.into(), case.tie.into(), created_by]);
        }
    }

    /// Writes an SLA that is running or has ended. A writer takes each at most once.
    pub fn sla(&mut self, case: &Known, sla: &SlaRun) {
        let level = match sla.level {
            SlaLevel::Case => "case",
            SlaLevel::Stage => "stage",
            SlaLevel::Flow => "flow",
            SlaLevel::Assignment => "assignment",
        };
        self.add(
            Statement::Sla,
            [
                case.number.into(),
                (sla.id as i64).into(),
                case.case_type.as_str().into(),
                sla.name.as_str().into(),
                level.into(),
                sla.started_at.into(),
                sla.goal_at.into(),
                sla.deadline_at.into(),
                sla.ended_at.into(),
                sla.missed_goal.into(),
                sla.missed_deadline.into(),
            ],
        );
    }

    fn add<const N: usize>(&mut self, statement: Statement, cells: [Cell; N]) {
        self.bytes += cells.iter().map(Cell::bytes).sum::<usize>();
        self.rows[statement as usize].extend(cells);
    }

    /// Writes all as the next round, and returns its number. `store_round` is the last that the store knows of.
    pub async fn commit(mut self, store_round: i64) -> Result<i64> {
        for table in TABLES {
            let sql = format!("DELETE FROM {table} WHERE number IN (SELECT column1 FROM KEYS AS gone)");
            self.session.for_keys(&sql, &self.removed).await?;
        }
        let sql = "DELETE FROM reader_rows WHERE number IN (SELECT column1 FROM KEYS AS changed)";
        self.session.for_keys(sql, &self.former_readers).await?;
        self.follow_tasks().await?;
        for (bulk, cells) in STATEMENTS.into_iter().zip(self.rows) {
            self.session.write(bulk, cells).await?;
        }
        let State { round, position, number, .. } = self.state;
        let set = format!("round = round + 1, store_round = {store_round}, position = {position}, number = {number}");
        self.session.run(&format!("UPDATE copy_state SET {set}")).await?;
        self.session.commit().await.map(|()| round + 1)
    }

    /// Whether it has nothing to write.
    pub fn is_empty(&self) -> bool {
        self.rows.iter().all(Vec::is_empty) && self.removed.is_empty() && self.tasks.is_empty()
    }

    /// Ends the transaction with no round, noting only the last one that the store knows of.
    pub async fn confirm(mut self, store_round: i64) -> Result<()> {
        if store_round != self.state.store_round {
            self.session.run(&format!("UPDATE copy_state SET store_round = {store_round}")).await?;
        }
        self.leave().await
    }

    /// Ends the transaction with nothing written, and keeps the connection.
    pub async fn leave(mut self) -> Result<()> {
        self.session.commit().await
    }

    /// Empties the tables, which makes every cursor of the feed void. Users' own views and grants stay.
    pub async fn empty(mut self) -> Result<()> {
        let clear = if self.session.is_postgres() { "TRUNCATE" } else { "DELETE FROM" };
        for table in TABLES.into_iter().chain(["purged_rows", "reader_rows"]) {
            self.session.run(&format!("{clear} {table}")).await?;
        }
        let set = format!("id = {}, round = 0, store_round = 0, position = 0, number = 0", State::new_id());
        self.session.run(&format!("UPDATE copy_state SET {set}")).await?;
        self.session.commit().await
    }
}
