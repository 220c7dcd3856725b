//! The options of single sign-on.

use std::collections::BTreeMap;

use casework_service::model::normalize;

use super::claims::Claims;
use super::discovery::Issuer;
use super::{Dashboard, Oidc};
use crate::access::Role;

/// Every provider has it, and nobody can choose their own.
const OPERATOR_CLAIM: &str = "sub";
const TEAMS_CLAIM: &str = "groups";
const SCOPES: &str = "openid profile email";
/// The dashboard sets these itself.
const OWN_PARAMETERS: [&str; 9] = [
    "client_id",
    "code_challenge",
    "code_challenge_method",
    "nonce",
    "redirect_uri",
    "response_mode",
    "response_type",
    "scope",
    "state",
];

#[derive(Clone, Debug, Default, clap::Args)]
pub struct OidcArgs {
    /// Accept the JWTs of this OpenID Connect provider, and let the dashboard sign in there
    #[arg(long, env = "CASEWORK_OIDC_ISSUER", value_name = "URL", requires = "oidc_audience")]
    oidc_issuer: Option<String>,
    /// What a JWT's `aud` must have
    #[arg(long, env = "CASEWORK_OIDC_AUDIENCE", value_name = "ID", requires = "oidc_issuer")]
    oidc_audience: Option<String>,
    /// The claim that names the operator. Choose one that people cannot edit [default: sub]
    #[arg(long, env = "CASEWORK_OIDC_OPERATOR_CLAIM", value_name = "CLAIM", requires = "oidc_issuer")]
    oidc_operator_claim: Option<String>,
    /// The claim that lists the operator's teams [default: groups]
    #[arg(long, env = "CASEWORK_OIDC_TEAMS_CLAIM", value_name = "CLAIM", requires = "oidc_issuer")]
    oidc_teams_claim: Option<String>,
    /// The teams whose members are viewers
    #[arg(long, env = "CASEWORK_OIDC_VIEWERS", value_name = "TEAMS", value_delimiter = ',', requires = "oidc_issuer")]
    oidc_viewers: Vec<String>,
    /// The teams whose members are operators
    #[arg(
        long,
        env = "CASEWORK_OIDC_OPERATORS",
        value_name = "TEAMS",
        value_delimiter = ',',
        requires = "oidc_issuer"
    )]
    oidc_operators: Vec<String>,
    /// The teams whose members are admins
    #[arg(long, env = "CASEWORK_OIDC_ADMINS", value_name = "TEAMS", value_delimiter = ',', requires = "oidc_issuer")]
    oidc_admins: Vec<String>,
    /// The dashboard's client id, if it is not the audience. The dashboard then sends its access token
    #[arg(long, env = "CASEWORK_OIDC_CLIENT_ID", value_name = "ID", requires = "oidc_issuer")]
    oidc_client_id: Option<String>,
    /// The scopes that the dashboard asks for, separated by spaces [default: openid profile email]
    #[arg(long, env = "CASEWORK_OIDC_SCOPES", value_name = "SCOPES", requires = "oidc_issuer")]
    oidc_scopes: Option<String>,
    /// A further parameter of the dashboard's request to sign in, such as resource=URI
    #[arg(
        long,
        env = "CASEWORK_OIDC_PARAM",
        value_name = "NAME=VALUE",
        value_delimiter = ',',
        requires = "oidc_issuer"
    )]
    oidc_param: Vec<String>,
}

impl OidcArgs {
    pub(in crate::access) fn oidc(&self) -> Result<Option<Oidc>, String> {
        let Some(issuer) = &self.oidc_issuer else { return Ok(None) };
        let text =
            |option: &str, given: &Option<String>, default: &str| match given.as_deref().unwrap_or(default).trim() {
                "" => Err(format!("expected --oidc-{option} to have a value, found a blank")),
                text => Ok(text.to_owned()),
            };
        let audience = text("audience", &self.oidc_audience, "")?;
        let teams = [
            (Role::Viewer, &self.oidc_viewers),
            (Role::Operator, &self.oidc_operators),
            (Role::Admin, &self.oidc_admins),
        ];
        let roles =
            teams.iter().flat_map(|(role, teams)| teams.iter().map(|team| (normalize(team).into_owned(), *role)));
        let claims = Claims {
            operator: text("operator-claim", &self.oidc_operator_claim, OPERATOR_CLAIM)?,
            teams: text("teams-claim", &self.oidc_teams_claim, TEAMS_CLAIM)?,
            // Of a team's roles, the last and highest stays.
            roles: roles.filter(|(team, _)| !team.is_empty()).collect(),
        };
        let client_id = text("client-id", &self.oidc_client_id, &audience)?;
        let dashboard = Dashboard {
            // An ID token's audience is the client that asked for it.
            bearer: if client_id == audience { "id_token" } else { "access_token" },
            client_id,
            parameters: self.parameters()?,
        };
        Ok(Some(Oidc::new(Issuer::new(issuer)?, audience, claims, dashboard)))
    }

    fn parameters(&self) -> Result<BTreeMap<String, String>, String> {
        let scopes = self.oidc_scopes.as_deref().unwrap_or(SCOPES).split_whitespace();
        let scopes = Vec::from_iter(["openid"].into_iter().chain(scopes.filter(|scope| *scope != "openid")));
        let further = self.oidc_param.iter().map(|pair| match pair.trim().split_once('=') {
            Some((name, _)) if OWN_PARAMETERS.contains(&name) => {
                Err(format!("expected --oidc-param to leave `{name}` to the dashboard and its other options"))
            }
            Some((name, value)) if !name.is_empty() => Ok((name.into(), value.into())),
            _ => Err(format!("expected --oidc-param NAME=VALUE, found {pair:?}")),
        });
        further.chain([Ok(("scope".into(), scopes.join(" ")))]).collect()
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;
    use serde_json::json;

    use super::*;

    #[derive(Parser)]
    struct Program {
        #[command(flatten)]
        args: OidcArgs,
    }

    /// It makes no request.
    fn parse(line: &str) -> Result<Oidc, String> {
        let program = Program::try_parse_from(["casework"].into_iter().chain(line.split(' ')));
        Ok(program.map_err(|error| error.to_string())?.args.oidc()?.unwrap())
    }

    fn with(options: &str) -> Result<Oidc, String> {
        parse(&format!("--oidc-issuer=http://127.0.0.1 --oidc-audience=casework {options}"))
    }

    #[test]
    fn an_issuer_is_https_unless_it_is_on_loopback() {
        let fault = |issuer| parse(&format!("--oidc-audience=casework --oidc-issuer={issuer}")).err();
        for issuer in ["http://localhost:9/realms/a", "http://127.0.0.1/", "http://[::1]:9"] {
            assert_eq!(fault(issuer), None);
        }
        for issuer in ["http://id.invalid", "http://localhost.invalid", "id.invalid", "https://a:hush@id.invalid", ""] {
            assert!(
                fault(issuer).is_some_and(|fault| fault.contains("https URL") && !fault.contains("hush")),
                "{issuer}"
            );
        }
    }

    #[test]
    fn a_wrong_or_missing_option_is_named() {
        for (outcome, says) in [
            (parse("--oidc-issuer=http://127.0.0.1"), "--oidc-audience"),
            (parse("--oidc-admins=a"), "--oidc-issuer"),
            (parse("--oidc-issuer=http://127.0.0.1 --oidc-audience="), "--oidc-audience to have a value"),
            (with("--oidc-param=resource"), "NAME=VALUE"),
            (with("--oidc-param=redirect_uri=x"), "leave `redirect_uri`"),
        ] {
            assert!(outcome.err().is_some_and(|fault| fault.contains(says)), "{says}");
        }
    }

    #[test]
    fn the_options_name_the_claims_and_the_highest_role_counts() {
        let options = "--oidc-operator-claim=https://a.b/name --oidc-teams-claim=realm.roles --oidc-viewers=a,b,c";
        let claims = with(&format!("{options} --oidc-operators=b,c --oidc-admins=c")).unwrap().claims;
        let who = |roles| claims.identity(&json!({"https://a.b/name": "Zoe\u{308}", "realm": {"roles": roles}}));
        assert_eq!(who(json!("a")).unwrap().role, Role::Viewer);
        assert_eq!(who(json!(["c", "a"])).unwrap().role, Role::Admin);
        let zoe = who(json!(["z", "b", 7, "", "a", "b"])).unwrap();
        assert_eq!((&*zoe.operator, zoe.role, zoe.teams.join(" ")), ("Zoë", Role::Operator, "a b z".into()));
        for roles in [json!(null), json!([]), json!("A"), json!({"c": true}), json!("a,c")] {
            assert!(who(roles).unwrap_err().to_string().contains("Zoë has no role"));
        }
    }

    #[test]
    fn an_email_names_the_operator_only_if_it_is_verified() {
        let claims = with("--oidc-operator-claim=email --oidc-admins=a").unwrap().claims;
        let who = |verified| claims.identity(&json!({"email": "a@b.c", "email_verified": verified, "groups": ["a"]}));
        for verified in [json!(true), json!("true")] {
            assert_eq!(who(verified).unwrap().operator, "a@b.c");
        }
        for verified in [json!(false), json!("false"), json!(null), json!(1)] {
            assert!(who(verified).unwrap_err().to_string().contains("`email_verified` to be true"));
        }
    }
}
