//! Reading the parts of cases that index entries point to.

use casework_engine::entries::Pointer;
use casework_engine::paged::need;
use casework_engine::{Case, CaseId, Context, Halt, Id, Need};
use indexmap::IndexMap;

use crate::cases::CaseReader;
use crate::error::Result;
use crate::page::{PAGE_BYTES, Seen};

/// Reads each case once, however many of its parts are wanted.
pub(crate) async fn read_parts<T>(
    reader: &CaseReader,
    pointers: &[Pointer],
    look: impl Fn(&mut Case, Id, &Context) -> Result<Option<T>, Halt>,
) -> Result<Seen<T>> {
    read_parts_until_full(reader, pointers, look, |_| 0).await
}

/// As [`read_parts`], for parts that can be large: it stops once their `size` fills a page.
pub(super) async fn read_parts_until_full<T>(
    reader: &CaseReader,
    pointers: &[Pointer],
    look: impl Fn(&mut Case, Id, &Context) -> Result<Option<T>, Halt>,
    size: impl Fn(&T) -> usize,
) -> Result<Seen<T>> {
    let mut by_case = IndexMap::<CaseId, Vec<usize>>::new();
    for (position, case) in pointers.iter().enumerate().filter_map(|(at, pointer)| Some((at, pointer.case()?))) {
        by_case.entry(case).or_default().push(position);
    }
    let parts_of = |mut case: Case, cx: &Context| {
        let (mut parts, mut pages, mut bytes) = (Vec::new(), Vec::new(), 0);
        for &position in by_case.get(case.id()).into_iter().flatten() {
            match look(&mut case, pointers[position].part, cx) {
                Err(Halt::Need(Need::Pages(wanted))) => pages.extend(wanted),
                part => parts.push(part?.inspect(|part| bytes += size(part))),
            }
            if bytes >= PAGE_BYTES {
                break;
            }
        }
        need(pages).map(|()| (parts, bytes))
    };
    let cases: Vec<_> = by_case.keys().cloned().collect();
    let Seen { each: found, left_out } = Seen::of(&cases, reader.until_full(&cases, parts_of, |read| read.1).await?)?;

    // The result ends before the first part that was not looked at.
    let mut end = by_case.get_index(found.len()).map_or(pointers.len(), |(_, unread)| unread[0]);
    let mut each: Vec<_> = pointers.iter().map(|_| None).collect();
    for (positions, (parts, _)) in by_case.values().zip(found).filter_map(|(positions, read)| Some((positions, read?)))
    {
        end = positions.get(parts.len()).map_or(end, |unread| end.min(*unread));
        positions.iter().zip(parts).for_each(|(position, part)| each[*position] = part);
    }
    each.truncate(end);
    Ok(Seen { each, left_out })
}
