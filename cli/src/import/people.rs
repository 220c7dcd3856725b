//! `casework people import`: the directory from a file. Every row is checked before anyone is changed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use casework_service::Page;
use casework_service::commands::{MOST_PEOPLE, NewPerson, PeopleChanged};
use casework_service::engine::{Person, shorten, size, unknown};
use casework_service::model::{Lean, Limits, Name, read_yaml};
use casework_service::queries::PersonView;
use indicatif::HumanCount;
use serde_json::{Map, Value, json};

use super::cell::{Cells, Notation};
use super::entry::{Entry, Mapping, plain};
use super::report::Faults;
use super::shape::Want;
use super::source::{Format, Source};
use super::text;
use crate::app_files::ends_in;
use crate::client::Client;
use crate::output::{self, note, progress};

/// About the most JSON in one request, which is within the server's default limits.
const BATCH_BYTES: usize = 512 << 10;
/// The fields of a person, each with the [`plain`] names of its columns.
const OWN: [(&str, &[&str]); 5] = [
    ("name", &["name", "operator"]),
    ("email", &["email", "emailaddress"]),
    ("teams", &["teams", "team"]),
    ("manager", &["manager", "reportsto"]),
    ("attributes", &["attributes"]),
];

#[derive(clap::Args)]
pub struct Args {
    /// `-` reads standard input. The columns name, email, teams and manager are the person's own, and the rest are their
    /// attributes
    file: PathBuf,
    /// Also remove everyone whom the file does not have
    #[arg(long)]
    remove_others: bool,
    /// Check every row, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// An attribute to read as a number, where a cell is otherwise text
    #[arg(long = "number", value_name = "COLUMN")]
    numbers: Vec<String>,
    #[command(flatten)]
    notation: Notation,
    #[command(flatten)]
    mapping: Mapping,
    #[command(flatten)]
    format: Format,
}

/// Each person of the file, with their line.
type Rows = BTreeMap<Name, (u64, Person)>;

pub async fn run(args: Args, client: &Client) -> Result<ExitCode> {
    let mut faults = Faults::default();
    let rows = read(&args, &mut faults).with_context(|| args.file.display().to_string())?;
    find_circles(&rows, &mut faults);
    if faults.count() > 0 {
        return faults.print(&args.file, client.json(), "changed").map(|()| ExitCode::FAILURE);
    }
    ensure!(!rows.is_empty(), "{}: expected a person, found none", args.file.display());

    let (mut unchanged, mut others) = (BTreeSet::new(), BTreeSet::new());
    each_listed(client, |listed| match rows.get(&*listed.name) {
        Some((_, person)) if PersonView::from(person.clone()) == listed => _ = unchanged.insert(&person.name),
        Some(_) => {}
        None => _ = others.insert(listed.name),
    })
    .await?;
    let stays = |name: &Name| rows.contains_key(name) || (!args.remove_others && others.contains(&**name));
    note_unlisted_managers(&rows, stays);

    let changed: Vec<_> = rows.values().map(|(_, person)| person).filter(|it| !unchanged.contains(&it.name)).collect();
    let removed = Vec::from_iter(others.into_iter().filter(|_| args.remove_others));
    if !args.dry_run {
        let sent = send(client, &changed, &removed).await;
        sent.context("the import stopped, and may have changed some people: running it again changes the rest")?;
    }
    let counts = [changed.len(), unchanged.len(), removed.len()];
    let reply = json!({"changed": counts[0], "unchanged": counts[1], "removed": counts[2], "dry_run": args.dry_run});
    let [changed, unchanged, removed] = counts.map(|count| HumanCount(count as u64));
    let dry = if args.dry_run { "dry run: " } else { "" };
    let sentence = format!("{dry}{changed} added or changed, {unchanged} unchanged, {removed} removed");
    output::report(client.json(), &reply, sentence).map(|()| ExitCode::SUCCESS)
}

fn own_field(column: &str) -> Option<&'static str> {
    let name = plain(column);
    OWN.into_iter().find(|(_, columns)| columns.contains(&name.as_str())).map(|(field, _)| field)
}

fn read(args: &Args, faults: &mut Faults) -> Result<Rows> {
    let entries = entries(args, faults)?;
    let columns = BTreeSet::from_iter(entries.iter().flat_map(|entry| &entry.fields).map(|(name, _)| name.clone()));
    let entries: Vec<_> = entries.into_iter().map(|entry| args.mapping.apply(entry)).collect();
    let fields = || entries.iter().flat_map(|entry| &entry.fields);
    if !entries.is_empty() && !fields().any(|(column, _)| own_field(column) == Some("name")) {
        let found = shorten(Vec::from_iter(columns.iter().map(Name::as_str)).join(", "), 200);
        bail!("expected a column `name`, found {found}: say which it is, as in --column Login=name");
    }
    let is_number = |column: &str| args.numbers.iter().any(|number| plain(number) == plain(attribute(column)));
    let mut cells = Cells::new(args.notation);
    fields()
        .filter(|(column, _)| is_number(column))
        .for_each(|(column, value)| cells.learn(column, &Want::Number, value));
    for number in &args.numbers {
        let mut known = columns.iter().chain(fields().map(|(column, _)| column));
        if !known.any(|column| plain(attribute(column)) == plain(number)) {
            bail!("--number: {}", unknown("a column", number, columns.iter().map(Name::as_str)));
        }
    }

    let mut rows = Rows::new();
    for Entry { line, fields } in entries {
        match person(fields, &cells, is_number) {
            Err(why) => faults.add(line, why),
            Ok(person) => match rows.get(&person.name) {
                Some((first, _)) => faults.add(line, format_args!("{} is on line {first} too", person.name)),
                None => _ = rows.insert(person.name.clone(), (line, person)),
            },
        }
    }
    Ok(rows)
}

fn entries(args: &Args, faults: &mut Faults) -> Result<Vec<Entry>> {
    let (bytes, mut entries) = (text::read_bytes(&args.file)?, Vec::new());
    if !ends_in(&args.file, &["yaml", "yml"]) {
        let source = Source::open(bytes, &args.format, |name| own_field(name).is_some() || args.mapping.renames(name))?;
        args.mapping.check(|| source.columns())?;
        source.each(faults, |entry, _| entries.push(entry));
        return Ok(entries);
    }
    let documents = read_yaml(&args.file.to_string_lossy(), &text::decode(&bytes, None)?).unwrap_or_else(|errors| {
        errors.iter().for_each(|error| faults.add(error.line as u64, &error.message));
        Vec::new()
    });
    for node in documents.iter().flat_map(|document| document.items().unwrap_or(std::slice::from_ref(document))) {
        let (line, Value::Object(mut fields)) = (node.line() as u64, node.to_json()) else {
            faults.add(node.line() as u64, "expected a map such as {name: ana, teams: [north]}");
            continue;
        };
        // As a number, the name 007 would lose its zeros.
        for (field, value) in fields.iter_mut().filter(|(field, value)| own_field(field).is_some() && value.is_number())
        {
            *value = node.get(field).and_then(|written| written.text()).into();
        }
        entries.push(Entry { line, fields: fields.into_iter().map(|(name, value)| (name.into(), value)).collect() });
    }
    args.mapping.check(|| entries.iter().flat_map(|entry| &entry.fields).map(|(name, _)| name.clone()).collect())?;
    Ok(entries)
}

/// `attributes.name` is how a column that would be one of [`OWN`] is made an attribute.
fn attribute(column: &str) -> &str {
    column.strip_prefix("attributes.").unwrap_or(column)
}

fn person(fields: Vec<(Name, Value)>, cells: &Cells, is_number: impl Fn(&str) -> bool) -> Result<Person, String> {
    let (mut own, mut attributes) = (Map::new(), Map::new());
    for (column, value) in
        fields.into_iter().filter(|(_, value)| !value.as_str().is_some_and(|it| it.trim().is_empty()))
    {
        let field = own_field(&column);
        let want = match field {
            Some("teams") => Want::List(Want::Text.into()),
            Some("attributes") => Want::Object,
            Some(_) => Want::Text,
            None if is_number(&column) => Want::Number,
            None => Want::Anything,
        };
        let value = cells.convert(&column, &want, value).map_err(|error| format!("{column}: {error}"))?;
        let (name, among) = field.map_or((attribute(&column), &mut attributes), |field| (field, &mut own));
        if among.insert(name.into(), value).is_some() {
            return Err(format!("expected one column for `{name}`, found two: --column {column}= leaves one out"));
        }
    }
    let mut field = |name: &str| own.shift_remove(name).unwrap_or_default();
    let text = |name: &str, value: Value| match value {
        Value::Null => Ok(None),
        Value::String(text) => Ok(Some(text)),
        other => Err(format!("expected `{name}` to be a text, found {other}")),
    };
    match field("attributes") {
        Value::Null => {}
        Value::Object(given) => attributes.extend(given),
        other => return Err(format!("expected `attributes` to be an object, found {other}")),
    }
    let teams = field("teams");
    let new = NewPerson {
        name: text("name", field("name"))?,
        email: text("email", field("email"))?,
        manager: text("manager", field("manager"))?,
        teams: serde_json::from_value(teams.clone())
            .map_err(|_| format!("expected `teams` to be names, found {teams}"))?,
        attributes: Some(Lean(attributes.into())),
    };
    new.checked(&Limits::default()).map_err(|error| error.to_string())
}

/// An approval that climbs such a reporting line would never reach its top.
fn find_circles(rows: &Rows, faults: &mut Faults) {
    let mut reached_from = BTreeMap::new();
    for start in rows.keys() {
        let mut next = rows.get(start);
        while let Some((line, person)) = next {
            if let Some(earlier) = reached_from.insert(&person.name, start) {
                if earlier == start {
                    faults.add(*line, format_args!("the managers above {0} lead back to {0}", person.name));
                }
                break;
            }
            next = person.manager.as_ref().and_then(|manager| rows.get(manager));
        }
    }
}

/// That is allowed, but is more often a slip, or a column of full names.
fn note_unlisted_managers(rows: &Rows, is_listed: impl Fn(&Name) -> bool) {
    let named = rows.values().filter_map(|(line, person)| Some((line, person.manager.as_ref()?)));
    let unlisted: BTreeSet<_> = named.filter(|(_, manager)| !is_listed(manager)).collect();
    if let Some((line, manager)) = unlisted.first() {
        let count = output::counted(unlisted.len() as u64, "row");
        note(format_args!("note: the manager on {count} is not in the directory, such as {manager:?} on line {line}"));
    }
}

async fn each_listed(client: &Client, mut take: impl FnMut(PersonView)) -> Result<()> {
    let mut cursor = Some(String::new());
    while let Some(query) = cursor {
        let page: Page<PersonView> = client.get(&format!("/v1/people?limit=10000{query}")).await?;
        page.items.into_iter().for_each(&mut take);
        cursor = page.next.map(|next| format!("&cursor={next}"));
    }
    Ok(())
}

/// Removals come last, so that an import that stops halfway has taken nobody's teams away by mistake.
async fn send(client: &Client, mut people: &[&Person], removed: &[String]) -> Result<()> {
    let bar = progress("importing", Some((people.len() + removed.len()) as u64));
    while !people.is_empty() {
        let mut bytes = 0;
        let fits = |person: &&&Person| {
            bytes += size(person);
            bytes <= BATCH_BYTES
        };
        let (batch, rest) = people.split_at(people.iter().take(MOST_PEOPLE).take_while(fits).count().max(1));
        client.post::<PeopleChanged>("/v1/people", &json!({"people": batch})).await?;
        bar.inc(batch.len() as u64);
        people = rest;
    }
    for names in removed.chunks(MOST_PEOPLE) {
        client.post::<PeopleChanged>("/v1/people", &json!({"remove": names})).await?;
        bar.inc(names.len() as u64);
    }
    Ok(())
}
