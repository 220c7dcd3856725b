//! How long clerks wait while `casework import` creates many claims.

use std::io::{BufWriter, Write};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use reqwest::Method;

use super::claim_data::ClaimData;
use super::claims::Claim;
use super::figures::{Figures, figures, quantile};
use super::rig::{Rig, timed};

/// A request is sent this often, whether or not the earlier ones have been answered.
const EVERY: Duration = Duration::from_millis(10);
/// The claims that the clerks work on.
const CLAIMS: usize = 100;
const KINDS: [&str; 3] = ["read", "perform", "worklist"];

pub async fn measure(rig: &Rig<'_>, count: usize) -> Result<Figures> {
    let file = tempfile::Builder::new().suffix(".csv").tempfile()?;
    let mut rows = BufWriter::new(file.as_file());
    writeln!(rows, "id,policy,region,amount,claimant")?;
    for number in 0..count {
        writeln!(rows, "old-{number},{}", ClaimData::of(number).summary().join(","))?;
    }
    rows.flush()?;
    let mut claims = Vec::new();
    for number in 0..CLAIMS {
        claims.push(Claim::create(rig, number).await?);
    }

    let mut import = rig.program()?;
    import.arg("import").arg(file.path()).args(["--type", "Claim", "--server", rig.url()]);
    let (usage, began, mut ended) = (rig.usage(), Instant::now(), None);
    let import = async { ended = Some((import.status().await, began.elapsed())) };
    let ask = async |number: usize| {
        let (claim, kind) = (&claims[number % CLAIMS], number % KINDS.len());
        let request = async {
            match kind {
                0 => Claim::read(rig, &claim.id).await.map(drop),
                1 => claim.perform(rig, "save", number).await.map(drop),
                _ => {
                    let list = rig.client.request(Method::GET, "/v1/assignments?workbasket=intake&limit=20");
                    Ok(rig.client.send(list).await?.bytes().await.map(drop)?)
                }
            }
        };
        anyhow::Ok((kind, timed(request).await? * 1000.0))
    };
    let ticks = stream::iter(0..).then(async |number: u32| {
        tokio::time::sleep_until((began + EVERY * number).into()).await;
        number as usize
    });
    let waits: Vec<_> = ticks.take_until(import).map(&ask).buffer_unordered(usize::MAX).try_collect().await?;
    let Some((status, took)) = ended else { anyhow::bail!("the import did not end") };
    let status = status?;
    ensure!(status.success(), "expected the import to succeed, found {status}");
    let cpu = usage.cpu("us_per_row", 1e6 / count as f64);
    rig.until("/v1/cases?type=Claim", CLAIMS + count).await?;

    let all = Vec::from_iter(waits.iter().map(|(_, millis)| *millis));
    let whole =
        [("p50_ms", 0.5), ("p99_ms", 0.99), ("max_ms", 1.0)].map(|(name, at)| (name, quantile(all.clone(), at)));
    let of_kind = |(kind, name)| {
        let millis = waits.iter().filter(|(of, _)| *of == kind).map(|(_, millis)| *millis).collect();
        (format!("{name}_p99_ms"), quantile(millis, 0.99))
    };
    let rate = figures([("rows_per_s", count as f64 / took.as_secs_f64())]);
    Ok([figures(whole), KINDS.into_iter().enumerate().map(of_kind).collect(), rate, cpu].concat())
}
