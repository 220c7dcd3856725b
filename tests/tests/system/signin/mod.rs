//! Single sign-on against a certified OpenID provider, and HTTPS. `tests/run` installs the provider.

mod tls;
mod tokens;

use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use casework_tests::{Api, Launch, Process};
use serde_json::{Value, json};

const PROGRAM: &str = env!("CARGO_BIN_EXE_casework-under-test");

/// `tests/provider/provider.js`, which lists its people, clients and commands.
pub struct Provider {
    pub issuer: String,
    control: Api,
    _process: Process,
}

impl Provider {
    pub async fn start() -> Self {
        Self::start_with(&[]).await
    }

    async fn start_with(certificate_and_key: &[&str]) -> Self {
        let launch = Launch::new("node", &["provider.js"]).args(certificate_and_key);
        let mut process = launch.dir(&Path::new(env!("CARGO_MANIFEST_DIR")).join("provider")).spawn();
        let control = process.listening().await;
        let issuer = control.post("/settings", json!({})).await.ok()["issuer"].as_str().unwrap().into();
        Self { issuer, control, _process: process }
    }

    /// A server that trusts it, for the audience `casework`. It also has the static token `for-root`.
    pub fn dev(&self) -> Launch {
        Launch::new(PROGRAM, &["dev", "--memory", "--oidc-issuer", &self.issuer, "--oidc-operators", "clerks"])
            .env("CASEWORK_OIDC_AUDIENCE", "casework")
            .env("CASEWORK_OIDC_VIEWERS", "audit,board")
            .env("CASEWORK_OIDC_ADMINS", "admins")
            .env("CASEWORK_TOKEN_LIST", "root:admin:for-root")
    }

    pub async fn set(&self, settings: Value) {
        self.control.post("/settings", settings).await.ok();
    }

    /// How many requests a path has had.
    pub async fn requests(&self, path: &str) -> u64 {
        self.control.post("/requests", json!({})).await.ok()[path].as_u64().unwrap_or(0)
    }

    /// A good token of the clerk Olga, but for these claims. `null` takes one away.
    pub async fn token(&self, changes: Value) -> String {
        self.signed(json!({"header": {"alg": "RS256", "kid": "RS-1"}}), changes).await
    }

    /// A good token of hers, under a key that need not be published.
    pub async fn signed_by(&self, alg: &str, kid: &str) -> String {
        self.signed(json!({"header": {"alg": alg, "kid": kid}}), json!({})).await
    }

    async fn signed(&self, mut order: Value, changes: Value) -> String {
        let (teams, later) = (["north", "clerks"], now() + 3600);
        order["claims"] = json!({"iss": self.issuer, "aud": "casework", "sub": "olga", "groups": teams, "exp": later});
        let claims = order["claims"].as_object_mut().unwrap();
        claims.extend(changes.as_object().unwrap().clone());
        claims.retain(|_, value| !value.is_null());
        self.control.post("/token", order).await.ok().as_str().unwrap().into()
    }
}

/// In seconds, as a JWT has it.
pub fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs()
}

pub fn with_token(api: &Api, token: &str) -> Api {
    api.with_header("authorization", &format!("Bearer {token}"))
}

/// Whether a command succeeded, and what it printed.
async fn outcome(launch: Launch) -> (bool, String) {
    let mut process = launch.spawn();
    (process.exited().await.success(), process.log())
}

async fn succeeds(launch: Launch, says: &str) {
    let (is_success, said) = outcome(launch).await;
    assert!(is_success && said.contains(says), "expected a success that says {says:?}, found: {said}");
}

async fn fails(launch: Launch, says: &str) {
    let (is_success, said) = outcome(launch).await;
    assert!(!is_success && said.contains(says), "expected a failure that says {says:?}, found: {said}");
}

fn casework(args: &[&str]) -> Launch {
    Launch::new(PROGRAM, args)
}
