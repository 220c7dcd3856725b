//! A clerk's worklist beside an admin's, where nearly all the cases are other teams'.

use anyhow::{Result, ensure};
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::figures::{Figures, figures, quantile};
use super::rig::{Rig, timed};

const TEAMS: usize = 100;
const REPEATS: usize = 101;
const WORKLIST: &str = "/v1/assignments?workbasket=desk";
const CASE_TYPE: &str = "  Claim:
    access: {teams: \"=[data.team, 'audit']\"}
    stages: [{name: Work, steps: [{id: work, assignment: {workbasket: desk}}]}]
";

pub async fn measure(rig: &Rig<'_>, count: usize) -> Result<Figures> {
    rig.deploy(CASE_TYPE).await?;
    rig.client.put::<IgnoredAny>("/v1/people/clerk", &json!({"teams": ["team-0"]})).await?;
    let case = |number: usize| json!({"type": "Claim", "data": {"team": format!("team-{}", number % TEAMS)}});
    let creating = timed(rig.create(count, 1000, case)).await?;

    let (clerk, mut millis) = (rig.clerk()?, [Vec::new(), Vec::new()]);
    // They take turns, so that both meet the same noise.
    for _ in 0..REPEATS {
        let callers = [(&clerk, count.div_ceil(TEAMS)), (&rig.client, count)];
        for ((client, expected), millis) in callers.into_iter().zip(&mut millis) {
            let ask = async {
                let total = client.get::<Value>(WORKLIST).await?["total"].take();
                ensure!(total == expected, "expected {expected} tasks in a worklist, found {total}");
                Ok(())
            };
            millis.push(timed(ask).await? * 1000.0);
        }
    }
    let [clerk, admin] = millis.map(|millis| quantile(millis, 0.5));
    let created = count as f64 / creating;
    Ok(figures([("clerk_ms", clerk), ("admin_ms", admin), ("ratio", clerk / admin), ("created_per_s", created)]))
}
