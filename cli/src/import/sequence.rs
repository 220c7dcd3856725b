//! Putting the rows into batches, so that no case is sent before its parent or its dependencies.
//!
//! A parent that is created alone may resolve before its children arrive, so a family stays in one batch if it fits.

use std::collections::HashMap;
use std::ops::Range;

use casework_service::model::Limits;
use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};

use super::report::Faults;
use super::row::Row;
use crate::output::note;

/// Batches are filled this far, so that several are under way and none holds its cases for long.
const USUAL: Size = Size { cases: 2000, bytes: 4 << 20, dependencies: 20_000 };
/// The most that a request needs beside a row's values, and beside each dependency's.
const ROW_BYTES: usize = 100;
const DEPENDENCY_BYTES: usize = 30;
const CYCLE_NAMED: usize = 8;

#[derive(Default)]
pub struct Sequence {
    /// Every good row, after those that it needs or in a knot with them.
    pub order: Vec<u32>,
    /// For each place in the order, whether it is in one knot with the place before: rows that need each other, as a
    /// parent that depends on its child does.
    pub is_tied: Vec<bool>,
    pub batches: Vec<Batch>,
}

pub struct Batch {
    /// Places in the order.
    pub places: Range<usize>,
    /// How many of the first batches must be done before it is sent.
    pub after: usize,
}

#[derive(Clone, Copy, Default)]
struct Size {
    cases: usize,
    bytes: usize,
    dependencies: usize,
}

impl Size {
    fn plus(mut self, rows: &[Row], members: &[u32]) -> Self {
        for row in members.iter().map(|at| &rows[*at as usize]) {
            let needs = row.depends_on.iter();
            let needs = needs
                .map(|needed| DEPENDENCY_BYTES + needed.on.id.len() + needed.status.as_ref().map_or(0, |s| s.len()));
            self.bytes += ROW_BYTES + row.case_type.len() + row.id.len() + row.data.get().len() + needs.sum::<usize>();
            self.dependencies += row.depends_on.len();
        }
        Self { cases: self.cases + members.len(), ..self }
    }

    fn fits(self, most: Self) -> bool {
        self.cases <= most.cases && self.bytes <= most.bytes && self.dependencies <= most.dependencies
    }
}

/// Groups of nodes that all lead to each other, each after those that it leads to, and else in the nodes' order.
fn knots(count: usize, edges: impl Iterator<Item = (u32, u32)>) -> Vec<Vec<u32>> {
    // The search gives unrelated nodes last first, so they are numbered backwards.
    let flip = |node: usize| count - 1 - node;
    let mut graph = DiGraph::<(), ()>::with_capacity(count, 0);
    (0..count).for_each(|_| _ = graph.add_node(()));
    for (from, to) in edges {
        graph.add_edge(NodeIndex::new(flip(from as usize)), NodeIndex::new(flip(to as usize)), ());
    }
    let unflip = |knot: Vec<NodeIndex>| knot.into_iter().map(|node| flip(node.index()) as u32).collect();
    kosaraju_scc(&graph).into_iter().map(unflip).collect()
}

fn dependencies(row: &Row) -> impl Iterator<Item = u32> {
    row.depends_on.iter().filter_map(|needed| needed.on.row)
}

fn refuse_cycles(rows: &mut [Row], faults: &mut Faults) {
    let edges = (0..).zip(&*rows).flat_map(|(at, row)| dependencies(row).map(move |needed| (at, needed)));
    for mut knot in knots(rows.len(), edges) {
        if knot.len() > 1 || dependencies(&rows[knot[0] as usize]).any(|needed| needed == knot[0]) {
            knot.sort_unstable();
            let named: Vec<_> = knot.iter().take(CYCLE_NAMED).map(|at| rows[*at as usize].id.as_str()).collect();
            let more = if knot.len() > CYCLE_NAMED { " and more" } else { "" };
            let why = format!("the dependencies of {}{more} form a cycle", named.join(", "));
            knot.iter().for_each(|at| rows[*at as usize].refuse(faults, &why));
        }
    }
}

/// For each row, the place of its family in an order of families. Families that need each other share one.
fn family_ranks(rows: &[Row]) -> Vec<u32> {
    let mut numbers = HashMap::new();
    let number = |top| {
        let next = numbers.len() as u32;
        *numbers.entry(top).or_insert(next)
    };
    let families: Vec<_> = rows.iter().map(|row| row.id.split('.').next()).map(number).collect();
    let (count, families) = (numbers.len(), &families);
    drop(numbers);
    let edges =
        rows.iter().zip(families).flat_map(|(row, from)| row.needs().map(move |to| (*from, families[to as usize])));
    let mut ranks = vec![0; count];
    for (rank, knot) in (0..).zip(knots(count, edges)) {
        knot.into_iter().for_each(|family| ranks[family as usize] = rank);
    }
    families.iter().map(|family| ranks[*family as usize]).collect()
}

impl Sequence {
    pub fn of(rows: &mut [Row], limits: &Limits, faults: &mut Faults) -> Self {
        refuse_cycles(rows, faults);
        let most =
            Size { cases: limits.batch_cases, bytes: limits.batch_bytes, dependencies: limits.batch_dependencies };
        let usual = Size {
            cases: USUAL.cases.min(most.cases),
            bytes: USUAL.bytes.min(most.bytes),
            dependencies: USUAL.dependencies.min(most.dependencies),
        };
        let ranks = family_ranks(rows);
        let good = (0..).zip(&*rows).filter(|(_, row)| !row.is_bad);
        let mut knots = knots(rows.len(), good.flat_map(|(at, row)| row.needs().map(move |needed| (at, needed))));
        for knot in
            knots.iter().filter(|knot| !Size::default().plus(rows, knot).fits(most)).cloned().collect::<Vec<_>>()
        {
            let why = format!(
                "expected at most {} cases, {} dependencies and {} bytes in a batch, found more in this row and those that must be created with it",
                most.cases, most.dependencies, most.bytes
            );
            knot.iter().for_each(|at| rows[*at as usize].refuse(faults, &why));
        }
        knots.retain(|knot| !rows[knot[0] as usize].is_bad);
        knots.sort_by_key(|knot| ranks[knot[0] as usize]);

        let (mut sequence, mut filled) = (Self::default(), Size::default());
        for family in knots.chunk_by(|one, next| ranks[one[0] as usize] == ranks[next[0] as usize]) {
            let with_family = |size: Size| family.iter().fold(size, |size, knot| size.plus(rows, knot));
            if !with_family(filled).fits(usual) {
                sequence.close(&mut filled);
            }
            if !with_family(filled).fits(most) {
                let id = &rows[family[0][0] as usize].id;
                note(format_args!("note: the family of {id} takes several batches, and must stay open until the last"));
            }
            for knot in family {
                if !filled.plus(rows, knot).fits(most) {
                    sequence.close(&mut filled);
                }
                filled = filled.plus(rows, knot);
                sequence.order.extend(knot);
                sequence.is_tied.extend((0..knot.len()).map(|at| at > 0));
            }
        }
        sequence.close(&mut filled);
        sequence.chain(rows);
        sequence
    }

    fn close(&mut self, filled: &mut Size) {
        let end = self.order.len();
        if filled.cases > 0 {
            self.batches.push(Batch { places: end - std::mem::take(filled).cases..end, after: 0 });
        }
    }

    fn chain(&mut self, rows: &[Row]) {
        let mut done_after = vec![0; rows.len()];
        for (number, batch) in self.batches.iter_mut().enumerate() {
            let members = self.order[batch.places.clone()].iter().map(|at| *at as usize);
            let needed = members.clone().flat_map(|at| rows[at].needs());
            batch.after = needed.map(|needed| done_after[needed as usize]).max().unwrap_or(0);
            members.for_each(|at| done_after[at] = number + 1);
        }
    }
}
