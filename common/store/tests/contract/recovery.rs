//! Expired leases, strikes and lost flights.

use casework_store::*;

use crate::rig::*;

pub async fn the_jobs_of_an_expired_lease_are_due_at_their_flights_earliest_time(s: Rig) {
    s.work(&s.send(&[("alive", 1)]).await).await;
    let lease = s.abandon(jobs(&s.send(&[("a", 3), ("b", 8)]).await)).await;
    assert_eq!((s.overview().await.leases, s.counts().await), (2, [0, 0, 0, 3]));
    assert_eq!(s.recover_before(None).await, Recovered { expired: 2, resent: 0, more: false });
    assert_eq!(s.recover_before(None).await, Recovered::default());
    assert_eq!((s.overview().await.leases, s.counts().await, s.depth().await.done), (1, [0, 2, 0, 1], 0));
    assert_eq!(s.flights().await.iter().map(|flight| flight.due).collect::<Vec<_>>(), [3, 3]);
    assert!(matches!(s.commit(&commit(lease, vec![due("a", None), due("b", None)])).await, Err(Error::Fenced)));
}

pub async fn a_shared_expiry_gives_one_strike_and_each_lone_one_another(s: Rig) {
    let flight = s.send(&[("a", 1), ("b", 2), ("known", 3)]).await;
    s.put(vec![Write { strikes: Some(2), ..write("known") }]).await;
    s.abandon(jobs(&flight)).await;
    s.recover_before(None).await;
    assert_eq!([s.peek("a").await.strikes, s.peek("b").await.strikes, s.peek("known").await.strikes], [1, 1, 2]);
    s.put(vec![due("b", None), due("known", None)]).await;
    for strikes in [2, 3] {
        s.abandon(jobs(&s.flight().await)).await;
        s.recover_before(None).await;
        assert_eq!(s.peek("a").await.strikes, strikes);
    }
}

pub async fn a_job_whose_expired_lease_is_taken_over_gets_one_strike(s: Rig) {
    s.abandon(jobs(&s.send(&[("a", 1)]).await)).await;
    s.peek("a").await;
    s.recover_before(None).await;
    assert_eq!((s.peek("a").await.strikes, s.counts().await), (1, [0, 1, 0, 0]));
}

pub async fn recovery_keeps_an_earlier_due_time(s: Rig) {
    s.abandon(jobs(&s.send(&[("a", 50)]).await)).await;
    s.send_mail(vec![letter("a", 10, "m")]).await;
    s.recover_before(None).await;
    assert_eq!((s.depth().await.next_due, s.counts().await), (Some(10), [0, 1, 0, 0]));
}

pub async fn flights_handed_out_before_the_time_given_are_due_again_with_no_strike(s: Rig) {
    s.send(&[("a", 3), ("b", 8)]).await;
    let sent_at = s.depth().await.oldest_sent_at;
    let between = s.outlast(SHORT).await;
    let newer = s.send(&[("c", 1)]).await;
    assert_eq!(s.recover_before(None).await, Recovered::default());
    assert_eq!(s.recover_before(sent_at).await, Recovered::default());
    assert_eq!(s.recover_before(Some(between)).await, Recovered { expired: 0, resent: 2, more: false });
    let again = s.flight().await;
    assert_eq!((&again.ids, again.due), (&ids(&["a", "b"]), 3));
    assert_eq!(s.peek("a").await.strikes, 0);
    s.work(&newer).await;
}

pub async fn a_recalled_flight_that_turns_up_after_all_yields_nothing(s: Rig) {
    let stale = s.send(&[("a", 1)]).await;
    s.recover_before(Some(s.outlast(SHORT).await)).await;
    let fresh = s.flight().await;
    assert!(s.lease(&jobs(&stale)).await.unwrap().records.is_empty());
    assert_eq!(s.counts().await, [0, 0, 1, 0]);
    s.work(&fresh).await;
}

pub async fn a_deferred_flight_can_be_lost_only_once_it_is_handed_out(s: Rig) {
    s.defer(&s.send(&[("a", 1)]).await, SHORT).await;
    let before = Some(s.outlast(SHORT).await);
    assert_eq!(s.recover_before(before).await.resent, 0);
    s.flight().await;
    assert_eq!(s.recover_before(before).await.resent, 0);
    assert_eq!(s.recover_before(Some(s.outlast(SHORT).await)).await.resent, 1);
}

pub async fn a_lost_flight_is_recalled_on_its_own_lane_only(s: Rig) {
    s.put(vec![Write { due: vec![(OTHER, Some(1))], ..write("a") }]).await;
    s.dispatch(&dispatch(LaneDispatch { lane: OTHER, ..lane_dispatch() })).await.unwrap();
    assert_eq!(s.recover_before(Some(s.outlast(SHORT).await)).await.resent, 0);
    assert_eq!(s.overview().await.lanes[1].sent, 1);
}

pub async fn much_lost_work_is_recovered_in_bounded_steps(s: Rig) {
    s.put((0..12_000).map(|n| due(&n.to_string(), Some(1))).collect()).await;
    s.dispatch(&dispatch(LaneDispatch { limit: 12_000, flight_size: 10, ..lane_dispatch() })).await.unwrap();
    let lost_before = Some(s.outlast(SHORT).await);
    let mut steps = vec![s.recover_before(lost_before).await];
    while steps.last().unwrap().more {
        steps.push(s.recover_before(lost_before).await);
    }
    assert!(steps.len() > 1);
    assert_eq!(steps.iter().map(|step| step.resent).sum::<u32>(), 12_000);
    assert_eq!(s.counts().await, [0, 12_000, 0, 0]);
}
