//! The pages say only what is so, and offer only what can succeed.

use serde_json::json;

use super::browser::{ENTER, ESCAPE};
use super::{Desk, act_as, break_invoices, case};

#[tokio::test]
#[ignore = "needs Chromium"]
async fn a_large_family_is_counted_rightly_and_its_root_cause_is_under_no_other_case() {
    let desk = Desk::new().await;
    let Desk { browser, api, .. } = &desk;
    api.create("Batch", "B-1", json!({"size": 30})).await;
    api.wait_for("/v1/cases?type=Part&stage=Making", |page| page["total"] == 30).await;
    browser.go("cases/B-1").await;
    browser
        .finds(
            "[...document.querySelectorAll('.graph > .note')].map((note) => note.textContent)",
            json!(["and 23 more"]),
        )
        .await;

    // The reason of B-1 names only its first 20 children.
    browser.sees("B-1.28 is broken at cast").await;
    let above = "((rows, depth, at = rows.findIndex((row) => row.innerText.includes('is broken'))) => \
        rows.slice(0, at).findLast((row) => depth(row) < depth(rows[at]))?.innerText.split(' waits')[0].split('\\n').at(-1) ?? 'B-1')(\
        [...document.querySelector('.reasons').children], (row) => row.className.at(-1))";
    assert_eq!(browser.eval(above).await, "B-1");
    assert!(!browser.text().await.contains("through"));

    browser.go("cases?type=Part").await;
    browser.sees("1 to 25 of 30").await;
    browser.click("Next").await;
    browser.sees("26 to 30 of 30").await;
    desk.browser.close().await;
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn nothing_is_called_unbroken_that_was_not_looked_at() {
    let desk = Desk::new().await;
    let Desk { browser, gateway, api, .. } = &desk;
    api.create("Review", "R-1", json!({"note": "Soon"})).await;
    browser.go("cases/R-1").await;
    assert!(!browser.sees("It is waiting").await.contains("nothing is broken"));

    gateway.edit("/v1/broken/summary", |page| page["left_out"] = json!([{"id": "I-9", "reason": "it is damaged"}]));
    browser.go("broken").await;
    let said = browser.sees("1 case could not be read").await;
    assert!(said.contains("I-9: It is damaged.") && !said.contains("Nothing is broken"), "{said}");
    desk.browser.close().await;
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn a_skipped_stage_and_a_ticket_that_nothing_caught_are_called_so() {
    let desk = Desk::new().await;
    let Desk { browser, api, .. } = &desk;
    api.create("Errand", "E-1", json!({})).await;
    browser.go("cases/E-1").await;
    browser.sees("Vetting (skipped)").await;
    browser
        .finds("[...document.querySelectorAll('.stages .passed')].map((stage) => stage.innerText)", json!(["Planning"]))
        .await;

    browser.click("Raise ticket").await;
    browser.fill("Ticket", &format!("GiveUp{ENTER}")).await;
    browser.sees("No flow of E-1 caught GiveUp").await;
    browser.finds("document.querySelector('[aria-label=History] td b').innerText", json!("Ticket raised")).await;
    desk.browser.close().await;
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn ticks_and_filters_are_what_they_seem() {
    let desk = Desk::new().await;
    let Desk { browser, api, .. } = &desk;
    break_invoices(api, 0..3).await;
    browser.go("broken").await;
    for id in ["I-0", "I-1"] {
        browser.click(&format!("Tick {}", case(api, id).await["broken"][0]["id"].as_str().unwrap())).await;
    }
    browser.sees("Skip 2 ticked").await;
    api.post("/v1/broken/skip", json!({"case": "I-0"})).await.ok();
    browser.sees("Skip 1 ticked").await;

    browser.click("List 2 items").await;
    browser.click("Clear").await;
    browser.finds("location.hash", json!("#/broken")).await;
    browser.fill("Error contains", &format!("AMOUNT{ENTER}")).await;
    browser.sees("Skip all matching").await;
    desk.browser.close().await;
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn text_is_told_from_numbers_and_long_values_can_be_read_to_their_end() {
    let desk = Desk::new().await;
    let Desk { browser, api, .. } = &desk;
    let letter = format!("{}Yours truly", "Dear sir. ".repeat(2500));
    api.create("Payout", "P-1", json!({"code": "123", "count": 123, "letter": letter})).await;
    browser.go("cases/P-1").await;
    assert!(browser.sees("code\n\"123\"").await.contains("count\n123"));
    browser.eval("document.querySelector('[aria-label=Data] summary').click()").await;
    browser.sees("Yours truly").await;

    api.put("/v1/settings/fee", json!({"value": "5"})).await.ok();
    browser.go("application").await;
    browser.click("Change fee").await;
    browser.fill("Value", "6").await;
    browser.click("Save").await;
    api.wait_for("/v1/settings", |settings| settings["items"][0]["value"] == 6).await;
    desk.browser.close().await;
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn no_control_is_offered_that_must_fail() {
    let desk = Desk::new().await;
    let Desk { browser, api, .. } = &desk;
    for (case_type, id) in [("Claim", "C-1"), ("Payout", "P-1"), ("Payout", "P-2"), ("Errand", "E-1")] {
        api.create(case_type, id, json!({})).await;
    }
    act_as(api, "max", "E-1", "resolve", json!({})).await;
    api.post("/v1/clock", json!({"advance": "2h"})).await.ok();
    act_as(api, "max", "P-1", "lock", json!({})).await;

    browser.go("cases/C-1").await;
    let verbs = ["Send signal", "Set status", "Change stage", "Raise ticket", "Resolve"];
    let main = ["Work on it", "Reassign", "Update data", "Redact", "Add note", "Export"];
    browser.offers(&[&verbs[..], &main, &["Upload a file", "New child", "Attach"]].concat()).await;
    browser.go("cases/E-1").await;
    browser.sees("Archived").await;
    browser.offers(&["Purge", "Redact", "Export"]).await;
    browser.go("cases/P-1").await;
    browser.sees("\tLocked by max").await;
    browser.offers(&["Release lock", "Send signal", "Add note", "Export"]).await;

    browser.go("work?workbasket=clerks").await;
    browser.offers(&["Get next from clerks", "Filter", "Work on it"]).await;
    browser.work_as("intern").await;
    browser.sees("Not open to you").await;
    browser.offers(&["Get next from clerks", "Filter"]).await;
    desk.browser.close().await;
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn names_are_suggested_and_an_unused_signal_is_shown() {
    let desk = Desk::new().await;
    let Desk { browser, api, .. } = &desk;
    api.create("Query", "Q-1", json!({})).await;
    api.with_header("casework-operator", "max").create("Payout", "P-1", json!({})).await;
    act_as(api, "max", "Q-1", "signal", json!({"signal": "ran"})).await;
    browser.go("cases/Q-1").await;
    browser.click("Raise ticket").await;
    browser.suggests("Ticket", &["GiveUp"]).await;
    browser.press(ESCAPE).await;
    browser.click("Send signal").await;
    browser.suggests("Signal", &["reply"]).await;
    browser.press(ESCAPE).await;
    browser.sees("Signals not yet used\nran").await;

    browser.go("cases/P-1").await;
    browser.sees("Assignment opened").await;
    browser.click("Reassign").await;
    browser.suggests("Workbasket", &["clerks", "intake", "readers", "signers"]).await;
    browser.suggests("Operator", &["admin", "max"]).await;
    desk.browser.close().await;
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn every_page_works_under_a_path_prefix() {
    let desk = Desk::new().await;
    let Desk { browser, api, .. } = &desk;
    break_invoices(api, 0..1).await;
    api.create("Review", "R-1", json!({"note": "Read it twice"})).await;
    api.post("/v1/clock", json!({"advance": "90m"})).await.ok();
    act_as(api, "max", "R-1", "lock", json!({})).await;
    for (page, content) in [
        ("queues", "1 broken item"),
        ("broken", "I-0"),
        ("work", "Read it twice"),
        ("slas", "prompt"),
        ("locks", "max"),
        ("operations", "No operations"),
        ("application", "fee"),
        ("cases", "Reading"),
        ("cases/R-1", "Assignment opened"),
    ] {
        browser.go(page).await;
        browser.sees(content).await;
    }
    browser.click("Export").await;
    assert!(browser.downloaded("R-1-history.csv").await.starts_with("case:concept:name"));
    let strays = "performance.getEntriesByType('resource').map(({name}) => name).filter((name) => !name.includes('/tools/casework/'))";
    assert_eq!(browser.eval(strays).await, json!([]));
    desk.browser.close().await;
}
