//! `access.teams` and `access.create`.

mod changing;
mod following;
mod reading;
mod walk;

use serde_json::{Value, json};

use crate::access::{from_file, with_token};
use crate::support::Api;

const APP: &str = include_str!("app.yaml");
const TOKENS: &str = "
- {token: admin, operator: ada, role: admin}
- {token: operator, operator: desk, role: operator, delegate: true}
- {token: viewer, operator: wall, role: viewer, delegate: true}";
const PEOPLE: [(&str, &[&str]); 5] = [
    ("nora", &["north"]),
    ("sam", &["south"]),
    ("aud", &["audit"]),
    ("all", &["audit", "north", "south"]),
    ("pat", &["portal"]),
];

struct Office {
    /// With no token.
    api: Api,
    admin: Api,
}

impl Office {
    async fn open() -> Self {
        let api = Api::bare(Api::start().await.node, from_file(TOKENS).unwrap());
        let admin = with_token(&api, "admin");
        admin.deploy(APP).await.ok();
        for (name, teams) in PEOPLE {
            admin.put(&format!("/v1/people/{name}"), json!({"teams": teams})).await.ok();
        }
        Self { api, admin }
    }

    fn clerk(&self, name: &str) -> Api {
        with_token(&self.api, "operator").by(name)
    }

    async fn add(&self, case_type: &str, id: &str, data: Value) -> Value {
        let parent = id.rsplit_once('.').map(|(parent, _)| parent);
        self.admin.create(json!({"type": case_type, "id": id, "parent": parent, "data": data})).await.ok()
    }

    /// A case that everyone sees, and that waits for a child of one team's.
    async fn add_parent(&self, id: &str, key: &str, team: &str) {
        let child = json!({"type": "Tied", "parent": id, "key": key, "data": {"team": team}});
        self.admin.batch([json!({"type": "Parent", "id": id}), child]).await.ok();
    }

    async fn update(&self, id: &str, data: Value) -> Value {
        self.admin.verb(id, "update", json!({"data": data})).await.ok()
    }

    /// The cases in the store that someone sees. The index, the database and each case itself must agree on that.
    async fn seen_by(&self, name: &str) -> Vec<Value> {
        self.admin.run_due_work().await;
        let clerk = self.clerk(name);
        let listed = clerk.each("id", "/v1/cases").await;
        assert_eq!(clerk.each("id", "/v1/cases?where=true").await, listed, "{name}'s search");
        for id in self.admin.each("id", "/v1/cases").await {
            let status = clerk.get(&format!("/v1/cases/{}", id.as_str().unwrap())).await.status;
            assert_eq!(status, if listed.contains(&id) { 200 } else { 404 }, "{id} for {name}");
        }
        listed
    }
}

const NONE: [&str; 0] = [];
