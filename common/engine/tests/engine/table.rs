//! The paged table against a plain map.

use std::collections::BTreeMap;

use casework_engine::Result;
use casework_engine::paged::{Paged, Record, Table};
use fastrand::Rng;
use minicbor::{Decode, Encode};

use crate::stored::{Cost, Stored};

#[derive(Default, Encode, Decode)]
struct Numbers(#[n(0)] Table<u32, Wide>);

/// A number that takes so much room that 15 fill a page, and a few thousand make a deep tree.
#[derive(Encode, Decode)]
struct Wide(#[n(0)] u32, #[cbor(n(1), with = "minicbor::bytes")] [u8; 124]);

impl Record for Numbers {
    fn parts(&mut self) -> impl Iterator<Item = &mut dyn Paged> {
        [&mut self.0 as &mut dyn Paged].into_iter()
    }
}

#[derive(Clone, Copy, Debug)]
enum Operation {
    Get(u32),
    Insert(u32, u32),
    Increment(u32),
    Remove(u32),
    Range(u32, u32),
    Take(u32, u32),
    PopFrom(u32),
}

impl Operation {
    fn on_table(self, table: &mut Table<u32, Wide>) -> Result<Vec<(u32, u32)>> {
        let one = |key, value: Option<u32>| Vec::from_iter(value.map(|value| (key, value)));
        Ok(match self {
            Self::Get(key) => one(key, table.get(&key)?.map(|value| value.0)),
            Self::Insert(key, value) => one(key, table.insert(key, Wide(value, [0; 124]))?.map(|value| value.0)),
            Self::Increment(key) => one(key, table.get_mut(&key)?.map(|value| increment(&mut value.0))),
            Self::Remove(key) => one(key, table.remove(&key)?.map(|value| value.0)),
            Self::Range(from, to) => table.range(from..=to)?.map(|(key, value)| (*key, value.0)).collect(),
            Self::Take(from, until) => {
                table.take(from..until)?.into_iter().map(|(key, value)| (key, value.0)).collect()
            }
            Self::PopFrom(from) => Vec::from_iter(table.pop_first(from..)?.map(|(key, value)| (key, value.0))),
        })
    }

    fn on_map(self, map: &mut BTreeMap<u32, u32>) -> Vec<(u32, u32)> {
        let one = |key, value: Option<u32>| Vec::from_iter(value.map(|value| (key, value)));
        match self {
            Self::Get(key) => one(key, map.get(&key).copied()),
            Self::Insert(key, value) => one(key, map.insert(key, value)),
            Self::Increment(key) => one(key, map.get_mut(&key).map(increment)),
            Self::Remove(key) => one(key, map.remove(&key)),
            Self::Range(from, to) => map.range(from..=to).map(|(key, value)| (*key, *value)).collect(),
            Self::Take(from, until) => map.extract_if(from..until, |_, _| true).collect(),
            Self::PopFrom(from) => map.extract_if(from.., |_, _| true).take(1).collect(),
        }
    }
}

fn increment(value: &mut u32) -> u32 {
    *value += 1;
    *value
}

struct Pair {
    stored: Stored,
    map: BTreeMap<u32, u32>,
}

impl Pair {
    fn new() -> Self {
        let head = Numbers::default().store().0;
        Self { stored: Stored { head, ..Stored::default() }, map: BTreeMap::new() }
    }

    /// Loads what the operations need, compares their answers with the map's, and saves.
    fn turn(&mut self, operations: impl IntoIterator<Item = Operation>) -> Cost {
        let operations = Vec::from_iter(operations);
        let turn = self.stored.run(|head, pages| {
            let mut numbers = Numbers::load(head, pages)?;
            let answers = operations.iter().map(|it| it.on_table(&mut numbers.0)).collect::<Result<Vec<_>>>()?;
            Ok((answers, numbers.0.is_empty(), numbers.store()))
        });
        let ((answers, is_empty, (head, rows)), cost) = turn.unwrap();
        for (operation, answer) in operations.iter().zip(answers) {
            assert_eq!(answer, operation.on_map(&mut self.map), "{operation:?}");
        }
        assert_eq!(is_empty, self.map.is_empty());
        self.stored.write(head, rows, cost)
    }

    /// Compares every entry, and returns how many levels of pages there are.
    fn depth(&self) -> usize {
        let (entries, cost) = self.stored.whole(|head, pages| {
            Ok(Numbers::load(head, pages)?.0.all()?.map(|(key, value)| (*key, value.0)).collect::<BTreeMap<_, _>>())
        });
        assert_eq!(entries, self.map);
        cost.fetches
    }
}

fn random_operation(rng: &mut Rng, keys: u32) -> Operation {
    let key = rng.u32(..keys);
    match rng.u8(..20) {
        0..=7 => Operation::Insert(key, rng.u32(..1000)),
        8..=10 => Operation::Remove(key),
        11..=12 => Operation::Get(key),
        13..=14 => Operation::Increment(key),
        15..=16 => Operation::PopFrom(key),
        17..=18 => Operation::Range(key, key + rng.u32(..200)),
        _ => Operation::Take(key, key + rng.u32(..keys / 4)),
    }
}

#[test]
fn a_table_answers_as_a_map_does_and_neither_loses_nor_leaks_a_page() {
    let mut depths = std::collections::BTreeSet::new();
    for seed in crate::seeds(12) {
        let (mut rng, mut pair) = (Rng::with_seed(seed), Pair::new());
        let keys = [24, 1000, 8000][seed as usize % 3];
        pair.turn((0..keys).filter(|_| rng.bool()).map(|key| Operation::Insert(key, 0)));
        for _ in 0..12 {
            depths.insert(pair.depth());
            for _ in 0..10 {
                pair.turn((0..rng.u8(1..6)).map(|_| random_operation(&mut rng, keys)));
            }
            let from = rng.u32(..keys);
            pair.turn((from..from + rng.u32(..keys / 8)).map(|key| Operation::Insert(key, 1)));
        }
        pair.turn([Operation::Take(0, u32::MAX)]);
        assert!(pair.depth() == 0 && pair.stored.rows.is_empty());
    }
    assert!(depths.is_superset(&[0, 1, 2].into()), "{depths:?}");
}

#[test]
fn appending_keeps_the_tree_shallow_and_its_pages_half_full() {
    let mut pair = Pair::new();
    for turn in 0..1500 {
        let cost = pair.turn((turn * 13..(turn + 1) * 13).map(|key| Operation::Insert(key, 0)));
        assert!(cost.pages <= 2 && cost.rows <= 6, "{cost:?}");
    }
    assert_eq!(pair.depth(), 2);
    assert!(pair.stored.rows.len() < pair.map.len() / 7);
}

#[test]
fn a_queue_stays_as_shallow_as_its_length_allows_however_much_passes_through() {
    let mut pair = Pair::new();
    pair.turn((0..4000).map(|key| Operation::Insert(key, 0)));
    for turn in 200..700 {
        pair.turn((turn * 20..(turn + 1) * 20).flat_map(|key| [Operation::Insert(key, 0), Operation::PopFrom(0)]));
    }
    assert_eq!((pair.depth(), pair.map.len()), (2, 4000));
    assert!(pair.stored.rows.len() < 4000 / 7);
}

#[test]
fn reading_writes_nothing() {
    let mut pair = Pair::new();
    pair.turn((0..500).map(|key| Operation::Insert(key, 0)));
    assert_eq!(pair.turn([Operation::Get(7), Operation::Range(100, 300), Operation::Remove(900)]).rows, 0);
}

#[derive(Default, Encode, Decode)]
struct Texts(#[n(0)] Table<u32, String>);

impl Record for Texts {
    fn parts(&mut self) -> impl Iterator<Item = &mut dyn Paged> {
        [&mut self.0 as &mut dyn Paged].into_iter()
    }
}

#[test]
fn a_few_large_entries_stay_out_of_the_head_and_are_written_once() {
    let mut stored = Stored { head: Texts::default().store().0, ..Stored::default() };
    for key in 0..47 {
        let turn = stored.run(|head, pages| {
            let mut texts = Texts::load(head, pages)?;
            texts.0.insert(key, "x".repeat(100_000))?;
            Ok(texts.store())
        });
        let ((head, rows), cost) = turn.unwrap();
        let written: usize = rows.iter().flat_map(|(_, row)| row).map(|row| row.len()).sum();
        assert!(head.len() < 1000 && written < 201_000, "a head of {} and rows of {written}", head.len());
        stored.write(head, rows, cost);
    }
}
