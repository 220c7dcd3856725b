//! Groups and their entries.

use casework_store::*;

use crate::rig::*;

async fn change(s: &Rig, unindex: Vec<Entry>, index: Vec<Entry>) {
    s.commit(&Commit { unindex, index, ..commit(s.lease_all(&["a"]).await, Vec::new()) }).await.unwrap();
}

fn entries(pairs: &[(&str, &str)]) -> Vec<Entry> {
    pairs.iter().map(|(group, sort)| Entry::new(group.as_bytes(), sort.as_bytes())).collect()
}

fn group(name: &str, count: u64, count_after: u64, first: Option<&str>) -> Group {
    Group { name: name.into(), count, count_after, first: first.map(Vec::from) }
}

async fn groups(s: &Rig, prefix: &str, after: Option<&str>) -> Vec<Group> {
    s.groups(P, &GroupQuery { prefix: prefix.into(), after: after.map(Vec::from) }).await.unwrap()
}

pub async fn groups_are_listed_by_prefix_in_byte_order(s: Rig) {
    change(&s, vec![], entries(&[("b", "1"), ("ab", "3"), ("a", "2"), ("a", "1"), ("aé", "1"), ("B", "1")])).await;
    let expected = [group("a", 2, 2, Some("1")), group("ab", 1, 1, Some("3")), group("aé", 1, 1, Some("1"))];
    assert_eq!(groups(&s, "a", None).await, expected);
    assert_eq!(groups(&s, "", None).await.len(), 5);
    assert_eq!(groups(&s, "c", None).await, []);
}

pub async fn a_group_counts_and_starts_strictly_after_the_key_given(s: Rig) {
    change(&s, vec![], entries(&[("a", "1"), ("a", "2"), ("a", "2\0"), ("a", "3"), ("b", "2"), ("c", "")])).await;
    let expected = [group("a", 4, 2, Some("2\0")), group("b", 1, 0, None), group("c", 1, 0, None)];
    assert_eq!(groups(&s, "", Some("2")).await, expected);
    assert_eq!(groups(&s, "c", None).await, [group("c", 1, 1, Some(""))]);
    assert_eq!(groups(&s, "c", Some("")).await, [group("c", 1, 0, None)]);
}

pub async fn entries_are_removed_then_added_and_neither_minds_a_repeat(s: Rig) {
    change(&s, entries(&[("g", "never")]), entries(&[("g", "1"), ("g", "1"), ("g", "2"), ("h", "1")])).await;
    change(&s, entries(&[("g", "1"), ("h", "1"), ("h", "1")]), entries(&[("g", "1"), ("g", "2")])).await;
    assert_eq!(groups(&s, "", None).await, [group("g", 2, 2, Some("1"))]);
}

pub async fn ranges_give_their_first_sort_keys_in_byte_order(s: Rig) {
    let keys = [&b""[..], b"\0", b"\0\xff", b"a", b"\x80", b"\xff", b"\xff\xff\xff"].map(Vec::from);
    let mut index: Vec<_> = keys.iter().rev().map(|key| Entry::new(b"g", key)).collect();
    index.extend([Entry::new(b"g\x01", b"a"), Entry::new(b"", b"a")]);
    change(&s, vec![], index).await;
    let range = |group: &str, after: Option<&[u8]>, limit| EntryRange {
        group: group.into(),
        after: after.map(Vec::from),
        limit,
    };
    let ranges = [
        range("g", None, 100),
        range("none", None, 5),
        range("g", Some(b"\0"), 2),
        range("g", Some(b"b"), u32::MAX),
        range("g", None, 0),
        range("", None, 5),
    ];
    assert_eq!(s.entries(P, &ranges).await.unwrap(), [&keys[..], &[], &keys[2..4], &keys[4..], &[], &keys[3..4]]);
}

pub async fn a_large_group_is_counted_and_paged_from_any_point(s: Rig) {
    let key = |n: u32| n.to_be_bytes().to_vec();
    change(&s, vec![], (0..5000).map(|n| Entry::new(b"g", &key(n * 7 % 5000))).collect()).await;
    change(&s, (1000..3000).map(|n| Entry::new(b"g", &key(n))).collect(), vec![]).await;
    for (after, count_after, first) in [(0, 2999, 1), (999, 2000, 3000), (2000, 2000, 3000), (4000, 999, 4001)] {
        let found = s.groups(P, &GroupQuery { prefix: vec![], after: Some(key(after)) }).await.unwrap();
        assert_eq!(found, [Group { name: b"g".into(), count: 3000, count_after, first: Some(key(first)) }]);
    }
    let page = s.entries(P, &[EntryRange { group: b"g".into(), after: Some(key(499)), limit: 1500 }]).await.unwrap();
    assert!(page[0].iter().cloned().eq((500..1000).chain(3000..4000).map(key)));
}
