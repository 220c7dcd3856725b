//! Making each entry of a file into a case, as far as that goes without looking at the others.

use std::collections::BTreeMap;

use casework_service::engine::unknown;
use casework_service::model::{Name, lasting_text, respelt};
use serde_json::value::RawValue;
use serde_json::{Map, Value};
use xxhash_rust::xxh3::xxh3_128;

use super::cell::{Cells, Notation};
use super::entry::{Entry, Mapping, plain};
use super::report::Faults;
use super::shape::{Shape, Want};
use super::source::Source;

/// The columns that are not data, in their [`plain`] form.
const OWN: [&str; 5] = ["id", "type", "parent", "key", "dependson"];
/// What project plans and issue trackers call `depends_on`.
const DEPENDENCY_COLUMNS: [&str; 3] = ["predecessors", "predecessor", "blockedby"];
const TYPE: usize = 1;
const DEPENDS_ON: usize = 4;

/// The position in [`OWN`] of a column that is not data.
fn own_position(column: &str) -> Option<usize> {
    let name = plain(column);
    OWN.iter().position(|own| name == *own).or(DEPENDENCY_COLUMNS.contains(&name.as_str()).then_some(DEPENDS_ON))
}

pub struct Row {
    pub line: u64,
    /// It has been reported, and is kept so that the rows that name it are not.
    pub is_bad: bool,
    pub case_type: Name,
    /// As written, until the rows are linked; then the case's whole id.
    pub id: Name,
    pub key: Name,
    pub parent: Option<Reference>,
    pub depends_on: Box<[Dependency]>,
    pub data: Box<RawValue>,
}

pub struct Reference {
    pub id: Name,
    /// The row that makes this case, if one does.
    pub row: Option<u32>,
}

pub struct Dependency {
    pub on: Reference,
    pub status: Option<Name>,
}

pub struct Types {
    pub shapes: BTreeMap<Name, Shape>,
    pub default: Option<Name>,
}

impl Types {
    pub fn knows_column(&self, name: &str) -> bool {
        own_position(name).is_some() || self.shapes.values().any(|shape| shape.column(name).is_some())
    }

    /// The case of a name is overlooked if no type has it as written.
    pub fn named(&self, name: &str) -> Result<(&Name, &Shape), String> {
        let alike = || self.shapes.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        let found = self.shapes.get_key_value(name).or_else(alike);
        found.ok_or_else(|| unknown("a case type", name, self.shapes.keys().map(Name::as_str)).to_string())
    }

    fn of(&self, written: &Value) -> Result<(&Name, &Shape), String> {
        let written = name("type", written)?;
        let chosen = Some(&written).filter(|name| !name.is_empty()).or(self.default.as_ref());
        self.named(chosen.ok_or("expected a `type`, found none: give the row one, or pass --type")?)
    }
}

pub fn read(
    source: &Source,
    mapping: &Mapping,
    types: &Types,
    notation: Notation,
    faults: &mut Faults,
    tick: impl Fn(),
) -> Vec<Row> {
    let mut cells = Cells::new(notation);
    if types.shapes.values().any(Shape::converts) {
        source.each(&mut Faults::default(), |entry, faults| {
            let ([_, case_type, ..], fields) = sort_out(mapping.apply(entry), faults);
            let Ok((_, shape)) = types.of(&case_type) else { return };
            for (name, value) in &fields {
                shape.column(name).inspect(|column| cells.learn(name, &column.want, value));
            }
        });
    }
    let mut rows = Vec::new();
    source.each(faults, |entry, faults| {
        rows.push(row(mapping.apply(entry), types, &cells, faults));
        tick();
    });
    rows
}

/// The values of [`OWN`], and the rest. An object with nothing else but `data` is in the form that the API takes.
fn sort_out(Entry { line, mut fields }: Entry, faults: &mut Faults) -> ([Value; 5], Vec<(Name, Value)>) {
    let mut own = <[Value; 5]>::default();
    fields.retain_mut(|(name, value)| {
        let Some(at) = own_position(name) else { return true };
        own[at] = match own[at].take() {
            Value::Null => value.take(),
            earlier if at == DEPENDS_ON => vec![earlier, value.take()].into(),
            earlier => {
                faults.add(line, format_args!("expected one column for `{}`, found two{}", OWN[at], as_data(name)));
                earlier
            }
        };
        false
    });
    if let [(name, Value::Object(data))] = fields.as_mut_slice()
        && name == "data"
    {
        fields = std::mem::take(data).into_iter().map(|(name, value)| (name.into(), value)).collect();
    }
    // This is how an export of cases heads its columns.
    for (name, _) in &mut fields {
        if let Some(field) = name.strip_prefix("data.") {
            *name = field.into();
        }
    }
    (own, fields)
}

fn row(entry: Entry, types: &Types, cells: &Cells, faults: &mut Faults) -> Row {
    let line = entry.line;
    let type_column = entry.fields.iter().map(|(name, _)| name).find(|name| own_position(name) == Some(TYPE)).cloned();
    let ([id, case_type, parent, key, depends_on], fields) = sort_out(entry, faults);
    let [id, parent, key] = [("id", id), ("parent", parent), ("key", key)]
        .map(|(column, value)| name(column, &value).map_err(|error| faults.add(line, error)).unwrap_or_default());
    let depends_on = dependencies(&depends_on).map_err(|error| faults.add(line, error)).unwrap_or_default();
    let advice = || type_column.as_deref().map(as_data).unwrap_or_default();
    let typed = types.of(&case_type).map_err(|error| faults.add(line, error + &advice())).ok();
    let data = typed.map(|(_, shape)| data(line, fields, shape, cells, faults)).unwrap_or_default();
    Row {
        line,
        is_bad: faults.is_last_on(line),
        case_type: typed.map(|(name, _)| name.clone()).unwrap_or_default(),
        id,
        key,
        parent: (!parent.is_empty()).then_some(Reference { id: parent, row: None }),
        depends_on: depends_on.into(),
        data: serde_json::value::to_raw_value(&data).unwrap_or_default(),
    }
}

fn as_data(column: &str) -> String {
    let quote = if column.contains(' ') { "'" } else { "" };
    format!("; if that column is data, pass --column {quote}{column}=data.{column}{quote}")
}

fn name(column: &str, value: &Value) -> Result<Name, String> {
    match value {
        Value::Null => Ok(Name::default()),
        Value::String(text) => Ok(text.trim().into()),
        Value::Number(number) => Ok(number.to_string().trim_end_matches(".0").into()),
        other => Err(format!("expected `{column}` to be a text, found {other}")),
    }
}

fn dependencies(value: &Value) -> Result<Vec<Dependency>, String> {
    let on = |id: Name, status: Name| Dependency {
        on: Reference { id, row: None },
        status: Some(status).filter(|status| !status.is_empty()),
    };
    match value {
        Value::Array(list) => {
            Ok(list.iter().map(dependencies).collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect())
        }
        Value::Object(map) if map.keys().all(|key| key == "case" || key == "status") => {
            Ok(vec![on(name("case", &value["case"])?, name("status", &value["status"])?)])
        }
        other => {
            let ids = name("depends_on", other)?;
            let ids = ids.split(|letter: char| letter.is_whitespace() || matches!(letter, ',' | ';'));
            Ok(ids.filter(|id| !id.is_empty()).map(|id| on(id.into(), Name::default())).collect())
        }
    }
}

fn data(line: u64, fields: Vec<(Name, Value)>, shape: &Shape, cells: &Cells, faults: &mut Faults) -> Value {
    let mut data = Map::new();
    for (name, value) in fields {
        let column = shape.column(&name);
        let want = column.map_or(&Want::Anything, |column| &column.want);
        if !matches!(want, Want::Anything | Want::Text) && value.as_str().is_some_and(|text| text.trim().is_empty()) {
            continue;
        }
        let value = cells.convert(&name, want, value);
        let own = [name.to_string()];
        if let Err(error) = value.and_then(|value| put(&mut data, column.map_or(&own, |column| &column.path), value)) {
            faults.add(line, format_args!("{name}: {error}"));
        }
    }
    let data = Value::Object(data);
    // A value that could not be read would be reported again, as missing.
    if let Some(Err(why)) = shape.schema.as_ref().filter(|_| !faults.is_last_on(line)).map(|schema| schema.check(&data))
    {
        faults.add(line, format_args!("the data does not fit the schema: {why}"));
    }
    data
}

fn put(mut data: &mut Map<String, Value>, path: &[String], value: Value) -> Result<(), String> {
    let twice = || format!("another column also gives {}", path.join("."));
    let Some((last, above)) = path.split_last() else { return Ok(()) };
    for step in above {
        data = data.entry(step).or_insert_with(|| Map::new().into()).as_object_mut().ok_or_else(twice)?;
    }
    data.insert(last.clone(), value).map_or(Ok(()), |_| Err(twice()))
}

impl Row {
    /// The same for the same case, however the file is written and wherever the row is in it.
    pub fn content_hash(&self) -> u128 {
        let mut data = respelt(&serde_json::from_str(self.data.get()).unwrap_or_default(), lasting_text);
        data.sort_all_objects();
        let parent = self.parent.as_ref().map(|parent| &parent.id);
        let depends_on: Vec<_> = self.depends_on.iter().map(|needed| (&needed.on.id, &needed.status)).collect();
        xxh3_128(serde_json::json!([self.case_type, parent, depends_on, data]).to_string().as_bytes())
    }

    /// The rows that must be created with it or before it.
    pub fn needs(&self) -> impl Iterator<Item = u32> {
        self.parent.iter().chain(self.depends_on.iter().map(|needed| &needed.on)).filter_map(|needed| needed.row)
    }

    pub fn refuse(&mut self, faults: &mut Faults, why: impl std::fmt::Display) {
        self.is_bad = true;
        faults.add(self.line, why);
    }
}
