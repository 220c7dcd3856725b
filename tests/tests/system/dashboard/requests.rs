//! Requests that are slow, refused or never answered.

use serde_json::json;

use super::browser::{ENTER, ESCAPE};
use super::{Browser, Desk, act_as, break_invoices, break_lock, case, deploy, dev};

#[tokio::test]
#[ignore = "needs Chromium"]
async fn a_late_reply_leaves_another_tasks_form_alone() {
    let desk = Desk::new().await;
    let Desk { browser, gateway, api, .. } = &desk;
    api.create("Claim", "C-1", json!({"what": "Hail"})).await;
    api.create("Payout", "P-1", json!({})).await;
    browser.go("work").await;
    browser.click("Work on describe of C-1").await;
    gateway.hold("/perform");
    browser.click("Next").await;
    gateway.holding().await;
    browser.press(ESCAPE).await;
    browser.click("Work on check of P-1").await;
    browser.fill("Payee", "Ann").await;

    gateway.release().await;
    browser.sees("Describe: Loss (C-1): Saved.").await;
    browser.holds("Payee", "Ann").await;
    desk.browser.close().await;
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn a_slow_request_says_so_and_its_failure_is_told_after_its_dialog_has_closed() {
    let desk = Desk::new().await;
    let Desk { browser, gateway, api, .. } = &desk;
    api.create("Review", "R-1", json!({"note": "Soon"})).await;
    browser.go("cases/R-1").await;
    browser.click("Set status").await;
    gateway.hold("/set-status");
    browser.fill("Status", &format!("Resolved-Somehow{ENTER}")).await;
    let said = browser.sees("Still waiting for the server").await;
    assert!(!said.contains("Cancel"), "what has been sent cannot be cancelled: {said}");
    browser.click("Close").await;
    gateway.release().await;
    browser.sees("Resolved-Somehow").await;

    // A preview changes nothing, so it can be cancelled, and then asks nothing when its reply comes.
    gateway.edit("/v1/slas/recalculate", |reply| reply["matched"] = json!(3));
    gateway.hold("/recalculate");
    browser.go("application").await;
    browser.click("Recalculate SLAs").await;
    browser.click("Preview").await;
    gateway.holding().await;
    browser.click("Cancel").await;
    gateway.release().await;
    browser.click("Change fee").await;
    browser.sees("Every case reads the new value").await;
    desk.browser.close().await;
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn an_error_is_beside_its_field_or_is_brought_into_view() {
    let desk = Desk::new().await;
    let Desk { browser, api, .. } = &desk;
    desk.work_on("Payout", "P-1", json!({})).await;
    browser.fill("Payee", "A name that is longer than the schema allows").await;
    browser.click("Approve").await;
    browser.notes("Payee", "20").await;

    desk.work_on("Review", "R-1", json!({"note": "A long brief. ".repeat(400)})).await;
    browser.sees("A JSON object").await;
    break_lock(api, "R-1").await;
    act_as(api, "max", "R-1", "lock", json!({})).await;
    // As when the person scrolls up while the request is under way.
    browser
        .eval("(document.querySelector('dialog').scrollTop = 0, document.querySelector('dialog .primary').click())")
        .await;

    let is_in_view = "((alert, dialog) => alert && alert.top >= dialog.top && alert.bottom <= dialog.bottom)(\
        ...['dialog [role=alert]', 'dialog'].map((place) => document.querySelector(place)?.getBoundingClientRect()))";
    browser.finds(is_in_view, json!(true)).await;
    desk.browser.close().await;
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn repeating_after_a_lost_reply_makes_no_second_case_or_operation() {
    let desk = Desk::new().await;
    let Desk { browser, gateway, api, .. } = &desk;
    browser.go("cases").await;
    browser.click("New case").await;
    browser.choose("Type", "Payout").await;
    gateway.lose_a_reply();
    browser.click("Create case").await;
    browser.sees("may or may not have been made").await;
    browser.reload().await;
    browser.click("New case").await;
    browser.click("Create case").await;
    browser.sees("nothing was done twice").await;
    assert_eq!(api.get("/v1/cases").await.ok()["total"], 1);

    break_invoices(api, 0..2).await;
    browser.go("broken").await;
    browser.click("Retry all").await;
    browser.sees("Retry 2 broken items?").await;
    gateway.lose_a_reply();
    browser.click("Retry 2 broken items").await;
    browser.sees("may or may not have been made").await;
    browser.click("Retry 2 broken items").await;
    browser.sees("Retry of 2 items").await;
    assert_eq!(api.get("/v1/operations").await.ok()["total"], 1);
    desk.browser.close().await;
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn continue_does_not_drop_data_and_an_update_goes_through_after_a_conflict() {
    let desk = Desk::new().await;
    let Desk { browser, api, .. } = &desk;
    api.create("Query", "Q-1", json!({"size": 1})).await;
    browser.go("cases/Q-1").await;
    browser.click("Update data").await;
    browser.fill("JSON merge patch", r#"{"colour": "red"}"#).await;
    act_as(api, "max", "Q-1", "update", json!({"data": {"size": 2}})).await;
    browser.click("Update data").await;
    browser.sees("1 → 2").await;
    browser.click("Update data").await;
    browser.sees("Update data: done").await;

    browser.click("Work on it").await;
    browser.fill("Data", r#"{"heard": "by phone"}"#).await;
    browser.click("Continue").await;
    browser.notes("Data", "Continue saves no data. Choose Note first").await;
    assert!(case(api, "Q-1").await["resolved_at"].is_null());
    browser.click("Note").await;
    browser.sees("Saved.").await;
    browser.click("Continue").await;
    assert_eq!(
        api.resolved("Q-1").await["data"],
        json!({"size": 2, "colour": "red", "heard": "by phone", "over": true})
    );
    desk.browser.close().await;
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn a_token_is_taken_after_a_change_of_name_and_signing_out_drops_the_drafts() {
    let server = dev().env("CASEWORK_TOKEN_LIST", "ada:admin:for-ada").start().await;
    let api = server.api().with_header("authorization", "Bearer for-ada");
    deploy(&api).await;
    api.create("Payout", "P-1", json!({})).await;
    let browser = Browser::open(&api, "work").await;
    // The tab still has the name from when this server had no tokens.
    browser.work_as("zoe").await;
    browser.fill("Token", &format!("for-ada{ENTER}")).await;
    browser.click("Work on it").await;
    browser.fill("Payee", &format!("Ann{ESCAPE}")).await;
    browser.sees("Draft").await;

    browser.click("Sign out").await;
    browser.fill("Token", &format!("for-ada{ENTER}")).await;
    browser.click("Work on it").await;
    browser.holds("Payee", "").await;
    browser.close().await;
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn get_next_gives_the_last_task_although_its_reply_is_lost() {
    let desk = Desk::new().await;
    let Desk { browser, gateway, api, .. } = &desk;
    api.create("Payout", "P-1", json!({})).await;
    browser.go("work").await;
    gateway.lose_a_reply();
    browser.click("Get next").await;
    browser.sees("may or may not have been made").await;
    browser.click("Get next").await;
    browser.sees("You have taken").await;
    desk.browser.close().await;
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn get_next_takes_one_task_although_its_reply_is_lost_and_the_workbaskets_change() {
    let desk = Desk::new().await;
    let Desk { browser, gateway, api, .. } = &desk;
    api.create("Claim", "C-1", json!({"what": "Hail"})).await;
    api.create("Payout", "P-1", json!({})).await;
    browser.go("work").await;
    gateway.lose_a_reply();
    browser.click("Get next").await;
    browser.sees("may or may not have been made").await;
    browser.click("Get next").await;
    browser.sees("nothing was done twice").await;
    assert_eq!(api.get("/v1/workbaskets").await.ok()["total"], 1);
    desk.browser.close().await;
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn continue_discards_no_field_of_a_wait() {
    let desk = Desk::new().await;
    let Desk { browser, gateway, .. } = &desk;
    desk.work_on("Survey", "S-1", json!({})).await;
    browser.fill("Mark", "Good").await;
    browser.click("Continue").await;
    browser.notes("Mark", "Continue saves no data").await;
    assert_eq!(gateway.changes().len(), 0);
    desk.browser.close().await;
}
