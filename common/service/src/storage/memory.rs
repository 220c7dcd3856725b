//! Judging how full the store is. Creation, `doctor`, the dashboard and the alerts all go by this.

use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;
use utoipa::ToSchema;

/// The shares of the store's memory limit above which it is filling, and full. What is left then lets the work in hand
/// finish.
const FILLING: f64 = 0.7;
const FULL: f64 = 0.8;
const READING_LASTS: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Memory {
    Ok,
    Filling,
    /// No case is created.
    Full,
}

impl Memory {
    /// Judges the share of its limit that the fullest node uses, and says what to do unless all is well.
    pub fn judge(fullness: Option<f64>) -> (Self, Option<String>) {
        let Some(share) = fullness.filter(|share| *share > FILLING) else { return (Self::Ok, None) };
        let advice = format!(
            "Redis is using {:.0}% of its maxmemory, and no case is created above {:.0}%: raise maxmemory, or purge or \
             archive resolved cases",
            share * 100.0,
            FULL * 100.0,
        );
        (if share > FULL { Self::Full } else { Self::Filling }, Some(advice))
    }
}

/// The last reading of the store's fullness, and when it was taken.
#[derive(Default)]
pub(super) struct Fullness(Mutex<Option<(Option<f64>, Instant)>>);

impl Fullness {
    pub fn note(&self, fullness: Option<f64>) {
        *self.0.lock() = Some((fullness, Instant::now()));
    }

    /// `None` if the store must be asked again. A store without a limit need not be: the role's health check notices
    /// when it gets one.
    pub fn known(&self) -> Option<Option<f64>> {
        let reading = self.0.lock().filter(|(fullness, at)| fullness.is_none() || at.elapsed() < READING_LASTS);
        reading.map(|(fullness, _)| fullness)
    }
}
