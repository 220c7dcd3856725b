//! Wake-up hints.

use std::time::Duration;

use casework_store::*;
use futures::StreamExt;
use futures::stream::BoxStream;

use crate::backlog_rig::*;
use crate::rig::*;

async fn next(hints: &mut BoxStream<'static, Hint>) -> Hint {
    tokio::time::timeout(Duration::from_secs(30), hints.next()).await.expect("no hint came").unwrap()
}

pub async fn a_commit_hints_the_earliest_job_of_each_lane_to_every_listener(s: Rig) {
    let listeners = [s.hints().await.unwrap(), s.hints().await.unwrap()];
    s.schedule(&[("before", 1)]).await;
    let mail = vec![letter("c", 40, "m"), Mail { lanes: vec![OTHER], ..letter("c", -5, "m") }];
    let writes = vec![due("a", Some(50)), due("b", Some(30))];
    s.commit(&Commit { mail, ..commit(s.lease_all(&["a", "b"]).await, writes) }).await.unwrap();
    for mut hints in listeners {
        assert_eq!(next(&mut hints).await, Hint::Due { partition: P, lane: LANE, at: 1 });
        let heard = [next(&mut hints).await, next(&mut hints).await];
        for (lane, at) in [(LANE, 30), (OTHER, -5)] {
            assert!(heard.contains(&Hint::Due { partition: P, lane, at }), "{heard:?}");
        }
    }
}

pub async fn recovery_hints_the_jobs_that_it_makes_due(s: Rig) {
    let mut hints = s.hints().await.unwrap();
    s.send(&[("lost", 3)]).await;
    s.abandon(jobs(&s.send(&[("expired", 4)]).await)).await;
    let _of_the_commits = [next(&mut hints).await, next(&mut hints).await];
    for (lost_before, at) in [(None, 4), (Some(s.outlast(SHORT).await), 3)] {
        s.recover_before(lost_before).await;
        assert_eq!(next(&mut hints).await, Hint::Due { partition: P, lane: LANE, at });
    }
}

pub async fn a_deferral_is_hinted_with_its_end(s: Rig) {
    let mut hints = s.hints().await.unwrap();
    let flight = s.send(&[("a", 1)]).await;
    let _of_the_commit = next(&mut hints).await;
    let until = RealTime(s.defer(&flight, LONG).await.now.0 + LONG.as_micros() as i64);
    assert_eq!(next(&mut hints).await, Hint::Deferred { partition: P, lane: LANE, until });
}

pub async fn an_announcement_is_hinted_in_its_own_namespace_only(s: Rig) {
    let mut hints = s.hints().await.unwrap();
    s.neighbour().await.announce(Epoch(9)).await.unwrap();
    s.announce(Epoch(3)).await.unwrap();
    assert_eq!(next(&mut hints).await, Hint::Epoch(Epoch(3)));
}

pub async fn a_backlog_hints_its_new_attempts_and_the_groups_that_an_end_lets_go_on(s: Rig) {
    let mut hints = s.hints().await.unwrap();
    s.edit(delay(NOW + 5, "b/1")).await;
    s.edit(add("a/1")).await;
    s.edit(add("a/1")).await;
    s.edit_backlog(P, &MORE_CALLS, &add("a/2")).await.unwrap();
    for lane in [CALLS, MORE_CALLS] {
        s.taken(limited(lane, NOW, Some(1), None)).await;
    }
    s.edit(end("a/1")).await;
    for (lane, at) in [(CALLS, NOW + 5), (CALLS, NOW), (MORE_CALLS, NOW), (MORE_CALLS, 0)] {
        assert_eq!(next(&mut hints).await, Hint::Due { partition: P, lane, at });
    }
}
