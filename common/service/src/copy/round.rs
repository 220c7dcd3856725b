//! Making the database agree with the store about some flagged cases.

use std::collections::HashMap;

use bytes::Bytes;
use casework_database::{Known, Progress, Writer};
use casework_engine::view::CaseSummary;
use casework_engine::{Actor, Case, CaseId, Halt};
use casework_model::Name;
use casework_store::{Read, RowKey};
use indexmap::IndexMap;

use crate::cases::CaseReader;
use crate::cases::uncopied::Flag;
use crate::error::{Error, Result, unless_damaged};
use crate::room;

/// Cases that are read at once, and the most rows of one's history in a round.
const CASES: usize = 256;
const ROWS: usize = 512;
const ROW_BYTES: usize = 4 << 20;
/// PostgreSQL cannot index a longer id. No id within the default limits is so long.
const ID_BYTES: usize = 2600;

#[derive(Default)]
pub(super) struct Round {
    /// The flags that may be taken away once the writer has committed.
    pub done: Vec<Flag>,
    /// Those of the cases that must wait for a later round or another worker, and why the last of them must.
    pub unread: Vec<Flag>,
    pub trouble: Option<Error>,
}

/// A case as it was read, and the rows of its history that are to be read.
struct Found {
    case: Case,
    summary: CaseSummary,
    known: Known,
    keys: Vec<RowKey>,
    flags: Vec<Flag>,
}

/// The flags come a partition at a time.
pub(super) async fn write(reader: &CaseReader, writer: &mut Writer, flags: Vec<Flag>) -> Result<Round> {
    let (mut round, mut by_case) = (Round::default(), IndexMap::<CaseId, Vec<Flag>>::new());
    flags.into_iter().for_each(|flag| by_case.entry(flag.case.clone()).or_default().push(flag));
    let mut known = writer.known(Vec::from_iter(by_case.keys().map(CaseId::as_str))).await?;
    let (ids, flags): (Vec<_>, Vec<_>) = by_case.into_iter().unzip();
    let (mut left, mut flags) = (&ids[..], flags.into_iter());
    let partition = |id: &CaseId| reader.storage.partition_of(&id.into());
    while let Some(first) = left.first().filter(|_| writer.has_room()).map(partition) {
        let count = left.iter().take(CASES).take_while(|id| partition(id) == first).count();
        let size = |(_, summary): &(Case, CaseSummary)| 2 * summary.data.bytes() + 400 * summary.slas.len();
        let reads = reader.until_full(&left[..count], |case, cx| case.summary(cx).map(|it| (case, it)), size).await?;
        let (some, mut found) = (left.split_off(..reads.len()).unwrap_or_default(), Vec::new());
        for ((id, read), flags) in some.iter().zip(reads).zip(&mut flags) {
            match read {
                Ok(read) if id.as_str().len() <= ID_BYTES => {
                    found.extend(meet(writer, &mut known, &mut round, id, read, flags).await?);
                }
                Ok(_) => round.give_up(id, "its id is too long", flags),
                Err(error @ (Error::Damaged { .. } | Error::Rejected(_))) => {
                    round.give_up(id, &error.to_string(), flags)
                }
                Err(error) => round.put_off(error, flags),
            }
        }
        let read_of = |found: &Found, key: &RowKey| Read::Row(found.case.id().as_str().into(), key.clone());
        let wanted = Vec::from_iter(
            found.iter().flat_map(|found| found.keys.iter().map(|key| read_of(found, key))).take(8 * ROWS),
        );
        let rows =
            if wanted.is_empty() { Vec::new() } else { reader.storage.read_first(first, &wanted, ROW_BYTES).await? };
        let mut rows = rows.into_iter();
        for found in found {
            let own = rows.by_ref().take(found.keys.len()).collect();
            add(reader, writer, &mut round, found, own).await?;
        }
    }
    Ok(round)
}

impl Round {
    fn put_off(&mut self, why: Error, flags: Vec<Flag>) {
        self.trouble = Some(why);
        self.unread.extend(flags);
    }

    /// The case is flagged again by its next turn.
    fn give_up(&mut self, id: &CaseId, why: &str, flags: Vec<Flag>) {
        tracing::error!(case = %id, why, "a case cannot be copied to the database");
        self.done.extend(flags);
    }
}

/// Purges what the database has under an id, if that case is gone. `None` if there is no case to write.
async fn meet(
    writer: &mut Writer,
    all_known: &mut HashMap<Name, Known>,
    round: &mut Round,
    id: &CaseId,
    read: Option<(Case, CaseSummary)>,
    flags: Vec<Flag>,
) -> Result<Option<Found>> {
    let purge = flags.iter().find_map(|flag| flag.purge.as_ref().map(|(case_type, by)| (flag.at, case_type, by)));
    let known = all_known.remove(id.as_str());
    let Some((case, summary)) = read else {
        // Without a purge's flag, that flag came after these were read.
        match (purge, known) {
            (Some((at, _, by)), Some(known)) => writer.purge(known, at, by),
            (Some((at, case_type, by)), None) => writer.purge_unknown(id.as_str(), case_type, at, by).await?,
            (None, _) => {}
        }
        round.done.extend(flags);
        return Ok(None);
    };
    let known = match known {
        Some(known) if known.is(&summary) => known,
        earlier => {
            let unknown = (summary.created_at, Actor::FlowDependencies.to_string());
            let (at, by) = purge.map_or(unknown, |(at, _, by)| (at, by.clone()));
            earlier.into_iter().for_each(|earlier| writer.purge(earlier, at, &by));
            writer.admit(&summary)
        }
    };
    let keys = case.history_rows().1.into_iter().skip(known.progress.row as usize).take(ROWS).collect();
    Ok(Some(Found { case, summary, known, keys, flags }))
}

/// `rows` are the first of those that the case wants, as the store has them.
async fn add(
    reader: &CaseReader,
    writer: &mut Writer,
    round: &mut Round,
    found: Found,
    mut rows: Vec<Option<Bytes>>,
) -> Result<()> {
    let Found { case, summary, mut known, keys, flags } = found;
    if !writer.has_room() {
        return Ok(());
    }
    if rows.contains(&None) {
        match unless_damaged(reader.archive.get(case.id()).await) {
            Ok(Some((archived, _room))) => {
                let all: HashMap<_, _> = archived.rows.iter().map(|(key, row)| (&key[..], &row.0)).collect();
                rows = keys.iter().map(|key| all.get(&key[..]).map(|row| Bytes::copy_from_slice(row))).collect();
            }
            Ok(None) => {}
            Err(error) => {
                round.put_off(error, flags);
                return Ok(());
            }
        }
    }
    match add_history(writer, &mut known, &case, rows) {
        Ok(true) => round.done.extend(flags),
        Ok(false) => {}
        Err(Halt::Newer) => round.put_off(Error::in_record(case.id(), Halt::Newer), flags),
        // It has just been purged.
        Err(_) if reader.each(&[case.id().clone()], |_, _| Ok(())).await?.iter().any(|it| matches!(it, Ok(None))) => {}
        Err(halt) => round.give_up(case.id(), &halt.to_string(), flags),
    }
    let _parsing = room::parse(summary.data.bytes()).await?;
    writer.put(known, &summary);
    Ok(())
}

/// Goes on with a case's history, as far as the rows and the writer's room go. Returns whether that was to its end.
fn add_history(writer: &mut Writer, known: &mut Known, case: &Case, rows: Vec<Option<Bytes>>) -> Result<bool, Halt> {
    let (mut rows, had_events, last_row) = (rows.into_iter(), known.progress.events > 0, case.history_rows().1.len());
    while writer.has_room() {
        let Progress { events, row, events_before, rewriting } = known.progress;
        // After the last row come the newest events, which will be the start of the next row.
        let content = match (row as usize) < last_row {
            true => match rows.next() {
                Some(content) => Some(content.ok_or_else(|| Halt::Damaged("some history is missing".into()))?),
                None => break,
            },
            false => None,
        };
        let (entries, slas) = case.history_with_slas(content.as_deref())?;
        let is_new = |position: usize| events_before + position as u64 >= events;
        slas.iter().filter(|(position, _)| is_new(*position)).for_each(|(_, sla)| writer.sla(known, sla));
        let (count, mut is_redacted) = (entries.len() as u64, false);
        for (position, entry) in entries.into_iter().enumerate() {
            if is_new(position) {
                is_redacted |= entry.event == "redacted";
                writer.event(known, entry);
            } else if rewriting {
                writer.rewrite(known, events_before + position as u64 + 1, entry);
            }
        }
        let progress = &mut known.progress;
        if is_redacted && had_events {
            (progress.row, progress.events_before, progress.rewriting) = (0, 0, true);
            break;
        }
        if content.is_none() {
            progress.rewriting = false;
            return Ok(true);
        }
        (progress.row, progress.events_before) = (row + 1, events_before + count);
    }
    Ok(false)
}
