//! Reading the parts of cases that index entries point to.

use std::collections::BTreeMap;

use casework_engine::entries::Pointer;
use casework_engine::paged::need;
use casework_engine::{Case, CaseId, Context, Halt, Id, Need};

use crate::cases::CaseReader;
use crate::error::Result;
use crate::page::Seen;

/// Reads each case once, however many of its parts are wanted.
pub(super) async fn read_parts<T>(
    reader: &CaseReader,
    pointers: &[Pointer],
    look: impl Fn(&mut Case, Id, &Context) -> Result<Option<T>, Halt>,
) -> Result<Seen<T>> {
    let mut by_case = BTreeMap::<CaseId, Vec<usize>>::new();
    for (position, case) in pointers.iter().enumerate().filter_map(|(at, pointer)| Some((at, pointer.case()?))) {
        by_case.entry(case).or_default().push(position);
    }
    let parts_of = |mut case: Case, cx: &Context| {
        let (mut parts, mut pages) = (Vec::new(), Vec::new());
        for &position in by_case.get(case.id()).into_iter().flatten() {
            match look(&mut case, pointers[position].part, cx) {
                Err(Halt::Need(Need::Pages(wanted))) => pages.extend(wanted),
                part => parts.push((position, part?)),
            }
        }
        need(pages).map(|()| parts)
    };
    let cases: Vec<_> = by_case.keys().cloned().collect();
    let Seen { each: found, left_out } = reader.many(&cases, parts_of).await?;
    let mut each: Vec<_> = pointers.iter().map(|_| None).collect();
    for (position, part) in found.into_iter().flatten().flatten() {
        each[position] = part;
    }
    Ok(Seen { each, left_out })
}
