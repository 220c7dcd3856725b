//! A clerk's forms, in Chromium and in Firefox: no decision by accident, and no input lost or altered.

use reqwest::Method;
use serde_json::json;

use super::browser::{BACKSPACE, Browser, ENTER, ESCAPE};
use super::{Api, Desk, act_as, break_lock, case, unlocked};

/// Makes each a test in Chromium. Firefox is slow to start, so one test there runs them all.
macro_rules! in_both_browsers {
    ($($name:ident),+ $(,)?) => {
        mod in_chromium {$(
            #[tokio::test]
            #[ignore = "needs Chromium"]
            async fn $name() {
                let desk = super::Desk::new().await;
                super::$name(&desk).await;
                desk.browser.close().await;
            }
        )+}

        #[tokio::test]
        #[ignore = "needs Firefox"]
        async fn all_of_them_in_firefox() {
            let mut browser = Browser::firefox().await;
            $(
                let desk = Desk::with(browser).await;
                Box::pin($name(&desk)).await;
                browser = desk.browser;
            )+
            browser.close().await;
        }
    };
}

in_both_browsers![
    a_double_click_on_next_decides_nothing,
    enter_takes_none_of_several_actions,
    input_that_cannot_be_read_is_an_error_beside_its_field,
    only_this_persons_changes_are_sent_after_a_conflict,
    a_draft_outlives_every_way_of_leaving_its_form,
    text_typed_during_a_save_stays,
    every_digit_of_a_number_is_kept,
];

async fn a_double_click_on_next_decides_nothing(desk: &Desk) {
    let Desk { browser, gateway, api, .. } = desk;
    desk.work_on("Claim", "C-1", json!({"what": "Hail", "insured": true})).await;
    browser.click_twice("Next", "document.querySelector('dialog').innerText.includes('Accept')", "Accept").await;
    assert_eq!(browser.eval("document.querySelectorAll('dialog [aria-busy]').length").await, 0);

    browser.click("Refuse").await;
    assert_eq!(api.resolved("C-1").await["data"]["decision"], "refuse");
    assert_eq!(gateway.changes().len(), 2);
}

async fn enter_takes_none_of_several_actions(desk: &Desk) {
    let Desk { browser, gateway, api, .. } = desk;
    desk.work_on("Payout", "P-1", json!({})).await;
    browser.fill("Payee", &format!("Ann{ENTER}")).await;
    assert_eq!(browser.eval("document.querySelectorAll('dialog[open] button:not([aria-busy])').length").await, 4);

    browser.click("Reject").await;
    assert_eq!(api.resolved("P-1").await["data"], json!({"payee": "Ann", "decision": "reject"}));
    assert_eq!(gateway.changes().len(), 1);
}

async fn input_that_cannot_be_read_is_an_error_beside_its_field(desk: &Desk) {
    let Desk { browser, gateway, api, .. } = desk;
    desk.work_on("Payout", "P-1", json!({"amount": 7, "due": "2040-03-04"})).await;
    browser.fill("Amount", "100").await;
    browser.wheel().await;
    browser.holds("Amount", "100").await;

    // Save, like Back, requires nothing, so a half-edited value must not pass for a blank one.
    browser.fill("Amount", "12,50").await;
    browser.press_in("Due", BACKSPACE).await;
    browser.click("Save").await;
    browser.notes("Amount", "Enter a number such as 1250.50").await;
    browser.notes("Due", "Complete this date").await;

    browser.fill("Amount", "12e").await;
    browser.press_in("Due", "050626").await;
    browser.click("Save").await;
    browser.notes("Amount", "Enter a number").await;
    browser.notes("Due", "Enter the year with four digits").await;
    assert_eq!(gateway.changes().len(), 0);

    browser.fill("Amount", " 012.5 ").await;
    browser.press_in("Due", "05062026").await;
    browser.fill("Payee", "Ann").await;
    browser.click("Approve").await;
    let data = json!({"amount": 12.5, "due": "2026-05-06", "payee": "Ann", "decision": "approve"});
    assert_eq!(api.resolved("P-1").await["data"], data);
}

async fn only_this_persons_changes_are_sent_after_a_conflict(desk: &Desk) {
    let Desk { browser, api, .. } = desk;
    desk.work_on("Payout", "P-1", json!({"amount": 100, "payee": "An", "due": "2040-03-04"})).await;
    browser.fill("Payee", "Ann").await;
    browser.fill("Amount", "100").await;
    break_lock(api, "P-1").await;
    act_as(api, "max", "P-1", "update", json!({"data": {"amount": 120, "payee": "Anne"}})).await;

    browser.click("Approve").await;
    let said = browser.sees("100 → 120").await;
    assert!(said.contains("max changed P-1 on Jan 2, 2040"), "{said}");
    browser.holds("Amount", "120").await;
    browser.notes("Payee", "changed to “Anne”").await;
    browser.click("Approve").await;
    let data = json!({"amount": 120, "payee": "Ann", "due": "2040-03-04", "decision": "approve"});
    assert_eq!(api.resolved("P-1").await["data"], data);
}

async fn a_draft_outlives_every_way_of_leaving_its_form(desk: &Desk) {
    let Desk { browser, api, .. } = desk;
    api.create("Payout", "P-1", json!({})).await;
    let open_form = async || {
        browser.go("locks").await;
        browser.go("work").await;
        browser.click("Work on it").await;
    };
    open_form().await;
    for way in ["escape", "cancel", "reload", "back", "link"] {
        browser.fill("Payee", way).await;
        match way {
            "escape" => browser.press(ESCAPE).await,
            "cancel" => browser.click("Cancel").await,
            "reload" => browser.reload().await,
            "back" => _ = browser.eval("history.back()").await,
            _ => browser.click("P-1").await,
        }
        browser.finds("document.querySelector('dialog').open", json!(false)).await;
        unlocked(api, "P-1").await;
        open_form().await;
        browser.holds("Payee", way).await;
    }

    let work_as = async |operator: &str| {
        browser.press(ESCAPE).await;
        unlocked(api, "P-1").await;
        browser.work_as(operator).await;
    };
    work_as("max").await;
    browser.click("Work on it").await;
    browser.holds("Payee", "").await;
    work_as("admin").await;
    browser.sees("Draft").await;
    browser.click("Work on it").await;
    browser.click("Discard draft").await;
    browser.holds("Payee", "").await;
}

async fn text_typed_during_a_save_stays(desk: &Desk) {
    let Desk { browser, gateway, api, .. } = desk;
    desk.work_on("Payout", "P-1", json!({})).await;
    browser.fill("Amount", "5").await;
    gateway.hold("/perform");
    browser.click("Save").await;
    gateway.holding().await;
    browser.fill("Payee", "Ann").await;
    gateway.release().await;
    browser.sees("Saved.").await;
    browser.press(" Lee").await;
    assert_eq!(case(api, "P-1").await["data"], json!({"amount": 5}));

    browser.click("Approve").await;
    assert_eq!(api.resolved("P-1").await["data"], json!({"amount": 5, "payee": "Ann Lee", "decision": "approve"}));
}

async fn every_digit_of_a_number_is_kept(desk: &Desk) {
    let Desk { browser, api, .. } = desk;
    let stored = async |path: &str, digits: &str| {
        casework_tests::until(&format!("{path} has {digits}"), async || api.get(path).await.text.contains(digits)).await
    };
    let body = r#"{"type": "Payout", "id": "P-1", "data": {"amount": 0.10, "sims": [89014103211118510720]}}"#;
    Api::try_send(api.request(Method::POST, "/v1/cases").body(body)).await.unwrap().ok();
    browser.go("cases/P-1").await;
    assert!(browser.sees("[89014103211118510720]").await.contains("0.10"));

    browser.click("Work on it").await;
    browser.holds("Amount", "0.10").await;
    browser.fill("Amount", "12345678901234567890.10").await;
    browser.reload().await;
    browser.click("Work on it").await;
    browser.click("Save").await;
    stored("/v1/cases/P-1", r#""amount":12345678901234567890.10"#).await;
    browser.sees("Saved.").await;
    browser.press(ESCAPE).await;

    browser.click("Update data").await;
    browser.fill("JSON merge patch", r#"{"rate": 0.1234567890123456789010}"#).await;
    browser.click("Update data").await;
    stored("/v1/cases/P-1", r#""rate":0.1234567890123456789010"#).await;

    browser.go("application").await;
    browser.click("Change fee").await;
    browser.fill("Value", "2.50").await;
    browser.click("Save").await;
    stored("/v1/settings", r#""value":2.50"#).await;
    browser.sees("2.50").await;
}
