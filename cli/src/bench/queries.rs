//! What the dashboard asks, of a big namespace.

use anyhow::Result;
use serde::de::IgnoredAny;
use serde_json::json;

use super::figures::{Figures, quantile};
use super::rig::{Rig, timed};

const REPEATS: usize = 21;

pub async fn measure(rig: &Rig<'_>, count: usize) -> Result<Figures> {
    let due = rig.now().await?.plus_millis(86_400_000);
    let case = |number: usize| match number % 2 {
        0 => json!({"type": "Task", "id": format!("task-{number}"), "data": {"customer": number % 1000}}),
        _ => json!({"type": "Timer", "data": {"due": due}}),
    };
    rig.create(count, 1000, case).await?;
    let blockers: Vec<_> = (0..count.min(20)).step_by(2).map(|number| format!("task-{number}")).collect();
    rig.post("/v1/cases", &json!({"type": "Child", "id": "blocked", "depends_on": blockers})).await?;

    let mut figures = Figures::new();
    for (name, path) in [
        ("queues", "/v1/queues"),
        ("page", "/v1/cases?type=Task&open=true&stage=Work"),
        ("indexed_page", "/v1/cases?index.customer=2&open=true"),
        ("worklist", "/v1/assignments?workbasket=desk"),
        ("why", "/v1/cases/blocked/why"),
        ("case", "/v1/cases/blocked"),
    ] {
        let mut millis = Vec::new();
        for _ in 0..REPEATS {
            millis.push(timed(async { rig.client.get::<IgnoredAny>(path).await.map(drop) }).await? * 1000.0);
        }
        figures.push((format!("{name}_ms"), quantile(millis.clone(), 0.5)));
        figures.push((format!("{name}_max_ms"), quantile(millis, 1.0)));
    }
    Ok(figures)
}
