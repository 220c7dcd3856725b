//! Single sign-on: the JWTs of one OpenID Connect provider. No error quotes a token.

mod args;
mod cache;
mod claims;
mod discovery;
mod keys;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use args::OidcArgs;
use axum::http::StatusCode;
use cache::{Cache, State};
use claims::Claims;
pub use discovery::examine_provider;
use discovery::{Endpoints, Issuer};
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Algorithm, AlgorithmFamily, Validation};
use reqwest::Url;
use serde::Serialize;
use serde_json::Value;

use super::{Identity, unauthorized};
use crate::problem::{Problem, Result};

/// How many seconds the provider's clock may be ahead, so that a new token seems not to be valid yet.
const SKEW_SECONDS: u64 = 60;

pub(crate) struct Oidc {
    issuer: Issuer,
    audience: String,
    claims: Claims,
    dashboard: Dashboard,
    cache: Cache,
}

/// How the dashboard signs in.
#[derive(Clone, Serialize)]
struct Dashboard {
    client_id: String,
    /// Which of the provider's tokens it sends to the API.
    bearer: &'static str,
    /// Of its request to sign in.
    parameters: BTreeMap<String, String>,
}

/// What anyone may know of the provider.
#[derive(Serialize)]
pub(crate) struct ProviderView {
    issuer: String,
    /// How many usable keys it was last seen to have.
    keys: usize,
    /// Why it cannot be read now.
    error: Option<String>,
    #[serde(flatten)]
    endpoints: Endpoints,
    #[serde(flatten)]
    dashboard: Dashboard,
}

impl Oidc {
    fn new(issuer: Issuer, audience: String, claims: Claims, dashboard: Dashboard) -> Self {
        Self { issuer, audience, claims, dashboard, cache: Cache::default() }
    }

    /// Keeps the provider's keys up to date, and never returns. No token is checked until it runs.
    pub async fn follow(self: Arc<Self>) {
        if self.claims.roles.is_empty() {
            tracing::warn!("every JWT will be refused: give --oidc-viewers, --oidc-operators or --oidc-admins");
        }
        self.cache.keep_fresh(|| self.issuer.read()).await;
    }

    pub(super) async fn identify(&self, token: &str) -> Result<Identity> {
        let header =
            jsonwebtoken::decode_header(token).ok().filter(|header| header.alg.family() != AlgorithmFamily::Hmac);
        let header = header.ok_or_else(|| {
            unauthorized("expected a JWT signed with RS256, RS384, RS512, PS256, PS384, PS512, ES256, ES384 or EdDSA")
        })?;
        // Another issuer's key would be unknown, which is the wrong thing to say, and not worth asking the provider.
        let unchecked = jsonwebtoken::dangerous::insecure_decode_claims::<Value>(token);
        if unchecked.map_err(|error| self.refusal(error.kind()))?["iss"] != self.issuer.name {
            return Err(self.refusal(&ErrorKind::InvalidIssuer));
        }
        let rules = self.rules(header.alg);
        match self.cache.find(|published| published.keys.check(token, &header, &rules)).await {
            Ok(Some(Ok(claims))) => self.claims.identity(&claims),
            Ok(Some(Err(error))) => {
                // Some providers replace a key and keep its id.
                if *error.kind() == ErrorKind::InvalidSignature {
                    self.cache.read_soon();
                }
                Err(self.refusal(error.kind()))
            }
            Ok(None) => Err(unauthorized("the token is signed with a key that the provider does not publish")),
            Err(cause) => {
                let detail = format!("the token cannot be checked without the provider's keys: {cause}");
                Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, detail))
            }
        }
    }

    fn rules(&self, algorithm: Algorithm) -> Validation {
        let mut rules = Validation::new(algorithm);
        rules.set_required_spec_claims(&["exp", "iss", "aud"]);
        rules.set_issuer(&[&self.issuer.name]);
        rules.set_audience(&[&self.audience]);
        rules.validate_nbf = true;
        // The second takes the leeway away from `exp` again.
        (rules.leeway, rules.reject_tokens_expiring_in_less_than) = (SKEW_SECONDS, SKEW_SECONDS);
        rules
    }

    fn refusal(&self, fault: &ErrorKind) -> Problem {
        unauthorized(match fault {
            ErrorKind::ExpiredSignature => "the token has expired".into(),
            ErrorKind::ImmatureSignature => "the token is not valid yet: check this server's clock".into(),
            ErrorKind::InvalidSignature => "the token's signature is wrong".into(),
            ErrorKind::InvalidIssuer => format!("expected a token from the issuer {}, found another", self.issuer.name),
            ErrorKind::InvalidAudience => format!("expected a token for the audience {}, found another", self.audience),
            ErrorKind::MissingRequiredClaim(claim) | ErrorKind::InvalidClaimFormat(claim) => {
                format!("expected the token to have a valid `{claim}`")
            }
            _ => "the token is not a well-formed JWT".into(),
        })
    }

    pub async fn view(&self) -> ProviderView {
        // Only a process that has just started waits here.
        self.cache.find(|_| Some(())).await.ok();
        let State { published, trouble, .. } = self.cache.state();
        let published = published.unwrap_or_default();
        ProviderView {
            issuer: self.issuer.name.clone(),
            keys: published.keys.count(),
            error: trouble,
            endpoints: published.endpoints.clone(),
            dashboard: self.dashboard.clone(),
        }
    }

    /// Where the dashboard gets its tokens. Until the provider has said, its own origin is the best guess.
    pub fn token_origin(&self) -> String {
        let named = self.cache.state().published.and_then(|it| Url::parse(it.endpoints.token_endpoint.as_ref()?).ok());
        named.as_ref().unwrap_or(&self.issuer.url).origin().ascii_serialization()
    }
}
