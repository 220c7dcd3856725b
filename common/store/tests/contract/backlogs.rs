//! Backlogs: the order in which attempts are taken, and what an edit does to one in each state.

use casework_store::*;

use crate::backlog_rig::*;
use crate::rig::*;

pub async fn a_groups_attempts_are_taken_once_in_the_order_of_their_bytes(s: Rig) {
    s.edit(add("/b /é /a1")).await;
    s.edit(add("/a /B")).await;
    assert_eq!(s.taken(take(2)).await, "/B /a");
    s.edit(add("/0")).await;
    assert_eq!([s.taken(take(9)).await, s.taken(take(9)).await], ["/0 /a1 /b /é", ""]);
}

pub async fn groups_take_turns_and_a_new_one_joins_at_the_end(s: Rig) {
    s.edit(add("b/1 b/2 b/3 b/4 b/5 b/6 ab/1 a/1 a/2 a/3")).await;
    assert_eq!([s.taken(take(1)).await, s.taken(take(1)).await], ["b/1", "ab/1"]);
    s.edit(add("c/1 a/4")).await;
    assert_eq!(s.taken(take(4)).await, "a/1 b/2 c/1 a/2");
    assert_eq!(s.taken(take(5)).await, "b/3 b/4 a/3 a/4 b/5", "equal shares, and then what is left");
}

pub async fn a_delayed_attempt_waits_from_its_time_on_and_holds_back_no_other(s: Rig) {
    s.edit(delay(NOW + 5, "a/1")).await;
    s.edit(BacklogEdit { delay: delay(NOW + 9, "a/0").delay, ..add("a/2 a/3") }).await;
    let early = s.take(&TakeRequest { now: Some(NOW + 4), ..take(1) }).await.unwrap();
    assert_eq!((spell(&early.attempts), early.outlook.next), ("a/2".into(), Some(NOW + 5)));
    assert_eq!(s.taken(TakeRequest { now: Some(NOW + 5), ..take(9) }).await, "a/1 a/3");
    assert_eq!(s.taken(TakeRequest { now: None, ..take(9) }).await, "a/0", "the real time decides by default");
}

pub async fn a_take_of_nothing_ends_delays_and_notes_who_asked(s: Rig) {
    s.edit(delay(-7, "a/1")).await;
    let before = s.shown().await;
    assert_eq!((before.asked, before.outlook), (None, Outlook { is_ready: false, next: Some(-7), expires: None }));
    let taken = s.take(&take(0)).await.unwrap();
    assert_eq!((taken.attempts, taken.outlook), (vec![], Outlook { is_ready: true, next: None, expires: None }));
    assert_eq!(s.shown().await.asked, Some((taken.now, bytes("ana"))));
}

pub async fn a_repeated_take_returns_what_it_took_and_no_more(s: Rig) {
    s.edit(add("a/1 a/2 a/3 a/4 a/5")).await;
    let (first, second) = (take(2), take(2));
    for _repeat in 0..2 {
        assert_eq!([s.taken(first.clone()).await, s.taken(second.clone()).await], ["a/1 a/2", "a/3 a/4"]);
    }
    s.announce(Epoch(1)).await.unwrap();
    s.edit(end("a/1")).await;
    assert_eq!((s.taken(first).await, s.attempt_counts().await), ("a/2".into(), [0, 1, 3, 1]));
}

pub async fn a_repeated_edit_leaves_an_attempt_in_any_state_as_it_is(s: Rig) {
    s.edit(add("a/taken a/waiting a/ended")).await;
    s.edit(delay(NOW + 5, "a/delayed")).await;
    s.taken(take(2)).await;
    for _repeat in 0..2 {
        s.edit(add("a/taken a/waiting a/delayed")).await;
        s.edit(delay(NOW + 1, "a/taken a/waiting a/delayed")).await;
        s.edit(end("a/ended")).await;
        assert_eq!(s.attempt_counts().await, [1, 1, 1, 1]);
    }
    let shown = s.shown().await;
    assert_eq!(shown.groups, [GroupSize { name: "a".into(), waiting: 1, taken: 1 }]);
    assert_eq!(shown.outlook.next, Some(NOW + 5));
}

pub async fn a_repeat_of_an_edit_with_a_receipt_leaves_the_next_taker_its_lease(s: Rig) {
    s.edit(add("a/1")).await;
    s.taken(take(1)).await;
    let put_back = BacklogEdit { add: add("a/1").add, receipt: Some(token()), ..end("a/1") };
    for expected in ["a/1", ""] {
        s.edit(put_back.clone()).await;
        assert_eq!(s.taken(take(1)).await, expected);
    }
}

pub async fn a_cancel_spares_a_taken_attempt_and_an_end_spares_none(s: Rig) {
    for (remove, taken) in [(cancel as fn(&str) -> _, 1), (end, 0)] {
        s.edit(add("a/taken b/waiting")).await;
        s.edit(delay(NOW + 5, "a/delayed")).await;
        s.taken(take(1)).await;
        s.edit(remove("a/taken b/waiting a/delayed a/unknown")).await;
        let Backlog { outlook, groups, leases, .. } = s.shown().await;
        assert_eq!((outlook.is_ready, outlook.next, groups, leases.len()), (false, None, vec![], taken));
        assert_eq!(s.attempt_counts().await[..3], [0, 0, taken as u64]);
    }
}

pub async fn an_extension_sets_the_lease_from_now_and_keeps_the_last_progress(s: Rig) {
    s.edit(add("a/1 a/2 a/3")).await;
    let taken = s.take(&TakeRequest { lease: SHORT, ..take(2) }).await.unwrap();
    let first_end = RealTime(taken.now.0 + SHORT.as_micros() as i64);
    let before = s.outlast(SHORT).await;
    s.edit(extend("a/1 a/3 a/unknown", SHORT, Some("half"))).await;
    s.edit(extend("a/1", LONG, None)).await;

    let Backlog { now, outlook, leases, .. } = s.shown().await;
    let [lapsed, extended] = &leases[..] else { panic!("expected two leases, found {leases:?}") };
    assert_eq!((spell([&lapsed.attempt]), lapsed.expires, &lapsed.progress), ("a/2".into(), first_end, &None));
    assert_eq!((&extended.taker, &extended.progress), (&bytes("ana"), &Some(bytes("half"))));
    assert!((before.0..=now.0).contains(&(extended.expires.0 - LONG.as_micros() as i64)));
    assert_eq!(outlook.expires, Some(first_end));
    assert_eq!(s.taken(take(9)).await, "a/3", "a lease that runs out changes nothing by itself");

    s.edit(BacklogEdit { add: add("a/1").add, ..end("a/1") }).await;
    s.taken(take(1)).await;
    assert!(s.shown().await.leases.iter().all(|lease| lease.progress.is_none()));
}

pub async fn a_query_lists_the_largest_groups_and_the_leases_asked_for(s: Rig) {
    s.edit(add("a/1 a/2 a/3 a/4 b/1 b/2 c/1 d/1")).await;
    s.taken(take(1)).await;
    s.taken(TakeRequest { taker: bytes("bo"), lease: 2 * LONG, ..take(1) }).await;
    let query = BacklogQuery { groups: 3, group: Some("b".into()), leases: 0, attempts: attempts("b/1 b/2") };
    let shown = s.backlog(P, &CALLS, &query).await;
    let Backlog { groups, leases, .. } = shown.unwrap();
    let groups: Vec<_> = groups.iter().map(|group| (&group.name[..], group.waiting, group.taken)).collect();
    assert_eq!(groups, [("a", 3, 1), ("d", 1, 0), ("c", 1, 0), ("b", 1, 1)]);
    assert_eq!(Vec::from_iter(leases.into_iter().map(|lease| lease.taker)), ["bo"]);
}

pub async fn depths_follow_an_attempt_through_its_life(s: Rig) {
    s.edit(delay(NOW + 5, "a/1")).await;
    assert_eq!(s.depths(P, &[CALLS], None).await.unwrap().lanes[0].next_due, Some(NOW + 5));
    assert_eq!((s.attempt_counts().await, s.overview().await.commits), ([1, 0, 0, 0], 0));
    s.edit(add("a/2")).await;
    assert_eq!((s.attempt_counts().await, s.overview().await.commits), ([1, 1, 0, 0], 1));
    s.taken(take(9)).await;
    assert_eq!((s.attempt_counts().await, contents(&*s, P).await), ([1, 0, 1, 0], vec![]));
    s.edit(end("a/1 a/2")).await;
    assert_eq!(s.attempt_counts().await, [0, 0, 0, 1]);
}

pub async fn a_take_or_an_edit_from_an_older_epoch_changes_nothing(s: Rig) {
    s.edit(add("a/1")).await;
    s.announce(Epoch(10)).await.unwrap();
    let stale = s.take(&TakeRequest { epoch: Epoch(9), ..take(1) }).await.unwrap();
    assert_eq!((stale.attempts, stale.epoch), (vec![], Epoch(10)));
    s.edit(BacklogEdit { epoch: Some(Epoch(9)), ..end("a/1") }).await;
    s.edit(BacklogEdit { epoch: Some(Epoch(10)), ..add("a/2") }).await;
    assert_eq!(s.taken(TakeRequest { epoch: Epoch(10), ..take(9) }).await, "a/1 a/2");
}

pub async fn ten_thousand_attempts_go_through_in_single_steps(s: Rig) {
    for groups in [1, 10_000] {
        let all: String = (0..10_000).map(|number| format!("g{}/{number:04} ", number % groups)).collect();
        s.edit(add(&all)).await;
        assert_eq!(s.taken(take(10_000)).await, all.trim_end());
        s.edit(extend(&all, LONG, Some("p"))).await;
        s.edit(end(&all)).await;
        assert_eq!(s.shown().await.outlook, Outlook::default());
    }
}
