//! Which JWTs the API takes.

use std::time::Instant;

use casework_servers::Certificates;
use casework_tests::{Answer, Api, Mock};
use futures::future::join_all;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Provider, casework, fails, now, succeeds, with_token};

async fn whoami(api: &Api, token: &str) -> Value {
    with_token(api, token).get("/v1/whoami").await.ok()
}

async fn assert_refused(api: &Api, token: &str, status: u16, says: &str) {
    let reply = with_token(api, token).get("/v1/whoami").await;
    assert!(reply.status == status && reply.text.contains(says), "expected {status} {says:?}, found {}", reply.text);
    assert!(token.split('.').all(|part| part.len() < 8 || !reply.text.contains(part)), "{}", reply.text);
}

#[tokio::test]
#[ignore = "needs Node"]
async fn a_jwt_gives_its_operator_its_teams_and_their_role_beside_static_tokens() {
    let provider = Provider::start().await;
    let server = provider.dev().start().await;
    let (api, olga) = (server.api(), provider.token(json!({})).await);
    let found = whoami(&api, &olga).await;
    assert_eq!([&found["operator"], &found["role"]], ["olga", "operator"]);
    assert_eq!(found["teams"], json!(["clerks", "north"]));
    assert_eq!(whoami(&api, "for-root").await["operator"], "root");
    let viewer = provider.token(json!({"groups": ["board"], "aud": ["other", "casework"], "nbf": now() + 30})).await;
    assert_eq!(whoami(&api, &viewer).await["role"], "viewer");

    let app = "case_types: {T: {stages: [{name: A, steps: [{wait: {signal: go}}]}]}}";
    with_token(&api, &provider.token(json!({"groups": ["clerks", "admins"]})).await).deploy(app).await;
    assert_eq!(with_token(&api, &olga).create("T", "a", json!({})).await["created_by"], "olga");
    assert_eq!(with_token(&api, &viewer).post("/v1/cases", json!({"type": "T"})).await.status, 403);
    assert_eq!(with_token(&api, &olga).with_header("casework-operator", "ada").get("/v1/cases").await.status, 403);
}

#[tokio::test]
#[ignore = "needs Node"]
async fn a_jwt_with_a_wrong_claim_or_signature_is_refused_with_the_cause() {
    let provider = Provider::start().await;
    let server = provider.dev().env("CASEWORK_LOG", "debug").start().await;
    let api = server.api();
    for (claims, status, says) in [
        (json!({"exp": now() - 2}), 401, "has expired"),
        (json!({"exp": null}), 401, "valid `exp`"),
        (json!({"nbf": now() + 3600}), 401, "not valid yet"),
        (json!({"aud": "other"}), 401, "for the audience casework"),
        (json!({"aud": null}), 401, "valid `aud`"),
        (json!({"iss": format!("{}/other", provider.issuer)}), 401, "from the issuer"),
        (json!({"iss": null}), 401, "from the issuer"),
        (json!({"groups": ["canteen"]}), 403, "olga has no role"),
        (json!({"groups": null}), 403, "`groups`, found none"),
        (json!({"sub": null}), 403, "`sub` to name an operator"),
        (json!({"sub": "queue:sla"}), 403, "`sub` to name an operator"),
    ] {
        assert_refused(&api, &provider.token(claims).await, status, says).await;
    }
    for (order, says) in [
        (json!({"header": {"alg": "none"}}), "signed with RS256"),
        (json!({"header": {"alg": "HS256", "kid": "RS-1"}}), "signed with RS256"),
        (json!({"header": {"alg": "RS256", "kid": "RS-1"}, "key": "RS-2"}), "signature is wrong"),
        (json!({"header": {"alg": "ES256", "kid": "RS-1"}, "key": "ES256-1"}), "signature is wrong"),
    ] {
        assert_refused(&api, &provider.signed(order, json!({})).await, 401, says).await;
    }

    let (olga, ada) = (provider.token(json!({})).await, provider.token(json!({"groups": ["admins"]})).await);
    let ((_, signature), (content, _)) = (olga.rsplit_once('.').unwrap(), ada.rsplit_once('.').unwrap());
    assert_refused(&api, &format!("{content}.{signature}"), 401, "signature is wrong").await;
    assert_refused(&api, &format!("{content}."), 401, "signature is wrong").await;
    assert_refused(&api, "an-opaque-token", 401, "not a signed JWT").await;
    assert!(!server.log().contains(signature));
}

#[tokio::test]
#[ignore = "needs Node"]
async fn every_listed_algorithm_is_taken_and_a_key_need_not_be_named() {
    let provider = Provider::start().await;
    provider.set(json!({"keys": ["RS-1", "ES256-1", "ES256-2", "ES384-1", "Ed-1"]})).await;
    let server = provider.dev().start().await;
    let rsa = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512"].map(|alg| (alg, "RS-1"));
    for (alg, kid) in rsa.into_iter().chain([("ES256", "ES256-2"), ("ES384", "ES384-1"), ("EdDSA", "Ed-1")]) {
        whoami(&server.api(), &provider.signed_by(alg, kid).await).await;
        whoami(&server.api(), &provider.signed(json!({"header": {"alg": alg}, "key": kid}), json!({})).await).await;
    }
}

#[tokio::test]
#[ignore = "needs Node"]
async fn a_new_key_works_at_once_a_withdrawn_one_stops_and_bad_tokens_share_their_requests() {
    let provider = Provider::start().await;
    let began = Instant::now();
    let server = provider.dev().start().await;
    let (api, old) = (server.api(), provider.token(json!({})).await);
    whoami(&api, &old).await;

    provider.set(json!({"keys": ["RS-2"]})).await;
    whoami(&api, &provider.signed_by("RS256", "RS-2").await).await;
    join_all((0..50).map(|_| assert_refused(&api, &old, 401, "a key that the provider does not publish"))).await;
    assert!(provider.requests("/jwks").await <= 1 + began.elapsed().as_secs() / 2);
}

#[tokio::test]
#[ignore = "needs Node"]
async fn while_the_provider_is_down_only_tokens_that_cannot_be_checked_wait() {
    let provider = Provider::start().await;
    provider.set(json!({"down": true})).await;
    let server = provider.dev().start().await;
    let (api, known) = (server.api(), provider.token(json!({})).await);
    assert_refused(&api, &known, 503, &format!("no answer from {}", provider.issuer)).await;
    whoami(&api, "for-root").await;
    fails(casework(&["doctor", "--server", &api.url, "--token", "for-root"]), "openid-configuration").await;

    provider.set(json!({"down": false})).await;
    with_token(&api, &known).wait_for("/v1/whoami", |_| true).await;
    succeeds(casework(&["doctor", "--oidc-issuer", &provider.issuer]), "publishes 1 key").await;

    provider.set(json!({"down": true})).await;
    assert_refused(&api, &provider.signed_by("ES256", "ES256-1").await, 503, "cannot be checked").await;
    whoami(&api, &known).await;
    assert_refused(&api, &provider.token(json!({"exp": now() - 2})).await, 401, "has expired").await;
    assert!(api.is_ready().await);
}

#[tokio::test]
#[ignore = "needs Node and openssl"]
async fn a_provider_with_a_private_authority_is_trusted_through_ssl_cert_file() {
    let folder = TempDir::new().unwrap();
    let Certificates { authority, certificate, key } = Certificates::create(folder.path());
    let provider = Provider::start_with(&[&certificate, &key]).await;
    fails(casework(&["doctor", "--oidc-issuer", &provider.issuer]), "certificate").await;
    let server = provider.dev().env("SSL_CERT_FILE", &authority).start().await;
    whoami(&server.api(), &provider.token(json!({})).await).await;
}

#[tokio::test]
async fn with_only_a_provider_the_api_is_not_open() {
    let mock = Mock::start(|_| Answer::Now(500, json!({}))).await;
    let server = casework(&["dev", "--memory", "--oidc-issuer", &mock.url, "--oidc-audience", "a"]).start().await;
    assert_eq!(server.api().get("/v1/cases").await.status, 401);
    assert_eq!(server.api().with_header("casework-operator", "admin").get("/v1/cases").await.status, 401);
    server.logged("every JWT will be refused").await;
}

#[tokio::test]
async fn what_is_wrong_with_a_providers_documents_is_named() {
    let mock = Mock::start(|request| {
        let case = request.path.split('/').nth(1).unwrap();
        let issuer = format!("http://{}/{case}", request.header("host"));
        let secret = json!({"kty": "oct", "k": "aHVzaA"});
        let unusable = json!([secret, {"kty": "RSA", "n": "AQ", "e": "AQAB", "use": "enc"}, {"kty": "new"}, 7]);
        let mut document = json!({"issuer": issuer, "jwks_uri": issuer, "keys": unusable});
        match case {
            "absent" => return Answer::Now(404, json!({})),
            "slash" => document["issuer"] = json!(format!("{issuer}/")),
            "script" => document["authorization_endpoint"] = json!("javascript:void(0)"),
            "large" => document["padding"] = json!("x".repeat(2 << 20)),
            "empty" => document = json!({}),
            _ => {}
        }
        Answer::Now(200, document)
    })
    .await;
    for (case, says) in [
        ("absent", "the status 404"),
        ("slash", "to name the issuer"),
        ("script", "to name https URLs"),
        ("large", "at most 1048576 bytes"),
        ("empty", "missing field `issuer`"),
        ("unusable", "publishes no key"),
    ] {
        fails(casework(&["doctor", "--json", "--oidc-issuer", &format!("{}/{case}", mock.url)]), says).await;
    }
}
