//! What each group of a queue may do, on all of its backlogs together.

use casework_store::*;

use crate::backlog_rig::*;
use crate::rig::*;

pub async fn concurrency_holds_across_lanes_until_an_attempt_ends(s: Rig) {
    let from = async |lane| s.taken(limited(lane, NOW, Some(2), None)).await;
    s.edit(add("a/1 b/1 b/2 b/3")).await;
    s.edit_backlog(P, &MORE_CALLS, &add("a/x a/y b/x")).await.unwrap();
    assert_eq!([from(CALLS).await, from(MORE_CALLS).await], ["a/1 b/1 b/2", "a/x"]);

    s.edit(cancel("a/1")).await;
    assert_eq!([from(CALLS).await, from(MORE_CALLS).await], ["", ""]);
    assert!(!s.shown().await.outlook.is_ready, "a group at its limit is not worth another take");
    s.edit(end("a/1 b/1")).await;
    assert_eq!([from(MORE_CALLS).await, from(CALLS).await], ["a/y b/x", ""]);
    s.edit_backlog(P, &MORE_CALLS, &end("b/x")).await.unwrap();
    assert_eq!(from(CALLS).await, "b/3");
}

pub async fn a_pace_holds_across_lanes_and_saves_up_only_its_burst(s: Rig) {
    let at = async |lane, millis| s.taken(limited(lane, NOW + millis, None, Some((10, 2)))).await;
    s.edit(add("a/1 a/2 a/3 a/4 a/5 a/6 b/1")).await;
    s.edit_backlog(P, &MORE_CALLS, &add("a/x")).await.unwrap();
    assert_eq!([at(CALLS, 0).await, at(MORE_CALLS, 9).await], ["a/1 a/2 b/1", ""]);
    let Outlook { is_ready, next, .. } = s.shown().await.outlook;
    assert_eq!((is_ready, next), (false, Some(NOW + 10)));

    assert_eq!([at(MORE_CALLS, 10).await, at(CALLS, 10).await, at(CALLS, 20).await], ["a/x", "", "a/3"]);
    assert_eq!(at(CALLS, 5000).await, "a/4 a/5");
}

pub async fn a_group_that_empties_and_fills_again_keeps_its_pace(s: Rig) {
    let at = async |millis| s.taken(limited(CALLS, NOW + millis, Some(1), Some((10, 1)))).await;
    s.edit(add("a/1")).await;
    assert_eq!(at(0).await, "a/1");
    s.edit(BacklogEdit { add: add("a/2").add, ..end("a/1") }).await;
    assert_eq!([at(9).await, at(10).await], ["", "a/2"]);
}

pub async fn new_limits_apply_at_once_to_groups_that_the_old_held_back(s: Rig) {
    let within = async |concurrency, pace| s.taken(limited(CALLS, NOW + 5, concurrency, pace)).await;
    s.edit(add("a/1 a/2 a/3 a/4 a/5")).await;
    assert_eq!(s.taken(limited(CALLS, NOW, None, Some((3_600_000, 1)))).await, "a/1");
    assert_eq!(within(None, Some((5, 1))).await, "a/2");
    assert_eq!([within(Some(1), None).await, within(Some(3), None).await], ["", "a/3"]);
    assert_eq!(within(None, None).await, "a/4 a/5");
}

pub async fn a_free_group_is_found_behind_thousands_at_their_limits(s: Rig) {
    let each = |order| (0..2500).map(|group| format!("g{group}/{order} ")).collect::<String>();
    s.edit(add(&each(1))).await;
    s.taken(TakeRequest { most: 2500, ..limited(CALLS, NOW, Some(1), None) }).await;
    s.edit(add(&(each(2) + "free/1"))).await;
    let mut takes = Vec::new();
    while s.shown().await.outlook.is_ready {
        takes.push(s.taken(limited(CALLS, NOW, Some(1), None)).await);
    }
    assert_eq!(takes, ["", "", "free/1"]);
}
