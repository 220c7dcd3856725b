//! Who a checked JWT says that its bearer is.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use casework_service::Caller;
use casework_service::engine::shorten;
use casework_service::model::{check_name, normalize};
use serde_json::Value;

use crate::access::{Identity, Role};
use crate::problem::{Problem, Result};

/// Which claims to read, and what they grant.
pub(super) struct Claims {
    pub operator: String,
    pub teams: String,
    /// By team.
    pub roles: BTreeMap<String, Role>,
}

impl Claims {
    pub fn identity(&self, token: &Value) -> Result<Identity> {
        let (operator, teams) = (self.operator(token)?, self.teams(token));
        let Some(&role) = teams.iter().filter_map(|team| self.roles.get(team)).max() else {
            let found = if teams.is_empty() { "none".into() } else { Vec::from_iter(teams).join(", ") };
            return Err(Problem::forbidden(format!(
                "the operator {operator} has no role here: expected a team of --oidc-viewers, --oidc-operators or \
                 --oidc-admins in the token's `{}`, found {}",
                self.teams,
                shorten(found, 300)
            )));
        };
        let teams = teams.into_iter().collect();
        Ok(Identity {
            operator,
            role,
            delegate: false,
            tokens: true,
            teams,
            workbaskets: Vec::new(),
            actions: Arc::default(),
        })
    }

    fn operator(&self, token: &Value) -> Result<String> {
        let name = &self.operator;
        let operator = claim(token, name).as_str().filter(|operator| Caller::operator(operator).is_ok());
        let operator = operator.ok_or_else(|| {
            Problem::forbidden(format!(
                "expected the token's `{name}` to name an operator, in 1 to 100 printable characters that do not start \
                 with `queue:`"
            ))
        })?;
        // Many providers let people type in any address. Some give the flag as a text.
        let verified = claim(token, &format!("{name}_verified"));
        if name.rsplit(['.', '/']).next() == Some("email") && verified != true && verified != "true" {
            return Err(Problem::forbidden(format!(
                "expected the token's `{name}_verified` to be true, as its `{name}` names the operator"
            )));
        }
        Ok(normalize(operator).into())
    }

    /// The claim is a list or one name. What cannot be a team's name is left out.
    fn teams(&self, token: &Value) -> BTreeSet<String> {
        let listed = match claim(token, &self.teams) {
            Value::Array(items) => &items[..],
            one => std::slice::from_ref(one),
        };
        let names = listed.iter().filter_map(Value::as_str).map(normalize);
        names.filter(|name| check_name(name).is_ok()).map(Into::into).collect()
    }
}

/// The claim of this name, which may be a URL, or else the one at this path, such as `realm_access.roles`.
fn claim<'a>(token: &'a Value, name: &str) -> &'a Value {
    token.get(name).unwrap_or_else(|| name.split('.').fold(token, |value, key| &value[key]))
}
