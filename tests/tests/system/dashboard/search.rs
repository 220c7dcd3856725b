//! Searching, and changing or erasing what was found.

use serde_json::json;

use super::browser::{Browser, ENTER};
use super::{Desk, act_as, case, dev};

/// The first cell of each row of the results.
const LISTED: &str = "[...document.querySelectorAll('[aria-label=Results] td.name')].map((cell) => cell.innerText)";

#[tokio::test]
#[ignore = "needs Chromium"]
async fn a_search_is_corrected_exported_and_resolved_but_for_a_locked_case_at_which_it_is_cancelled() {
    let desk = Desk::new().await;
    let Desk { browser, gateway, api, .. } = &desk;
    for (case_type, id, amount) in
        [("Payout", "P-1", 700), ("Payout", "P-2", 50), ("Payout", "P-3", 900), ("Query", "Q-1", 1)]
    {
        api.create(case_type, id, json!({"amount": amount})).await;
    }
    act_as(api, "max", "P-3", "lock", json!({})).await;
    // It returns once the database has caught up.
    api.post("/v1/clock", json!({"advance": "1s"})).await.ok();

    browser.go("cases?type=Payout&sort=-data.amount&where=data.a == '𝄞<b>' %26%26 size(data.b) > 1").await;
    browser.sees("column 21: a search cannot use “size”").await;
    let marked = "((mark) => [mark.previousSibling.data, mark.innerText])(document.querySelector('mark'))";
    assert_eq!(browser.eval(marked).await, json!(["data.a == '𝄞<b>' && ", "s"]));

    // Without brackets around it, this would reach the query too.
    browser.fill("Where", &format!("data.amount > 500 || data.amount < 5 // odd{ENTER}")).await;
    browser.finds(LISTED, json!(["P-3", "P-1"])).await;
    browser.click("Export cases").await;
    let csv = browser.downloaded("cases.csv").await;
    assert_eq!(Vec::from_iter(csv.lines().filter_map(|line| line.split(',').next())), ["id", "P-3", "P-1"]);

    browser.click("Change all").await;
    browser.choose("Action", "Resolve").await;
    browser.click("Next").await;
    browser.fill("Status", &format!("Resolved-Duplicate{ENTER}")).await;
    browser.click("Resolve 2 cases").await;
    api.wait_for("/v1/operations", |list| list["items"][0]["succeeded"] == 1).await;
    browser.click("Cancel: Resolve on 2 cases").await;
    browser.sees("It was cancelled before it got to 1 more").await;
    for (id, is_resolved) in [("P-1", true), ("P-2", false), ("P-3", false), ("Q-1", false)] {
        assert_eq!(case(api, id).await["status"] == "Resolved-Duplicate", is_resolved, "{id}");
    }

    gateway.edit("/v1/cases", |page| {
        (page["total"], page["total_capped"], page["lag_ms"]) = (json!(10_000), json!(true), json!(90_000));
    });
    browser.go("cases?where=true&index.customer=7").await;
    browser.sees("The database is 1m 30s behind").await;
    browser.offers(&["Open", "New case", "Filter", "Export cases", "Export history"]).await;
    browser.go("cases?where=true").await;
    browser.sees("More than 10,000 cases").await;
    desk.browser.close().await;
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn with_no_database_a_search_says_so_and_a_value_is_still_redacted_with_its_copy_and_audited() {
    let server = dev().args(&["--database", "none"]).start().await;
    let api = server.api();
    super::deploy(&api).await;
    api.create("Query", "Q-1", json!({"email": "old@example.org", "cc, to": "new@example.org"})).await;
    act_as(&api, "max", "Q-1", "update", json!({"data": {"email": "new@example.org"}})).await;

    let browser = Browser::open(&api, "cases?where=true").await;
    browser.sees("Searches and reports need a database").await;
    browser.go("cases/Q-1").await;
    browser.sees("data.email old@example.org → new@example.org").await;
    browser.click("Redact").await;
    browser.fill("Paths", &format!("data.email, data['no, such']{ENTER}")).await;
    browser.click("Redact 2 paths").await;
    let offer = browser.sees("Redact the copies in Q-1 too?").await;
    assert!(
        offer.contains(r#"data["cc, to"]"#) && offer.contains(r#"never had a value at data["no, such"]"#),
        "{offer}"
    );
    browser.click("Redact 1 path").await;
    let is_erased = "((text) => text.includes('No data') && !text.includes('example.org'))(document.body.innerText)";
    browser.finds(is_erased, json!(true)).await;

    browser.go("audit").await;
    browser.sees("Redacted\tQ-1\tpaths: data.email").await;
    browser.close().await;
}
