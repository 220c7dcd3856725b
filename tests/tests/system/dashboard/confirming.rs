//! Each click and each confirmation acts on exactly what it named.

use serde_json::{Value, json};

use super::browser::TAB;
use super::{Desk, break_invoices, case};

fn each(list: &Value, member: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[member].clone()).collect()
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn a_double_click_on_resume_leaves_the_next_queue_paused() {
    let desk = Desk::new().await;
    let Desk { browser, gateway, api, .. } = &desk;
    for queue in ["sla", "standard"] {
        api.post(&format!("/v1/queues/{queue}/pause"), json!({})).await.ok();
    }
    browser.go("queues").await;
    browser.sees("The queue sla is paused").await;
    browser.click_twice("Resume sla", "!document.body.innerText.includes('sla is paused')", "Resume standard").await;

    browser.click("Rate of sla").await;
    browser.fill("Rate", "10/min").await;
    assert_eq!(gateway.changes(), ["/v1/queues/sla/resume"]);
    browser.click("Set rate").await;
    browser.sees("≤ 10/m").await;
    desk.browser.close().await;
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn skip_beside_one_step_skips_that_step_and_leads_back_to_its_case() {
    let desk = Desk::new().await;
    let Desk { browser, api, .. } = &desk;
    api.create("Mess", "M-1", json!({})).await;
    browser.go("cases/M-1").await;
    browser.click_beside("is broken at second", "Skip").await;
    browser.click("Skip 1 broken item").await;
    browser.sees("1 succeeded and 0 failed").await;
    assert_eq!(each(&case(api, "M-1").await["broken"], "step"), json!(["first"]));

    browser
        .finds(
            "document.querySelector('[aria-label=\"What it acts on\"] tbody')?.innerText.includes('M-1')",
            json!(true),
        )
        .await;
    browser.click("Back to M-1").await;
    browser.sees("M-1 is broken at first").await;
    desk.browser.close().await;
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn a_bulk_skip_takes_no_item_that_broke_after_it_was_shown() {
    let desk = Desk::new().await;
    let Desk { browser, api, .. } = &desk;
    break_invoices(api, 0..2).await;
    browser.go("broken").await;
    browser.click("Skip all").await;
    browser.sees("Skip 2 broken items?").await;
    break_invoices(api, 2..112).await;
    browser.click("Skip 2 broken items").await;
    browser.sees("2 succeeded and 0 failed").await;
    assert_eq!(api.get("/v1/broken").await.ok()["total"], 110);

    // So many are confirmed by their count.
    browser.go("broken").await;
    browser.click("Skip all").await;
    browser.sees("Skip 110 broken items?").await;
    break_invoices(api, 112..113).await;
    browser.click("Skip 110 broken items").await;
    assert!(browser.sees("More match now than the 110").await.contains("Skip 111 broken items?"));
    assert_eq!(api.get("/v1/operations").await.ok()["total"], 1);
    desk.browser.close().await;
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn one_of_two_slas_with_one_name_is_moved_and_each_is_listed_with_its_task_and_owner() {
    let desk = Desk::new().await;
    let Desk { browser, api, .. } = &desk;
    api.create("Pair", "P-1", json!({})).await;
    browser.go("cases/P-1").await;
    browser.click_beside("On right, with signers", "Move").await;
    browser.press_in("Deadline", &format!("01032040090000A{TAB}")).await;
    browser.click("Move").await;
    browser.sees("Move: done").await;
    let deadlines = each(&case(api, "P-1").await["slas"], "deadline_at");
    assert_eq!(deadlines, json!(["2040-01-02T11:00:00.000Z", "2040-01-03T09:00:00.000Z"]));

    api.post("/v1/clock", json!({"advance": "90m"})).await.ok();
    browser.go("slas").await;
    assert!(browser.sees("left\tlea").await.contains("right\tsigners"));
    desk.browser.close().await;
}
