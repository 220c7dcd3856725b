//! Sending signals by key. Each becomes a letter in its key's mail, so a sender never waits for a busy key.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use casework_calendar::{Duration, Instant};
use casework_engine::keys::{Digest, KeyLetter, Moment, Payload, Sent, key_text};
use casework_engine::{
    Address, Json, Refusal, Rejection, Version, check_data, check_keyed_signal, check_value, read_json, unknown, within,
};
use casework_model::{App, Fault, Name, Writer, check_name, normalize};
use casework_store::Partition;
use casework_views::shapes::TextOrNumber;
use futures::future::join_all;
use serde::Deserialize;
use serde_json::Value;
use utoipa::ToSchema;
use xxhash_rust::xxh3::Xxh3Default;

use crate::caller::Caller;
use crate::cases::CaseReader;
use crate::cases::drive::{MARK, Mark};
use crate::cases::reply::key_expiry;
use crate::error::{Error, Result, conflict, invalid};
use crate::queries::versions_in_use;
use crate::storage::{Batch, Changes, Storage};
use crate::{room, trace};

const DEFAULT_TTL: &str = "7d";
/// The most signals, and about the most bytes, in one commit. A key reads what a commit has sent it in one turn.
const PIECE_SIGNALS: usize = 1024;
const PIECE_BYTES: usize = 1 << 20;

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewSignal {
    pub signal: String,
    /// `7` and `"7"` are one key.
    #[schema(value_type = TextOrNumber)]
    pub key: Json,
    #[serde(default)]
    #[schema(value_type = Option<Value>)]
    pub data: Json,
    /// A repeat with the same signal, key and id is ignored until the first one's `ttl` has passed.
    #[serde(default)]
    #[schema(value_type = Option<TextOrNumber>)]
    pub id: Json,
    /// How long it is kept if nothing waits for it; `7d` by default.
    pub ttl: Option<String>,
    pub or_create: Option<OrCreate>,
}

/// A case to create, unless something waits or the last case that was created for this key is still open.
#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct OrCreate {
    #[serde(rename = "type")]
    pub case_type: String,
    #[serde(default)]
    #[schema(value_type = Option<Object>)]
    pub data: Json,
}

impl Hash for NewSignal {
    fn hash<H: Hasher>(&self, state: &mut H) {
        let Self { signal, key, data, id, ttl, or_create } = self;
        let or_create = or_create.as_ref().map(|case| (&case.case_type, case.data.text()));
        (signal, [key, data, id].map(Json::text), ttl, or_create).hash(state);
    }
}

/// A signal that has passed every check.
struct Checked {
    position: u64,
    signal: Name,
    key: Name,
    id: Option<Name>,
    ttl: Duration,
    payload: Payload,
}

/// Stores all the signals or, if any is refused, none. `may_update`: the caller has the right to `update` cases.
pub async fn send_signals(
    reader: &CaseReader,
    caller: &Caller,
    may_update: bool,
    signals: Vec<NewSignal>,
    is_batch: bool,
) -> Result<()> {
    let CaseReader { storage, config, .. } = reader;
    within(signals.len(), config.limits().batch_signals, "batch_signals", "signals in a batch")?;
    let (snapshot, count) = (config.acknowledged().await?, signals.len());
    snapshot.check_usable()?;
    let latest =
        snapshot.config.latest().ok_or_else(|| invalid("no application is deployed, so nothing takes a signal"))?;
    let mut checks =
        Checks { reader, may_update, version: latest, latest: config.app(latest).await?, in_use: Vec::new() };
    let mut request = Xxh3Default::new();
    let mut pieces = BTreeMap::<Partition, Vec<(usize, Vec<Checked>)>>::new();
    for (position, signal) in signals.into_iter().enumerate() {
        signal.hash(&mut request);
        let checked =
            checks.check(position, signal).await.map_err(|error| blame(error, is_batch.then_some(position)))?;
        let Payload { data, or_create } = &checked.payload;
        let bytes = checked.key.len() + data.bytes() + or_create.as_ref().map_or(0, |(_, data)| data.bytes());
        let of_partition = pieces.entry(storage.partition_of(&checked.digest().address())).or_default();
        match of_partition.last_mut().filter(|(size, piece)| *size < PIECE_BYTES && piece.len() < PIECE_SIGNALS) {
            Some((size, piece)) => {
                *size += bytes;
                piece.push(checked);
            }
            None => of_partition.push((bytes, vec![checked])),
        }
    }
    storage.check_room().await?;

    // Each piece is committed with a mark, so a repeat of a request that was cut short sends only the rest.
    let name = caller.record_name(storage.token());
    let marks = pieces.iter().flat_map(|(partition, pieces)| marks_in(storage, *partition, &name).take(pieces.len()));
    let marks: Vec<_> = marks.collect();
    let batches =
        join_all(marks.iter().map(|mark| config.lease(mark))).await.into_iter().collect::<Result<Vec<_>>>()?;
    let request = Some(request.finish());
    for (mark, batch) in marks.iter().zip(&batches) {
        if batch.record(mark).value::<Mark>()?.is_some_and(|first| first.request != request) {
            return Err(conflict("this Idempotency-Key was used for another request"));
        }
    }
    let Some((at, real)) = batches.iter().map(|batch| (batch.now(), batch.real)).max() else { return Ok(()) };
    let (tie, zone) = (storage.time().ties(real, count), &checks.latest.time_zone);
    let letter = |checked: Checked| {
        let (digest, Checked { position, signal, key, id, ttl, payload }) = (checked.digest(), checked);
        let (moment, expires_at) = (Moment { at, tie: tie + position }, zone.add(at, &ttl).unwrap_or(Instant::MAX));
        let (actor, teams) = (caller.actor.clone(), storage.narrowed().map(|sight| sight.teams.clone()));
        let sent = Sent { moment, expires_at, id, actor, may_update, trace: trace::current(), teams, created: None };
        KeyLetter::Send { signal, key, sent, payload }.to(digest, at)
    };
    let mut leased = marks.into_iter().zip(batches);
    let commits = pieces.into_values().map(|pieces| {
        let pieces: Vec<(_, (Address, Batch))> = pieces.into_iter().zip(leased.by_ref()).collect();
        async {
            for ((_, piece), (mark, batch)) in pieces {
                let (record, mut changes) = (batch.record(&mark), Changes::default());
                if record.head.is_none() {
                    changes.send(piece.into_iter().map(&letter));
                    if caller.once.is_some() {
                        changes.add(record.put(&Mark { request }, key_expiry(&batch)));
                    }
                }
                batch.commit_with(changes).await?;
            }
            Ok::<_, Error>(())
        }
    });
    let commits: Vec<_> = commits.collect();
    join_all(commits).await.into_iter().collect::<Result<()>>().map_err(|error| {
        Error::Unavailable(format!(
            "signals may have been stored, so send them again with the same ids or Idempotency-Key: {error}"
        ))
    })
}

/// Addresses in one partition that only this request uses, the same on a repeat.
fn marks_in(storage: &Storage, partition: Partition, request: &str) -> impl Iterator<Item = Address> {
    let all = (0u64..).map(move |number| Address::named(MARK, format_args!("{request}:{number}")));
    all.filter(move |address| storage.partition_of(address) == partition)
}

fn blame(error: Error, position: Option<usize>) -> Error {
    let (Error::Rejected(Rejection { kind, detail, faults }), Some(position)) = (&error, position) else {
        return error;
    };
    let moved = |fault: &Fault| Fault { field: format!("signals.{position}.{}", fault.field), ..fault.clone() };
    Rejection {
        kind: *kind,
        detail: format!("signals[{position}]: {detail}"),
        faults: faults.iter().map(moved).collect(),
    }
    .into()
}

impl Checked {
    fn digest(&self) -> Digest {
        Digest::of(&self.signal, &self.key)
    }
}

struct Checks<'a> {
    reader: &'a CaseReader,
    may_update: bool,
    version: Version,
    latest: Arc<App>,
    /// Listed once the latest version has refused a signal. The last to accept one comes first.
    in_use: Vec<Version>,
}

impl Checks<'_> {
    async fn check(&mut self, position: usize, request: NewSignal) -> Result<Checked> {
        let (NewSignal { signal, key, data, id, ttl, or_create }, limits) = (request, self.reader.config.limits());
        let signal = Name::from(&*normalize(&signal));
        check_name(&signal).map_err(|why| invalid(format!("not a valid name for a signal: {why}")))?;
        let (key, id) = {
            let _parsing = room::parse(key.bytes().max(id.bytes())).await?;
            let text = |json: &Json, what| key_text(&read_json(json, limits)?, what, limits);
            (text(&key, "`key`")?, (!id.is_null()).then(|| text(&id, "`id`")).transpose()?)
        };
        let ttl = ttl.as_deref().unwrap_or(DEFAULT_TTL).parse().map_err(|error| invalid(format!("ttl: {error}")))?;
        let or_create = match or_create {
            Some(case) => {
                self.reader.check_may_create(self.version, &case.case_type).await?;
                Some(self.check_case(case).await?)
            }
            None => None,
        };
        let data = match self.try_on(&self.latest, &signal, &data).await? {
            Some(Ok(data)) => data,
            _ => self.try_on_all(&signal, &data).await?,
        };
        Ok(Checked { position: position as u64, signal, key, id, ttl, payload: Payload { data, or_create } })
    }

    /// It holds one version at a time, as all of them together may not fit in memory.
    async fn try_on_all(&mut self, signal: &Name, data: &Json) -> Result<Json> {
        if self.in_use.is_empty() {
            self.in_use = versions_in_use(self.reader).await?;
        }
        let (mut refusal, mut known) = (None, BTreeSet::new());
        for at in 0..self.in_use.len() {
            let app = self.reader.config.app(self.in_use[at]).await?;
            match self.try_on(&app, signal, data).await? {
                Some(Ok(data)) => {
                    self.in_use[..=at].rotate_right(1);
                    return Ok(data);
                }
                refused => refusal = refusal.or(refused.and_then(Result::err)),
            }
            known.extend(app.signal_waits(None).filter_map(|(_, on)| on.key.as_ref().and(on.fixed_name())));
        }
        let unknown = || unknown("a signal that some wait with a `key` takes", signal, known.iter().map(Name::as_str));
        Err(refusal.unwrap_or_else(unknown).into())
    }

    /// The data as it is stored, if a wait of this version could take it. `None` if none has the signal's name.
    async fn try_on(&self, app: &App, signal: &Name, data: &Json) -> Result<Option<Result<Json, Rejection>>> {
        let (limits, _parsing) = (self.reader.config.limits(), room::parse(data.bytes()).await?);
        let data = read_json(data, limits)?;
        check_value(&data, limits)?;
        let verdict = check_keyed_signal(app, limits, signal, &data, self.may_update);
        Ok(verdict.map(|verdict| verdict.map(|()| data.into())))
    }

    async fn check_case(&self, OrCreate { case_type, data }: OrCreate) -> Result<(Name, Json)> {
        let (limits, _parsing) = (self.reader.config.limits(), room::parse(data.bytes()).await?);
        let types = &self.latest.case_types;
        let definition = types.get(case_type.as_str());
        let definition =
            definition.ok_or_else(|| unknown("a case type", &case_type, types.keys().map(Name::as_str)))?;
        let data = if data.is_null() { Value::Object(Default::default()) } else { read_json(&data, limits)? };
        check_data(&data, limits)?;
        let mut faults =
            definition.schema.as_ref().map(|schema| schema.faults(None, &data, Writer::Request)).unwrap_or_default();
        if faults.is_empty() {
            return Ok((case_type.into(), data.into()));
        }
        let detail =
            format!("the data of `or_create` does not fit the schema of {case_type}: {}", Fault::summary(&faults));
        faults.iter_mut().for_each(|fault| fault.field.insert_str(0, "or_create."));
        Err(Rejection { kind: Refusal::Invalid, detail, faults }.into())
    }
}
