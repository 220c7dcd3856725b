//! Reading what a provider publishes: where to sign in, and its keys.

use std::error::Error;
use std::time::Duration;

use casework_service::engine::shorten;
use reqwest::{Client, Url, redirect};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::keys::Keys;
use crate::access::is_loopback;

/// For each of the two documents.
const TIMEOUT: Duration = Duration::from_secs(10);
const DOCUMENT_BYTES: usize = 1 << 20;

/// A provider's address, and a client for it.
pub(super) struct Issuer {
    /// As it was given, since a JWT's `iss` must be the same to the letter.
    pub name: String,
    pub url: Url,
    http: Client,
}

#[derive(Default)]
pub(super) struct Published {
    pub endpoints: Endpoints,
    pub keys: Keys,
}

/// A provider that serves only programs has none of these.
#[derive(Clone, Default, Deserialize, Serialize)]
pub(super) struct Endpoints {
    authorization_endpoint: Option<String>,
    pub token_endpoint: Option<String>,
    end_session_endpoint: Option<String>,
}

#[derive(Deserialize)]
struct Configuration {
    issuer: String,
    jwks_uri: String,
    #[serde(flatten)]
    endpoints: Endpoints,
}

#[derive(Deserialize)]
struct KeySet {
    keys: Vec<Value>,
}

/// Reads a provider's documents as the API would, and counts the keys that it could use.
pub async fn examine_provider(issuer: &str) -> Result<usize, String> {
    Ok(Issuer::new(issuer)?.read().await?.keys.count())
}

impl Issuer {
    pub fn new(name: &str) -> Result<Self, String> {
        let is_plain = |url: &Url| url.query().or(url.fragment()).is_none() && !url.authority().contains('@');
        let url = Url::parse(name).ok().filter(|url| is_plain(url) && (url.scheme() == "https" || is_local_http(url)));
        let url = url.ok_or(
            "expected --oidc-issuer to be an https URL, or an http one on loopback, with no user, query or fragment",
        )?;
        casework_runtime::install_tls();
        // A redirect could lead away from HTTPS.
        let http = Client::builder().timeout(TIMEOUT).redirect(redirect::Policy::none());
        let http = http.user_agent(concat!("casework/", env!("CARGO_PKG_VERSION")));
        let http = if url.host_str().is_some_and(is_loopback) { http.no_proxy() } else { http };
        // Loading the system's certificates fails on a machine that has none.
        let http = if url.scheme() == "http" { http.tls_certs_only([]) } else { http };
        let http =
            http.build().map_err(|error| format!("cannot make a client for --oidc-issuer: {}", cause(&error)))?;
        Ok(Self { name: name.trim().into(), url, http })
    }

    pub async fn read(&self) -> Result<Published, String> {
        let address = format!("{}/.well-known/openid-configuration", self.name.trim_end_matches('/'));
        let Configuration { issuer, jwks_uri, endpoints } = self.get(&address).await?;
        if issuer != self.name {
            return Err(format!(
                "expected {address} to name the issuer {:?}, found {:?}",
                self.name,
                shorten(issuer, 200)
            ));
        }
        let Endpoints { authorization_endpoint, token_endpoint, end_session_endpoint } = &endpoints;
        let is_safe = |url: Url| url.scheme() == "https" || (is_local_http(&url) && is_local_http(&self.url));
        let named = [authorization_endpoint, token_endpoint, end_session_endpoint].into_iter().flatten();
        if let Some(other) = named.chain([&jwks_uri]).find(|url| !Url::parse(url).is_ok_and(is_safe)) {
            return Err(format!("expected {address} to name https URLs, found {:?}", shorten(other.clone(), 200)));
        }
        let KeySet { keys } = self.get(&jwks_uri).await?;
        Ok(Published { endpoints, keys: Keys::usable_among(keys) })
    }

    async fn get<T: DeserializeOwned>(&self, address: &str) -> Result<T, String> {
        let no_answer = |error: reqwest::Error| format!("no answer from {address} ({})", cause(&error));
        let mut reply = self.http.get(address).send().await.map_err(no_answer)?;
        if !reply.status().is_success() {
            return Err(format!("expected a document at {address}, found the status {}", reply.status()));
        }
        let mut body = Vec::new();
        while let Some(chunk) = reply.chunk().await.map_err(no_answer)? {
            body.extend(chunk);
            if body.len() > DOCUMENT_BYTES {
                return Err(format!("expected at most {DOCUMENT_BYTES} bytes at {address}, found more"));
            }
        }
        serde_json::from_slice(&body)
            .map_err(|error| format!("expected OpenID's JSON at {address}: {}", shorten(error.to_string(), 200)))
    }
}

fn is_local_http(url: &Url) -> bool {
    url.scheme() == "http" && url.host_str().is_some_and(is_loopback)
}

fn cause(error: &(dyn Error + 'static)) -> String {
    error.source().map_or_else(|| error.to_string(), cause)
}
