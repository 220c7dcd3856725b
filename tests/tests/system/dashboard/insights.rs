//! The reports, as the Insights page shows them.

use serde_json::json;

use super::browser::{ARROW_LEFT, ENTER};
use super::{Desk, act_as};

#[tokio::test]
#[ignore = "needs Chromium"]
async fn insights_show_where_the_time_goes_for_no_case_for_all_and_for_each_of_many_groups() {
    let desk = Desk::new().await;
    let Desk { browser, api, .. } = &desk;
    browser.go("insights").await;
    browser.sees("No case left a stage in this period").await;

    for number in 0..8 {
        api.create("Review", &format!("R-{number}"), json!({"note": "", "team": format!("<em>{number}</em>")})).await;
    }
    for (numbers, wait) in [(0..7, "1h"), (7..8, "24h")] {
        api.post("/v1/clock", json!({"advance": wait})).await.ok();
        for number in numbers {
            act_as(api, "max", &format!("R-{number}"), "resolve", json!({})).await;
        }
    }
    // It returns once the database has caught up.
    api.post("/v1/clock", json!({"advance": "1s"})).await.ok();

    browser.fill("Type", &format!("Review{ENTER}")).await;
    browser.sees("13%\t1\t7\t0").await;
    // An image has a width only if the browser could read it.
    let picture = "((image) => image?.naturalWidth > 0 && [image.alt, image.src.includes('var(--heat)%20100%25')])\
        (document.querySelector('.heat img'))";
    browser
        .finds(picture, json!(["The stages of Review. Reading: 100%, mean 4h. Dependencies: no visits.", true]))
        .await;
    let focus = "((plot) => (plot?.focus(), plot === document.activeElement))(document.querySelector('.plot'))";
    browser.finds(focus, json!(true)).await;
    browser.press(ARROW_LEFT).await;
    browser.finds("document.querySelector('.chart .legend').textContent", json!("Created8Resolved7")).await;

    browser.fill("Group by", &format!("data.team{ENTER}")).await;
    let groups = "[...document.querySelectorAll('[aria-label=SLAs] td.group')].map((cell) => cell.innerText)";
    browser.finds(&format!("[{groups}[0], {groups}.length]"), json!(["<em>7</em>", 6])).await;
    browser.click_beside("prompt", "All 8 groups").await;
    browser.finds(&format!("{groups}.length"), json!(8)).await;
    browser.click("Export slas").await;
    let csv = api.get("/v1/reports/slas?type=Review&by=data.team&format=csv").await.text;
    assert_eq!(browser.downloaded("slas.csv").await, csv);
    desk.browser.close().await;
}
