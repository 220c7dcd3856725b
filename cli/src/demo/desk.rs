//! How the demo reaches the API.

use anyhow::Result;

use crate::client::{Client, ClientArgs, Refused, is_transient};

/// Makes a client for any operator.
pub struct Desk {
    pub server: String,
    pub token: Option<String>,
}

impl Desk {
    pub fn client(&self, operator: Option<&str>) -> Result<Client> {
        let (server, token) = (self.server.clone(), self.token.clone());
        Client::new(&ClientArgs { server, token, acting_as: operator.map(Into::into), json: false })
    }
}

/// Turns a refusal or a passing failure into `None`, so that the demo goes on. A visitor or a timer may have acted on
/// the case first, and a fleet may be down for a moment.
pub fn tolerate<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if error.is::<Refused>() || is_transient(&error) => Ok(None),
        outcome => outcome.map(Some),
    }
}
