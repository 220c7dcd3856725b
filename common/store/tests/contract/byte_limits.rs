//! Leases and reads that stop at a number of bytes.

use std::time::Duration;

use casework_store::*;

use crate::rig::*;

pub async fn a_read_stops_before_the_answer_that_would_pass_the_limit(s: Rig) {
    s.put(vec![Write { rows: vec![(b"r".into(), Some(bytes("123")))], ..set("a", "12345") }]).await;
    let three = [Read::Row("a".into(), b"r".into()), Read::Head("none".into()), Read::Head("a".into())];
    let reads: Vec<_> = three.into_iter().cycle().take(300).collect();
    let all: Vec<_> = [Some(bytes("123")), None, Some(bytes("12345"))].into_iter().cycle().take(300).collect();
    for (byte_limit, count) in [(2, 0), (3, 2), (7, 2), (8, 3), (11, 5), (400, 150), (800, 300)] {
        assert_eq!(s.read_some(P, &reads, byte_limit).await.unwrap(), all[..count], "{byte_limit}");
    }
}

pub async fn jobs_past_the_byte_limit_stay_sent(s: Rig) {
    s.put(vec![set("a", "12345"), set("c", "12345"), set("d", "12345")]).await;
    s.send_mail(vec![letter("b", 2, "12345")]).await;
    let flight = s.send(&[("a", 1), ("b", 2), ("c", 3), ("d", 4)]).await;
    let request = LeaseRequest { byte_limit: 10, ..jobs_or_defer(&flight, Duration::ZERO) };
    for _repeat in 0..2 {
        let leased = s.lease(&request).await.unwrap();
        assert_eq!((names(&leased), leased.contended), (vec!["a", "b"], 0));
        assert_eq!(leased.records[1].mail, ["12345"]);
    }
    let rest = s.flight().await;
    assert_eq!((rest.token, &rest.ids, rest.deferrals, rest.due), (request.token, &ids(&["c", "d"]), 0, 4));
    assert_eq!(names(&s.lease(&LeaseRequest { byte_limit: 0, ..jobs(&rest) }).await.unwrap()), ["c"]);
}

pub async fn past_the_byte_limit_each_record_loads_two_bodies_of_mail(s: Rig) {
    let five = |to| ["1", "2", "3", "4", "5"].map(|body| letter(to, 1, body));
    s.send_mail([five("a"), five("b"), five("c")].concat()).await;
    let leased = s.lease(&LeaseRequest { byte_limit: 8, ..records(&["a", "b", "c"]) }).await.unwrap();
    let mail: Vec<_> = leased.records.iter().map(|record| (record.mail.concat(), record.more_mail)).collect();
    assert_eq!(mail, [(b"12345".into(), false), (b"123".into(), true), (b"12".into(), true)]);
}
