//! Mailboxes, and the wake-ups that mail must never lose.

use casework_store::*;

use crate::rig::*;

pub async fn mail_loads_oldest_first_up_to_the_limit(s: Rig) {
    let bodies: Vec<String> = (0..300).map(|n| n.to_string()).collect();
    for chunk in bodies.chunks(100) {
        s.send_mail(chunk.iter().map(|body| letter("a", 1, body)).collect()).await;
    }
    for (mail_limit, consumed, expected, more) in
        [(0, 0, 0..0, true), (299, 9, 0..299, true), (291, 291, 9..300, false), (5, 0, 0..0, false)]
    {
        let request = LeaseRequest { mail_limit, ..records(&["a"]) };
        let record = s.lease(&request).await.unwrap().records.remove(0);
        assert_eq!(record.mail, bodies[expected]);
        assert_eq!(record.more_mail, more);
        s.finish(request.token, vec![Write { consumed, ..write("a") }]).await;
    }
}

pub async fn mail_makes_a_record_due_on_each_lane_no_later_than_it_says(s: Rig) {
    s.schedule(&[("a", 50)]).await;
    s.send_mail(vec![Mail { lanes: vec![LANE, OTHER], ..letter("a", 70, "1") }]).await;
    s.send_mail(vec![Mail { lanes: vec![], ..letter("a", 1, "2") }]).await;
    assert_eq!(s.overview().await.lanes.iter().map(|lane| lane.next_due).collect::<Vec<_>>(), [Some(50), Some(70)]);
    s.send_mail(vec![letter("a", 20, "3"), letter("a", 30, "4")]).await;
    assert_eq!((s.depth().await.next_due, s.counts().await), (Some(20), [0, 1, 0, 0]));
    assert_eq!(s.peek("a").await.mail, ["1", "2", "3", "4"]);
}

pub async fn mail_between_load_and_commit_keeps_its_wake_up(s: Rig) {
    for (wanted, expected) in [(None, 20), (Some(5000), 20), (Some(15), 15)] {
        s.send_mail(vec![letter("a", 10, "early")]).await;
        let lease = s.work(&s.flight().await).await;
        s.send_mail(vec![letter("a", 20, "late")]).await;
        s.finish(lease, vec![Write { consumed: 1, ..due("a", wanted) }]).await;
        assert_eq!(s.depth().await.next_due, Some(expected));
        assert_eq!(s.peek("a").await.mail, ["late"]);
        s.put(vec![Write { consumed: 1, ..due("a", None) }]).await;
        assert_eq!(s.counts().await, [0; 4]);
    }
}

pub async fn a_wake_up_dispatched_during_the_lease_is_still_delivered(s: Rig) {
    let lease = s.work(&s.send(&[("a", 1)]).await).await;
    s.send_mail(vec![letter("a", 2, "late")]).await;
    let second = s.flight().await;
    s.finish(lease, vec![due("a", None)]).await;
    assert_eq!(s.lease(&jobs(&second)).await.unwrap().records[0].mail, ["late"]);
}

pub async fn a_job_that_leaves_mail_unread_is_due_when_its_write_says(s: Rig) {
    s.send_mail(vec![letter("a", 1, "1"), letter("a", 1, "2")]).await;
    let lease = s.work(&s.flight().await).await;
    s.finish(lease, vec![Write { consumed: 1, ..due("a", Some(9)) }]).await;
    assert_eq!(s.depth().await.next_due, Some(9));
}

pub async fn a_commits_own_mail_comes_after_its_writes(s: Rig) {
    s.send_mail(vec![letter("a", 10, "old")]).await;
    let writes = vec![Write { consumed: 1, ..due("a", None) }];
    let mail = vec![letter("a", 30, "1"), letter("a", 40, "2")];
    s.commit(&Commit { mail, ..commit(s.lease_all(&["a"]).await, writes) }).await.unwrap();
    assert_eq!(s.depth().await.next_due, Some(30));
    assert_eq!(s.peek("a").await.mail, ["1", "2"]);
}

pub async fn new_mail_never_resends_a_sent_job(s: Rig) {
    let flight = s.send(&[("a", 1)]).await;
    for body in ["1", "2"] {
        s.send_mail(vec![letter("a", 2, body)]).await;
        assert!(s.flights().await.is_empty());
        assert_eq!(s.counts().await, [0, 0, 1, 0]);
    }
    assert_eq!(s.lease(&jobs(&flight)).await.unwrap().records[0].mail, ["1", "2"]);
}

pub async fn new_mail_never_resends_a_deferred_job(s: Rig) {
    let flight = s.send(&[("a", 1)]).await;
    s.defer(&flight, LONG).await;
    s.send_mail(vec![letter("a", 2, "1")]).await;
    assert!(s.flights().await.is_empty());
    assert_eq!(s.counts().await, [0, 0, 1, 0]);
}
