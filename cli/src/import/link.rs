//! Giving each row its case's whole id, and finding the rows that its parent and its dependencies are.
//!
//! A child's whole id is its parent's and its key. The file may call it by any `id` of its own, and its siblings by its key.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use casework_service::engine::CaseId;
use casework_service::model::Name;

use super::report::Faults;
use super::row::Row;

/// More generations than any family has, so that only a circle of parents reaches it.
const GENERATIONS: usize = 1000;

/// The children by the `id` that the file gives them; `None` where several share it.
type Nicknames = HashMap<Name, Option<u32>>;

pub fn link(rows: &mut [Row], faults: &mut Faults) {
    let nicknames = decide_keys(rows, faults);
    let ids: Vec<_> = (0..rows.len()).map(|at| whole_id(rows, &nicknames, at)).collect();
    let mut by_id = HashMap::with_capacity(rows.len());
    for (at, id) in (0..).zip(ids) {
        let Some(id) = id else {
            rows[at as usize].refuse(faults, "its parents form a cycle");
            continue;
        };
        let row = &mut rows[at as usize];
        if let Some((parent, (whole, _))) = row.parent.as_mut().zip(id.rsplit_once('.')) {
            parent.id = whole.into();
        }
        row.id = id.clone();
        match by_id.entry(id) {
            Entry::Vacant(free) => _ = free.insert(at),
            Entry::Occupied(taken) => {
                let first = rows[*taken.get() as usize].line;
                rows[at as usize].refuse(faults, format_args!("the id {} is also on line {first}", taken.key()));
            }
        }
    }
    for at in 0..rows.len() {
        let mut depends_on = std::mem::take(&mut rows[at].depends_on);
        for needed in depends_on.iter_mut().map(|needed| &mut needed.on) {
            let sibling = || by_id.get(format!("{}.{}", rows[at].parent.as_ref()?.id, needed.id).as_str());
            needed.row = by_id.get(&needed.id).or_else(sibling).copied().or_else(|| *nicknames.get(&needed.id)?);
            match needed.row {
                Some(row) => needed.id = rows[row as usize].id.clone(),
                None if nicknames.contains_key(&needed.id) => {
                    rows[at].refuse(faults, format_args!("several rows have the id {}: write PARENT.KEY", needed.id));
                }
                None => {}
            }
        }
        let row = &mut rows[at];
        row.depends_on = depends_on;
        row.parent.iter_mut().for_each(|parent| parent.row = by_id.get(&parent.id).copied());
    }
}

/// Leaves in each row's `key` the last part of its whole id.
fn decide_keys(rows: &mut [Row], faults: &mut Faults) -> Nicknames {
    let (mut nicknames, mut repeats) = (Nicknames::new(), HashMap::<u128, u64>::new());
    for (at, row) in (0..).zip(rows.iter_mut()) {
        let (above, own) = row.id.rsplit_once('.').map_or((None, &*row.id), |(above, own)| (Some(above), own));
        let (above, own) = (above.map(Name::from), Name::from(own));
        match (&row.parent, above) {
            (None, Some(above)) => row.parent = Some(super::row::Reference { id: above, row: None }),
            (None, None) if !row.key.is_empty() => {
                row.refuse(faults, "expected a `parent` beside `key`, found none: pass --column key=id if it is the case's id, or --column key=data.key");
                row.key = Name::default();
            }
            (Some(parent), above) if !row.id.is_empty() && above.as_ref() != Some(&parent.id) => {
                nicknames.entry(row.id.clone()).and_modify(|shared| *shared = None).or_insert(Some(at));
            }
            _ => {}
        }
        if row.key.is_empty() {
            row.key = own;
        }
        if row.key.is_empty() && row.id.is_empty() {
            let hash = row.content_hash();
            let repeat = *repeats.entry(hash).and_modify(|count| *count += 1).or_insert(0);
            row.key = format!("I-{:020x}", (hash >> 48).wrapping_add(repeat.into())).into();
        }
        if row.key.contains('.') || CaseId::parse(&row.key).is_none() {
            let why =
                format!("expected an id or a key made of the letters A to Z, digits, _ and -, found {:?}", row.key);
            row.refuse(faults, why);
        }
    }
    for row in rows.iter().filter(|row| row.parent.is_none()) {
        nicknames.remove(&row.key);
    }
    nicknames
}

fn whole_id(rows: &[Row], nicknames: &Nicknames, mut at: usize) -> Option<Name> {
    let mut parts = Vec::new();
    while parts.len() < GENERATIONS {
        parts.push(rows[at].key.as_str());
        let parent = rows[at].parent.as_ref().map(|parent| &parent.id);
        match parent.and_then(|parent| *nicknames.get(parent)?) {
            // A child may have the same `id` as a parent that exists already.
            Some(row) if row as usize != at => at = row as usize,
            _ => {
                parts.extend(parent.map(Name::as_str));
                parts.reverse();
                return Some(parts.join(".").into());
            }
        }
    }
    None
}
