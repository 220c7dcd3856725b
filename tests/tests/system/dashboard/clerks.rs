//! A clerk's day, in an application that keeps cases to teams.

use casework_tests::{Api, Process};
use serde_json::json;

use super::browser::{Browser, ENTER, ESCAPE};
use super::{Gateway, case, dev, unlocked};

const TOKENS: &str = "ada:admin:for-ada,ana:operator:for-ana,bo:operator:for-bo";
const LINKS: &str = "[...document.querySelectorAll('.side nav a')].map((link) => link.innerText)";

/// Ana's browser. She and Bo are in the team north, which has the dispute D-1.
struct Office {
    browser: Browser,
    gateway: Gateway,
    admin: Api,
    ana: Api,
    bo: Api,
    _server: Process,
}

impl Office {
    async fn new() -> Self {
        let (server, mut browser) = tokio::join!(dev().env("CASEWORK_TOKEN_LIST", TOKENS).start(), Browser::chromium());
        let [admin, ana, bo] =
            ["ada", "ana", "bo"].map(|name| server.api().with_header("authorization", &format!("Bearer for-{name}")));
        admin.deploy(include_str!("clerks.yaml")).await;
        let people = ["ana", "bo"].map(|name| json!({"name": name, "teams": ["north"]}));
        admin.post("/v1/people", json!({"people": people})).await.ok();
        admin.create("Dispute", "D-1", json!({"team": "north"})).await;
        let gateway = Gateway::to(&server.api()).await;
        browser.site = gateway.url.clone();
        browser.go("").await;
        browser.fill("Token", &format!("for-ana{ENTER}")).await;
        browser.sees("My tasks").await;
        Self { browser, gateway, admin, ana, bo, _server: server }
    }

    async fn become_admin(&self) {
        self.browser.click("Sign out").await;
        self.browser.fill("Token", &format!("for-ada{ENTER}")).await;
        self.browser.sees("ada admin").await;
    }
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn a_clerk_takes_a_task_releases_it_and_meets_nothing_that_is_closed_to_them() {
    let office = Office::new().await;
    let Office { browser, admin, .. } = &office;
    admin.create("Dispute", "D-2", json!({"team": "south"})).await;
    admin.create("Letter", "L-1", json!({})).await;
    let rows = "[...document.querySelectorAll('[aria-label=Workbaskets] tbody tr')].map((row) => row.innerText.trim())";
    browser.reload().await;
    browser.finds(rows, json!(["north\t1\tGet next", "north-appeals\t0", "post\t1\tGet next"])).await;

    browser.click("Get next from north").await;
    browser.fill("Reason", &format!("Later{ESCAPE}")).await;
    browser.sees("from north").await;
    browser.click("Release").await;
    browser.sees("You have no tasks").await;
    assert_eq!(case(admin, "D-1").await["assignments"][0]["operator"], json!(null));

    admin.create("Audit", "A-1", json!({})).await;
    let children = admin.wait_for("/v1/cases?parent=A-1", |page| page["total"] == 1).await;
    let child = children["items"][0]["id"].as_str().unwrap();
    for (page, content) in [
        ("queues", "This page is for admins"),
        ("broken", "Filter"),
        (&format!("cases/{child}"), "Assignment opened"),
        ("cases/D-2", "another team's"),
    ] {
        browser.go(page).await;
        browser.sees(content).await;
        let pending = "document.querySelectorAll('.loading, .notice.bad').length";
        browser.finds(pending, json!(0)).await;
    }
    let pages =
        ["My work", "Broken items", "Cases", "Insights", "Worklists", "SLAs", "Locks", "Application", "Audit log"];
    browser.finds(LINKS, json!(pages)).await;

    browser.go("cases/D-1").await;
    browser.click("Hand over").await;
    browser.sees("Hand over: D-1").await;
    browser.click("Hand over").await;
    browser.sees("My tasks").await;
    office.browser.close().await;
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn an_open_task_holds_the_lock_unless_the_person_had_it_already() {
    let office = Office::new().await;
    let Office { browser, gateway, admin, ana, bo, .. } = &office;
    let open = async || {
        browser.go("cases/D-1").await;
        browser.click("Work on it").await;
        browser.holds("Reason", "").await;
        assert_eq!(case(admin, "D-1").await["lock"]["operator"], "ana");
    };
    for way in ["escape", "cancel", "link", "reload"] {
        open().await;
        match way {
            "escape" => browser.press(ESCAPE).await,
            "cancel" => browser.click("Cancel").await,
            "link" => browser.go("mine").await,
            _ => browser.reload().await,
        }
        unlocked(admin, "D-1").await;
    }

    // She turns to something else before the form has come.
    gateway.hold("/lock");
    browser.click("Work on it").await;
    gateway.holding().await;
    browser.go("mine").await;
    browser.sees("My tasks").await;
    gateway.release().await;
    unlocked(admin, "D-1").await;

    // The second opening waits for whatever the first one's closing does.
    ana.post("/v1/cases/D-1/lock", json!({})).await.ok();
    open().await;
    browser.press(ESCAPE).await;
    open().await;
    browser.press(ESCAPE).await;
    let history = admin.get("/v1/cases/D-1/history?order=newest&limit=2").await.ok();
    assert_eq!([&history["items"][0]["event"], &history["items"][1]["event"]], ["locked", "unlocked"]);
    ana.post("/v1/cases/D-1/unlock", json!({})).await.ok();

    // Bo comes between her look at the case and her lock.
    browser.go("work").await;
    browser.reload().await;
    gateway.hold("/history");
    browser.click("Work on it").await;
    gateway.holding().await;
    bo.post("/v1/cases/D-1/lock", json!({})).await.ok();
    gateway.release().await;
    browser.sees("bo has locked D-1 until").await;
    browser.sees("Locked by someone else").await;
    office.browser.close().await;
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn a_case_takes_notes_files_and_actions_and_shows_them_as_text() {
    let office = Office::new().await;
    let Office { browser, admin, .. } = &office;
    let (name, markup) = ("<b class=planted> 100% #1?.html", "<em class=planted>Called</em>");
    browser.go("cases/D-1").await;
    browser.click("Add note").await;
    browser.fill("Note", &format!("{markup}{ENTER}No answer")).await;
    browser.click("Add note").await;
    browser.sees(&format!("Note added\n{markup}\nNo answer")).await;

    browser.upload("Upload a file", name, markup).await;
    browser.sees("29 bytes").await;
    let actions = "[...document.querySelectorAll('[aria-label=Actions] button')].map((button) => button.innerText)";
    browser.finds(actions, json!(["Send proof", "Hand over"])).await;
    browser.click("Send proof").await;
    browser.choose("Proof", name).await;
    browser.upload("Upload a file as Proof", name, "Another").await;
    let second = name.replace(".html", " (2).html");
    browser.holds("Proof", &second).await;
    browser.sees(&format!("already, so this one is {second}")).await;
    browser.click("Dismiss").await;
    browser.fill("Remarks", &format!("One{ENTER}Two")).await;
    browser.click("Send proof").await;
    browser.sees("Action taken\nSend proof").await;
    let data = json!({"team": "north", "proof": second, "remarks": "One\nTwo"});
    assert_eq!(case(admin, "D-1").await["data"], data);
    assert_eq!(browser.eval("document.querySelectorAll('.planted').length").await, 0);

    browser.click(&format!("Download {name}")).await;
    assert_eq!(browser.downloaded("_b class=planted_ 100% #1_.html").await, markup);

    office.become_admin().await;
    browser.click(&format!("Delete {name}")).await;
    browser.click("Delete file").await;
    browser.sees("File deleted").await;
    let files = case(admin, "D-1").await["files"].take();
    assert_eq!((&files[0]["name"], &files[1]), (&json!(second), &json!(null)));
    office.browser.close().await;
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn waits_take_their_fields_and_no_lock() {
    let office = Office::new().await;
    let Office { browser, admin, .. } = &office;
    browser.go("cases/D-1").await;
    browser.click("Work on review of D-1").await;
    browser.click("Accept").await;
    browser.click("Work on cool of D-1").await;
    browser.click("Continue").await;
    browser.notes("Waiver", "This is required").await;
    assert_eq!(case(admin, "D-1").await["lock"], json!(null));
    browser.fill("Waiver", &format!("Signed{ENTER}")).await;
    browser.click("Work on hear of D-1").await;
    browser.fill("Amount", "12").await;
    browser.click("Send ruling").await;
    let data = json!({"team": "north", "waiver": "Signed", "ruling": {"amount": 12}});
    assert_eq!(admin.resolved("D-1").await["data"], data);
    office.browser.close().await;
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn an_admin_opens_on_the_queues_and_keeps_the_directory() {
    let office = Office::new().await;
    let Office { browser, admin, .. } = &office;
    office.become_admin().await;
    browser.finds("document.querySelector('h1').innerText", json!("Queues")).await;
    browser.click("People").await;
    browser.click("Add person").await;
    browser.fill("Name", &format!("bo{ENTER}")).await;
    browser.notes("Name", "listed already").await;
    browser.fill("Name", "cy").await;
    browser.fill("Teams", &format!("south{ENTER}audit{ENTER}")).await;
    browser.click("Save").await;

    browser.click("Edit cy").await;
    assert_eq!(admin.get("/v1/people?team=audit").await.ok()["items"][0]["name"], "cy");
    browser.fill("Manager", "ana").await;
    admin.put("/v1/people/cy", json!({"teams": ["south", "audit"], "email": "cy@example.com"})).await.ok();
    browser.click("Save").await;
    let cy = admin.wait_for("/v1/people/cy", |person| person["manager"] == "ana").await;
    assert_eq!(cy["email"], "cy@example.com");

    browser.click("Remove bo").await;
    browser.click("Remove person").await;
    browser.sees("bo is removed").await;
    assert_eq!(admin.get("/v1/people/bo").await.status, 404);
    office.browser.close().await;
}
