//! The entries of a case that not everyone may see.
//!
//! Each stands several times, in parts of the index that other callers never read: for admins, for each of the case's teams,
//! and for each operator who has one of its tasks. Its group is the usual one, between a first field that says whose part
//! it is in and a last that names the teams whose copies go before it. A caller who is in one of those teams passes over the
//! group, and so finds each case once.

use casework_model::Name;
use casework_views::Sight;

use super::{END, push_field};

/// The first bytes of the three sorts of part. No [`Listing`](super::Listing) has one of them.
const ADMINS: u8 = b'R';
const TEAM: u8 = b'T';
const OPERATOR: u8 = b'O';
const TAG_BYTES: usize = 8;

/// Stands for a team in a group's last field. It is short, as there may be many, and it never makes anything visible.
fn tag(team: &str) -> Vec<u8> {
    format!("{:08x}", xxhash_rust::xxh3::xxh3_64(team.as_bytes()) as u32).into_bytes()
}

fn part(sort: u8, name: &str) -> Vec<u8> {
    let mut part = vec![sort];
    push_field(&mut part, name);
    part
}

/// Adds the copies of an entry for admins, for some teams and for some operators.
pub(super) fn add_copies<'a>(
    entries: &mut Vec<Vec<u8>>,
    entry: &[u8],
    teams: &[Name],
    operators: impl IntoIterator<Item = &'a Name>,
) {
    let (group, sort_key) = entry.split_at(entry.iter().position(|byte| *byte == 0).unwrap_or(entry.len()));
    let mut add = |part: Vec<u8>, earlier: &[u8]| entries.push([&part[..], group, earlier, &[END], sort_key].concat());
    add(part(ADMINS, ""), &[]);
    let mut earlier = Vec::new();
    for team in teams {
        add(part(TEAM, team), &earlier);
        earlier.extend(tag(team));
    }
    operators.into_iter().for_each(|operator| add(part(OPERATOR, operator), &earlier));
}

/// A copy's group as an unrestricted case would have it, and its last field. Any other group is as it is.
fn split(group: &[u8]) -> (&[u8], &[u8]) {
    let [ADMINS | TEAM | OPERATOR, rest @ .., END] = group else { return (group, &[]) };
    let rest = &rest[rest.iter().position(|byte| *byte == END).map_or(0, |end| end + 1)..];
    // The listing's own byte comes first, and may have no fields after it.
    rest.split_at(rest.iter().rposition(|byte| *byte == END).map_or(rest.len().min(1), |end| end + 1))
}

/// The group that an entry would be in if its case were not restricted.
pub fn plain_group(group: &[u8]) -> &[u8] {
    split(group).0
}

/// Where one caller finds the restricted cases that they may see.
pub struct Parts {
    prefixes: Vec<Vec<u8>>,
    tags: Vec<Vec<u8>>,
}

impl Parts {
    /// `None` is an admin.
    pub fn of(sight: Option<&Sight>) -> Self {
        let Some(Sight { operator, teams }) = sight else {
            return Self { prefixes: vec![part(ADMINS, "")], tags: Vec::new() };
        };
        let prefixes = teams.iter().map(|team| part(TEAM, team)).chain([part(OPERATOR, operator)]).collect();
        Self { prefixes, tags: teams.iter().map(|team| tag(team)).collect() }
    }

    /// The prefix in each of them that stands for a usual one.
    pub fn prefixes(&self, prefix: &[u8]) -> impl Iterator<Item = Vec<u8>> {
        self.prefixes.iter().map(move |part| [&part[..], prefix].concat())
    }

    /// Whether the caller finds the same entries in another of their parts.
    pub fn is_repeat(&self, group: &[u8]) -> bool {
        split(group).1.chunks(TAG_BYTES).any(|earlier| self.tags.iter().any(|tag| tag == earlier))
    }
}
