//! Single sign-on in the browser, at a certified provider.

use casework_tests::{Api, Launch, Process};
use serde_json::json;

use super::browser::{Browser, ENTER};
use super::gateway::Gateway;
use super::{case, deploy};
use crate::signin::{Provider, now, with_token};

const CONTINUE: &str = "Continue with single sign-on";

/// A browser that reaches a server under a path prefix, and the provider of that server. It has the case P-1.
struct Office {
    browser: Browser,
    provider: Provider,
    /// An admin's.
    api: Api,
    _running: (Process, Gateway),
}

impl Office {
    async fn new(options: impl FnOnce(Launch) -> Launch) -> Self {
        let (provider, mut browser) = tokio::join!(Provider::start(), Browser::chromium());
        let server = options(provider.dev()).start().await;
        let (gateway, api) = (Gateway::to(&server.api()).await, with_token(&server.api(), "for-root"));
        provider.set(json!({"site": format!("{}/", gateway.url)})).await;
        deploy(&api).await;
        api.create("Payout", "P-1", json!({})).await;
        browser.site = gateway.url.clone();
        browser.go("cases/P-1").await;
        Self { browser, provider, api, _running: (server, gateway) }
    }

    async fn sign_in(&self, name: &str) {
        self.browser.click(CONTINUE).await;
        self.log_in(name).await;
    }

    async fn log_in(&self, name: &str) {
        self.browser.sees("Log in").await;
        self.browser.fill("Name", &format!("{name}{ENTER}")).await;
    }

    async fn sign_out(&self) {
        self.browser.click("Sign out").await;
        self.browser.click("End the session").await;
    }

    /// Makes the tab's token one whose time is over.
    async fn expire(&self, audience: &str) {
        let token = self.provider.token(json!({"aud": audience, "exp": now() - 2})).await;
        self.browser.eval(&format!("sessionStorage.setItem('token', '{token}')")).await;
    }

    async fn assert_approved_by_olga(&self) {
        self.api.resolved("P-1").await;
        assert_eq!(case(&self.api, "P-1").await["data"]["payee"], "Ann");
        assert!(self.api.get("/v1/cases/P-1/history").await.text.contains("\"olga\""));
    }
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn a_clerk_signs_in_to_the_page_asked_for_keeps_a_form_through_expiry_and_signs_out() {
    let office = Office::new(|server| server).await;
    let Office { browser, .. } = &office;
    office.sign_in("olga").await;
    browser.click("Work on it").await;
    assert_eq!(browser.eval("location.href").await, format!("{}/#/cases/P-1", browser.site));

    browser.fill("Payee", "Ann").await;
    browser.eval("window.isSamePage = true").await;
    office.expire("casework").await;
    // The provider still has her session, so its window closes by itself.
    browser.click("Sign in again").await;
    browser.finds("document.body.innerText.includes('has expired')", json!(false)).await;
    browser.holds("Payee", "Ann").await;
    assert_eq!(browser.eval("window.isSamePage").await, true);
    browser.click("Approve").await;
    office.assert_approved_by_olga().await;

    browser.finds("document.querySelector('dialog[open]')", json!(null)).await;
    office.sign_out().await;
    browser.click(CONTINUE).await;
    browser.sees("Log in").await;
    office.browser.close().await;
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn a_client_of_its_own_sends_its_access_token_and_renews_it_unnoticed() {
    let own = ["--oidc-client-id", "dashboard", "--oidc-param", "resource=urn:casework:api"];
    let office = Office::new(|server| server.args(&own).env("CASEWORK_OIDC_AUDIENCE", "urn:casework:api")).await;
    let Office { browser, provider, .. } = &office;
    office.sign_in("olga").await;
    browser.click("Work on it").await;
    browser.fill("Payee", "Ann").await;
    office.expire("urn:casework:api").await;
    browser.click("Approve").await;
    office.assert_approved_by_olga().await;
    assert_eq!(provider.requests("/token").await, 2);

    browser.finds("document.querySelector('dialog[open]')", json!(null)).await;
    office.sign_out().await;
    browser.sees(CONTINUE).await;
    office.browser.close().await;
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn a_sign_in_that_fails_says_why_and_leaves_the_other_ways_open() {
    let office = Office::new(|server| server).await;
    let Office { browser, provider, .. } = &office;
    browser.click(CONTINUE).await;
    browser.click("Decline").await;
    browser.sees("The provider refused: the person declined").await;

    browser.click(CONTINUE).await;
    browser.sees("Log in").await;
    browser.visit(&format!("{}/?code=stolen&state=other", browser.site)).await;
    browser.sees("did not begin in this tab").await;
    assert_eq!(provider.requests("/token").await, 0);

    // The tab comes to expect another nonce than the one that the provider was given.
    browser.click(CONTINUE).await;
    browser.sees("Log in").await;
    let at_provider = browser.eval("location.href").await;
    browser.go("work").await;
    browser.eval("sessionStorage.attempt = JSON.stringify({...JSON.parse(sessionStorage.attempt), nonce: 'x'})").await;
    browser.visit(at_provider.as_str().unwrap()).await;
    office.log_in("nobody").await;
    browser.sees("ID token is not for this sign-in").await;
    assert_eq!(browser.eval("sessionStorage.getItem('token')").await, json!(null));

    browser.click(CONTINUE).await;
    browser.sees("nobody has no role").await;
    office.sign_out().await;
    browser.sees(CONTINUE).await;

    // An unknown key makes the server ask the provider, and so find it down.
    provider.set(json!({"down": true})).await;
    with_token(&office.api, &provider.signed_by("ES256", "ES256-1").await).get("/v1/whoami").await;
    browser.sees("Single sign-on is not available").await;
    browser.fill("Token", &format!("for-root{ENTER}")).await;
    browser.sees("root admin").await;
    office.browser.close().await;
}
