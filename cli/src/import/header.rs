//! Finding the row that names the columns, below any titles.

use csv::StringRecord;

use super::entry::plain;
use super::records::{END, cells, width};

const SAMPLE_ROWS: usize = 100;

/// The row of a sample that is taken for the header.
pub struct Header {
    pub line: u64,
    pub columns: Vec<String>,
    pub is_first: bool,
    pub known_names: usize,
    /// The rows that are just as wide.
    pub rows_alike: usize,
}

impl Header {
    /// It is on the `given` line, or else on some line from `from` on.
    pub fn find(
        rows: impl Iterator<Item = (u64, StringRecord)>,
        from: u64,
        given: Option<u64>,
        is_known: impl Fn(&str) -> bool,
    ) -> Option<Self> {
        let from = given.unwrap_or(from);
        let rows: Vec<_> =
            rows.filter(|(line, row)| *line >= from && row.get(0) != Some(END)).take(SAMPLE_ROWS).collect();
        let at = if given.is_some() { 0 } else { position(&rows, &is_known)? };
        let (line, names) = rows.get(at)?;
        Some(Self {
            line: *line,
            columns: cells(names).map(String::from).collect(),
            is_first: at == 0,
            known_names: cells(names).filter(|name| is_known(name)).count(),
            rows_alike: rows[at..].iter().filter(|(_, row)| names.len() > 1 && row.len() == names.len()).count(),
        })
    }
}

/// Titles are narrower than the header, so only a row that is wider than all above it can be one. Of those it is the
/// one with the most known names, or else the first that is as wide as most rows.
fn position(rows: &[(u64, StringRecord)], is_known: impl Fn(&str) -> bool) -> Option<usize> {
    let mut widths: Vec<_> = rows.iter().map(|(_, row)| width(row)).collect();
    let mut widest = 0;
    let mut candidates = Vec::new();
    for (at, ((_, row), width)) in rows.iter().zip(widths.clone()).enumerate() {
        let known = cells(row).filter(|name| is_known(name)).count();
        if width > widest || known > 1 || cells(row).next().is_some_and(|name| plain(name) == "id") {
            candidates.push((known, width, at));
        }
        widest = widest.max(width);
    }
    widths.sort_unstable();
    let usual = *widths.get(widths.len() / 2)?;
    let most = candidates.iter().map(|(known, ..)| *known).max()?;
    // One known name may as well be a value, or a word of a title.
    let is_header = |(known, width, _): &&(usize, usize, usize)| match most {
        0 => *width >= usual.min(2) && *width * 2 > usual,
        1 => *known == 1 && *width * 2 > usual || *width >= usual.max(2),
        _ => *known == most,
    };
    candidates.iter().find(is_header).or(candidates.first()).map(|(.., at)| *at)
}
