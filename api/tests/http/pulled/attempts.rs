//! The rules that pulled calls share with all others.

use serde_json::{Value, json};

use super::{app, cases, start};
use crate::support::assert_has;

#[tokio::test]
async fn errors_are_retried_after_growing_delays_under_one_key_and_then_break() {
    let api = start("initial_delay: 10m").await;
    api.job("a", json!({})).await;
    let first = api.take_one().await;
    api.fail(&first).await;
    assert_eq!(api.finish(&first, json!({"output": 1})).await.unwrap(), "lost");
    for (attempt, almost) in [(2, "9m"), (3, "19m")] {
        api.advance(almost).await;
        assert!(api.take_all().await.is_empty());
        api.advance("3m").await;
        let call = api.take_one().await;
        assert_has(&call, json!({"attempt": attempt, "key": first["key"]}));
        api.fail(&call).await;
    }
    let item = json!({"action": "score", "queue": "work", "attempts": 3, "error": "busy"});
    assert_has(&api.case("a").await["broken"][0], item);

    api.post("/v1/broken/retry", json!({"action": "score"})).await.ok();
    api.run_due_work().await;
    let again = api.take_one().await;
    assert_has(&again, json!({"attempt": 1, "key": first["key"]}));
    assert_eq!(api.finish(&first, json!({"output": 1})).await.unwrap(), "gone");
    api.succeed(&again).await;
    assert_has(&api.case("a").await, json!({"status": "Resolved-Completed", "broken": []}));
}

#[tokio::test]
async fn after_lengthens_a_delay_up_to_a_week_and_never_shortens_it() {
    let api = start("initial_delay: 10m").await;
    for (id, after, almost) in [("a", "1s", "9m"), ("b", "2h", "119m"), ("c", "400d", "10079m")] {
        api.job(id, json!({})).await;
        let error = json!({"error": {"message": "busy", "after": after}});
        assert_eq!(api.finish(&api.take_one().await, error).await, None);
        api.advance(almost).await;
        assert!(api.take_all().await.is_empty(), "{id}");
        api.advance("2m").await;
        assert_eq!(cases(&api.take_all().await), [id]);
    }
}

#[tokio::test]
async fn an_error_with_no_retry_breaks_at_once_or_takes_on_error() {
    let api = start("").await;
    let declined = json!({"error": {"message": "declined", "retry": false}});
    api.job("a", json!({})).await;
    assert_eq!(api.finish(&api.take_one().await, declined.clone()).await, None);
    assert_has(&api.case("a").await["broken"][0], json!({"attempts": 1, "error": "declined"}));

    let handled = "              on_error: note\n          - id: note\n            set: {data.said: =error.message}\n";
    api.deploy(&(app("") + handled)).await.ok();
    api.job("b", json!({})).await;
    assert_eq!(api.finish(&api.take_one().await, declined).await, None);
    assert_has(&api.case("b").await, json!({"status": "Resolved-Completed", "data": {"said": "declined"}}));
}

#[tokio::test]
async fn a_paused_queue_hands_out_nothing_but_takes_results() {
    let api = start("").await;
    api.grouped(&["a", "b"]).await;
    let call = api.take_one().await;
    api.post("/v1/queues/work/pause", json!({})).await.ok();
    assert!(api.take_all().await.is_empty());
    api.succeed(&call).await;
    let (calls, _) = tokio::join!(api.take(json!({"wait": "60s"})), api.post("/v1/queues/work/resume", json!({})));
    assert_eq!(cases(&calls), ["b"]);
}

#[tokio::test]
async fn a_queues_rate_holds_across_its_actions_until_it_is_lifted() {
    let api = start("rate: 1/m").await;
    api.batch(["score", "rank"].repeat(3).into_iter().map(|action| json!({"type": "Job", "data": {"action": action}})))
        .await
        .ok();
    for (advance, count) in [("0s", 1), ("59s", 0), ("1s", 1), ("1h", 1)] {
        api.advance(advance).await;
        assert_eq!(api.take_all().await.len(), count, "after {advance}");
    }
    api.put("/v1/queues/work", json!({"rate": null})).await.ok();
    assert_eq!(api.take_all().await.len(), 3);
}

#[tokio::test]
async fn a_breaker_holds_one_action_and_lets_out_probes_that_spend_no_attempt() {
    let api = start("initial_delay: 0s, breaker: {failures: 2, probe: 1m}").await;
    api.grouped(&["a", "b", "c"]).await;
    for call in api.take(json!({"max": 2})).await {
        api.fail(&call).await;
    }
    assert_eq!(api.work().await["held_actions"], json!(["score"]));
    api.job("other", json!({"action": "rank"})).await;
    assert_eq!(cases(&api.take_all().await), ["other"]);

    for _ in 0..9 {
        api.advance("1m").await;
        let probes = api.take_all().await;
        assert_eq!(probes.len(), 1);
        api.fail(&probes[0]).await;
    }
    api.advance("1m").await;
    api.succeed(&api.take_one().await).await;
    assert_has(&api.work().await, json!({"held_actions": [], "broken": 0}));
    assert_eq!(api.take_all().await.len(), 2);
}

#[tokio::test]
async fn a_breaker_counts_the_results_of_one_request_in_the_order_of_their_calls() {
    let api = start("breaker: {failures: 2}").await;
    let finish = async |ids: std::ops::Range<usize>, fails: fn(usize) -> bool| {
        for id in ids {
            api.job(&format!("j{id}"), json!({})).await;
        }
        let result = |(at, call): (usize, &Value)| match fails(at) {
            true => json!({"token": call["token"], "error": {"message": "busy"}}),
            false => json!({"token": call["token"]}),
        };
        let results: Vec<_> = api.take(json!({})).await.iter().enumerate().map(result).collect();
        api.post("/v1/calls/finish", json!({"results": results})).await.ok();
        api.work().await["held_actions"].clone()
    };
    for round in 0..6 {
        assert_eq!(finish(6 * round..6 * round + 6, |at| at % 2 == 0).await, json!([]));
    }
    assert_eq!(finish(40..46, |at| at >= 4).await, json!(["score"]));
}
