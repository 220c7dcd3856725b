//! Killing processes in the middle of work that takes many commits. Redis is watched directly, to catch the moment.

use casework_tests::{Api, PATIENCE};
use redis::Commands;
use reqwest::Method;
use serde_json::{Value, json};
use tokio::task::JoinHandle;

use super::rig::Rig;
use super::workload::{parent, task};

const BATCH: usize = 800;
/// More than one turn creates.
const WIDTH: usize = 2200;

/// Whether a plan that is being carried out names a case. ARGV: the case's id, and then the hashes of records, which a
/// Cluster would not take together as KEYS.
const IS_PLANNED: &str = "
for _, heads in ipairs({unpack(ARGV, 2)}) do
  for _, id in ipairs(redis.call('SMEMBERS', (heads:gsub('heads$', 'leased')))) do
    if id:find('^!plan:') and (redis.call('HGET', heads, id) or ''):find(ARGV[1], 1, true) then return 1 end
  end
end
return 0";

impl Rig<'_> {
    /// Kills the API once it has stored a batch's plan. Nobody sends the batch again. Returns whether cases were missing.
    pub async fn kill_during_a_batch(&mut self) -> bool {
        let name = self.name("batch");
        let ids: Vec<_> = (0..BATCH).map(|number| format!("{name}-{number}")).collect();
        let cases: Vec<_> = ids.iter().map(|id| task(id, 100)).collect();
        let mut records = self.records();
        let is_planned = |(redis, keys): &mut (redis::Connection, Vec<String>)| {
            redis::cmd("EVAL").arg((IS_PLANNED, 0, &ids[0], &*keys)).query::<bool>(redis).unwrap()
        };

        let request = self.send_once("/v1/cases/batch", json!({"cases": cases}));
        let was_caught = watch(&request, || records.iter_mut().any(is_planned));
        self.fleet.api.kill();
        let was_halfway = was_caught && self.stored(&ids) < BATCH;
        let api = self.fleet.api.restart().await;
        if !was_caught {
            self.load.client.create(&cases).await;
        }
        for (id, case) in ids.iter().zip(&cases) {
            self.load.client.expect(id, case);
        }
        api.resolved(&ids[BATCH - 1]).await;
        was_halfway
    }

    /// Kills the API and the workers once a parent has its first child. Returns whether children were missing.
    pub async fn kill_during_a_fan_out(&mut self) -> bool {
        let id = self.name("wide");
        let (case, mut records) = (parent(&id, &[100; WIDTH]), self.records());
        let first = format!("{id}.1");

        let request = self.send_once("/v1/cases", case.clone());
        watch(&request, || {
            records.iter_mut().any(|(redis, keys)| keys.iter().any(|key| redis.hexists(key, &first).unwrap()))
        });
        self.fleet.workers.iter_mut().chain([&mut self.fleet.api]).for_each(|process| process.kill());
        let children: Vec<_> = (1..=WIDTH).map(|number| format!("{id}.{number}")).collect();
        let was_halfway = (1..WIDTH).contains(&self.stored(&children));
        self.revive().await;
        self.load.client.create(&[case]).await;
        was_halfway
    }

    fn send_once(&self, path: &str, body: Value) -> JoinHandle<()> {
        let request = self.fleet.api.api().request(Method::POST, path).json(&body).timeout(PATIENCE);
        tokio::spawn(async { drop(Api::try_send(request).await) })
    }

    /// How many of these records exist.
    fn stored(&self, ids: &[String]) -> usize {
        let count = |(mut redis, keys): (redis::Connection, Vec<String>)| {
            let read = |key| redis::cmd("HMGET").arg(key).arg(ids).query::<Vec<Option<Vec<u8>>>>(&mut redis).unwrap();
            keys.iter().flat_map(read).flatten().count()
        };
        self.records().into_iter().map(count).sum()
    }
}

/// Looks until something is seen, or the request is over.
fn watch(request: &JoinHandle<()>, mut is_seen: impl FnMut() -> bool) -> bool {
    while !request.is_finished() {
        if is_seen() {
            return true;
        }
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    false
}
