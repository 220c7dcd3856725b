//! What the store reports about its jobs and itself.

use std::time::SystemTime;

use casework_store::*;

use crate::rig::*;

pub async fn depths_follow_a_job_through_its_life(s: Rig) {
    assert_eq!(s.overview().await.lanes, [Depth::default(); 2]);
    s.schedule(&[("a", 5), ("b", NOW), ("c", NOW + 1)]).await;
    assert_eq!(s.depth().await, Depth { scheduled: 1, due: 2, next_due: Some(5), ..Depth::default() });

    let rest = Depth { scheduled: 1, next_due: Some(NOW + 1), ..Depth::default() };
    let dispatched = s.dispatch(&dispatch(lane_dispatch())).await.unwrap();
    assert_eq!(
        s.depth().await,
        Depth { sent: 2, oldest_sent_due: Some(5), oldest_sent_at: Some(dispatched.now), ..rest }
    );

    let rest = Depth { newest_leased_sent_at: Some(dispatched.now), ..rest };
    let lease = s.work(&dispatched.flights[0]).await;
    assert_eq!(s.depth().await, Depth { leased: 2, ..rest });
    s.finish(lease, vec![due("a", None), due("b", None)]).await;
    s.put(vec![set("no job", "1")]).await;
    assert_eq!(s.overview().await.lanes, [Depth { done: 2, ..rest }, Depth::default()]);
}

pub async fn an_overtaken_flight_shows_as_older_than_the_newest_leased(s: Rig) {
    let mut dispatches = Vec::new();
    for (id, at) in [("a", 9), ("b", 2), ("c", 1)] {
        s.schedule(&[(id, at)]).await;
        dispatches.push(s.dispatch(&dispatch(lane_dispatch())).await.unwrap());
        s.outlast(SHORT).await;
    }
    assert_eq!(s.depth().await.oldest_sent_due, Some(9));
    s.work(&dispatches[2].flights[0]).await;
    s.work(&dispatches[1].flights[0]).await;
    let depth = s.depth().await;
    assert_eq!((depth.oldest_sent_at, depth.newest_leased_sent_at), (Some(dispatches[0].now), Some(dispatches[2].now)));
}

pub async fn a_deferred_flight_has_a_due_time_but_no_age(s: Rig) {
    s.defer(&s.send(&[("a", 4)]).await, LONG).await;
    let depth = s.depth().await;
    assert_eq!((depth.sent, depth.oldest_sent_due, depth.oldest_sent_at), (1, Some(4), None));
    s.send(&[("b", 6)]).await;
    assert_eq!(s.depth().await.oldest_sent_due, Some(4));
}

pub async fn commits_are_counted_and_nothing_else_is(s: Rig) {
    s.put(vec![set("a", "1")]).await;
    s.send_mail(vec![letter("a", 1, "m")]).await;
    s.work(&s.flight().await).await;
    s.head("a").await;
    assert_eq!(s.overview().await.commits, 2);
    assert_eq!(s.depths(Partition(0), &[], None).await.unwrap().commits, 0);
}

pub async fn health_describes_the_store_and_tells_the_real_time(s: Rig) {
    let micros = || SystemTime::UNIX_EPOCH.elapsed().unwrap().as_micros() as i64;
    s.put(vec![set("a", "1")]).await;
    let (before, health, after) = (micros(), s.health().await.unwrap(), micros());
    assert!((before..=after).contains(&health.now.0), "{health:?}");
    assert!(!health.description.is_empty() && health.used_bytes > 0, "{health:?}");
}
