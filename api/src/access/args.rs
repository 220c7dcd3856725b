//! Reading the tokens. No error quotes what it found, as a misplaced word may be a secret.

use std::fmt;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use casework_service::Caller;
use casework_service::model::{normalize, read_yaml};
use serde_json::Value;

use super::oidc::OidcArgs;
use super::{Access, Grant, Role};

const KEYS: [&str; 5] = ["token", "operator", "role", "delegate", "actions"];

#[derive(Clone, Default, clap::Args)]
pub struct AccessArgs {
    /// A YAML list of {token, operator, role, delegate, actions}; a token may be {env: NAME}
    #[arg(long, env = "CASEWORK_TOKENS", value_name = "FILE")]
    pub tokens: Option<PathBuf>,
    /// Tokens without a file: OPERATOR:ROLE[+delegate]:TOKEN or OPERATOR:worker+ACTION[+ACTION]:TOKEN, separated by commas
    #[arg(long, env = "CASEWORK_TOKEN_LIST", value_name = "LIST", hide_env_values = true)]
    pub token_list: Option<String>,
    #[command(flatten)]
    pub oidc: OidcArgs,
}

#[derive(Debug, thiserror::Error)]
pub enum AccessError {
    #[error(
        "expected a loopback address, as there are no tokens and everyone would be an admin, found {0}: give --tokens \
         FILE or --oidc-issuer URL, or set CASEWORK_TOKEN_LIST"
    )]
    Exposed(SocketAddr),
    #[error("cannot read the file that --tokens or CASEWORK_TOKENS names: {0}")]
    Unreadable(std::io::Error),
    #[error("{place}: {fault}")]
    Invalid { place: String, fault: String },
    #[error("{0}")]
    Oidc(String),
}

impl AccessArgs {
    /// The access rules for an API that listens at this address.
    pub fn access(&self, listen: SocketAddr) -> Result<Access, AccessError> {
        let mut entries = self.tokens.as_deref().map(read_file).transpose()?.unwrap_or_default();
        let listed = (1..).zip(self.token_list.iter().flat_map(|list| list.split(',')));
        entries.extend(listed.map(|(number, entry)| (format!("entry {number} of the token list"), inline(entry))));

        let mut grants = Vec::<Grant>::new();
        for (place, grant) in entries {
            let fault = match grant {
                Ok(grant) if grants.iter().all(|other| other.token != grant.token) => {
                    grants.push(grant);
                    continue;
                }
                Ok(_) => "expected each token once, found one that an earlier entry has".into(),
                Err(fault) => fault,
            };
            return Err(AccessError::Invalid { place, fault });
        }
        let oidc = self.oidc.oidc().map_err(AccessError::Oidc)?.map(Arc::new);
        let access = Access { grants: grants.into(), oidc };
        if access.is_open() && !listen.ip().to_canonical().is_loopback() {
            return Err(AccessError::Exposed(listen));
        }
        Ok(access)
    }
}

impl fmt::Debug for AccessArgs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AccessArgs").field("tokens", &self.tokens).finish_non_exhaustive()
    }
}

/// Where an entry is, and what it grants or what is wrong with it.
type Entry = (String, Result<Grant, String>);

fn read_file(path: &Path) -> Result<Vec<Entry>, AccessError> {
    let text = std::fs::read_to_string(path).map_err(AccessError::Unreadable)?;
    let place = |line: usize| format!("{}:{line}", path.display());
    let invalid = |line, fault: &str| AccessError::Invalid { place: place(line), fault: fault.into() };
    let documents = read_yaml("tokens", &text)
        .map_err(|errors| invalid(errors.iter().next().map_or(1, |error| error.line), "expected valid YAML"))?;
    let entries = if let [list] = &documents[..] { list.items().unwrap_or_default() } else { &[] };
    if entries.is_empty() {
        return Err(invalid(1, "expected a list of at least one {token, operator, role, delegate}"));
    }
    Ok(entries.iter().map(|entry| (place(entry.line()), written(&entry.to_json()))).collect())
}

fn written(entry: &Value) -> Result<Grant, String> {
    if !entry.as_object().is_some_and(|entry| entry.keys().all(|key| KEYS.contains(&key.as_str()))) {
        return Err(format!("expected a map with no keys but {}", KEYS.join(", ")));
    }
    let text = |key: &str| entry[key].as_str().ok_or(format!("expected `{key}` to be a text"));
    let token = match entry["token"]["env"].as_str() {
        Some(name) => std::env::var(name).map_err(|_| format!("expected the environment variable {name} to be set"))?,
        None => text("token").map_err(|fault| fault + " or {env: NAME}")?.into(),
    };
    let delegate = entry.get("delegate").map_or(Some(false), Value::as_bool);
    let delegate = delegate.ok_or("expected `delegate` to be true or false")?;
    let actions = entry.get("actions").map_or(Ok(Vec::new()), |actions| serde_json::from_value(actions.clone()));
    let actions = actions.map_err(|_| "expected `actions` to be a list of names")?;
    grant(&token, text("operator")?, text("role")?, delegate, actions)
}

fn inline(entry: &str) -> Result<Grant, String> {
    let [operator, role, token] = entry.trim().splitn(3, ':').collect::<Vec<_>>()[..] else {
        return Err("expected OPERATOR:ROLE:TOKEN or OPERATOR:ROLE+delegate:TOKEN".into());
    };
    if let Some(actions) = role.strip_prefix("worker+") {
        return grant(token, operator, "worker", false, actions.split('+').map(Into::into).collect());
    }
    let delegated = role.strip_suffix("+delegate");
    grant(token, operator, delegated.unwrap_or(role), delegated.is_some(), Vec::new())
}

fn grant(token: &str, operator: &str, role: &str, delegate: bool, actions: Vec<String>) -> Result<Grant, String> {
    let token = token.trim();
    if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err("expected a token of printable ASCII characters, without spaces".into());
    }
    Caller::operator(operator).map_err(
        |_| "expected an operator's name of 1 to 100 printable characters that does not start with `queue:`",
    )?;
    let role = [Role::Worker, Role::Viewer, Role::Operator, Role::Admin].into_iter().find(|known| known.name() == role);
    let role = role.ok_or("expected the role to be viewer, operator, admin or worker")?;
    if (role == Role::Worker) == actions.is_empty() {
        return Err("expected `actions` with the role worker, and with no other".into());
    }
    Ok(Grant { token: token.into(), operator: normalize(operator).into(), role, delegate, actions: actions.into() })
}
