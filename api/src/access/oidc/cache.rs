//! Keeping what a provider publishes. One task reads it, so no number of bad tokens makes more requests than it allows.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Notify, watch};

use super::discovery::Published;

/// The longest that a withdrawn key stays in use, while the provider answers.
const PERIOD: Duration = Duration::from_secs(300);
/// The least time between two readings.
const REST: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Cache {
    state: watch::Sender<State>,
    wanted: Notify,
}

#[derive(Clone, Default)]
pub(super) struct State {
    /// From the last reading that succeeded.
    pub published: Option<Arc<Published>>,
    /// Why the last reading failed, if it did.
    pub trouble: Option<String>,
    /// Counts of the readings.
    begun: u64,
    ended: u64,
}

impl Cache {
    pub fn state(&self) -> State {
        self.state.borrow().clone()
    }

    /// Reads now, then at each period, when something is missed, and until it works. It never returns.
    pub async fn keep_fresh<F: Future<Output = Result<Published, String>>>(&self, read: impl Fn() -> F) {
        loop {
            self.state.send_modify(|state| state.begun += 1);
            let outcome = read().await.map(Arc::new);
            match (&outcome, &self.state().trouble) {
                (Err(error), None) => tracing::warn!(error, "cannot read the OIDC provider's keys, and will try again"),
                (Ok(_), Some(_)) => tracing::info!("the OIDC provider answers again"),
                _ => {}
            }
            self.state.send_modify(|state| {
                state.published = outcome.clone().ok().or(state.published.take());
                (state.trouble, state.ended) = (outcome.clone().err(), state.begun);
            });
            tokio::time::sleep(REST).await;
            if outcome.is_ok() {
                tokio::time::timeout(PERIOD - REST, self.wanted.notified()).await.ok();
            }
        }
    }

    pub fn read_soon(&self) {
        self.wanted.notify_one();
    }

    /// Looks in what is known, and failing that waits for a reading that begins after this call. So `None` means that
    /// the provider does not have it, and an error that the provider cannot be asked.
    pub async fn find<T>(&self, look: impl Fn(&Published) -> Option<T>) -> Result<Option<T>, String> {
        let mut changes = self.state.subscribe();
        let earlier = changes.borrow().begun;
        loop {
            let State { published, trouble, begun, ended } = changes.borrow_and_update().clone();
            match (published.as_deref().and_then(&look), trouble) {
                (Some(found), _) => return Ok(Some(found)),
                (None, Some(trouble)) => return Err(trouble),
                (None, None) if ended > earlier => return Ok(None),
                (None, None) if begun == ended => self.read_soon(),
                (None, None) => {}
            }
            changes.changed().await.ok();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicUsize;
    use std::sync::atomic::Ordering::Relaxed;

    use futures::future::join_all;
    use serde_json::json;
    use tokio::time::sleep;

    use super::super::keys::Keys;
    use super::*;

    /// A cache whose readings take a second, and find as many keys as the number says, or fail if it is 0.
    fn cache_of(keys: usize) -> (Arc<Cache>, Arc<AtomicUsize>) {
        let (cache, keys) = (Arc::<Cache>::default(), Arc::new(AtomicUsize::new(keys)));
        let both = (cache.clone(), keys.clone());
        tokio::spawn(async move {
            let read = || async {
                let found = vec![json!({"kty": "OKP", "crv": "Ed25519", "x": "AA"}); keys.load(Relaxed)];
                sleep(Duration::from_secs(1)).await;
                let published = Published { keys: Keys::usable_among(found), ..Published::default() };
                if published.keys.count() > 0 { Ok(published) } else { Err("down".into()) }
            };
            cache.keep_fresh(read).await;
        });
        both
    }

    async fn has(cache: &Cache, keys: usize) -> Result<bool, String> {
        Ok(cache.find(|published| (published.keys.count() >= keys).then_some(())).await?.is_some())
    }

    #[tokio::test(start_paused = true)]
    async fn a_withdrawn_key_goes_within_the_period_although_no_token_asks() {
        let (cache, keys) = cache_of(2);
        assert_eq!(has(&cache, 2).await, Ok(true));
        sleep(PERIOD / 2).await;
        keys.store(1, Relaxed);
        assert_eq!(has(&cache, 2).await, Ok(true));
        sleep(PERIOD).await;
        assert_eq!(cache.state().published.unwrap().keys.count(), 1);
    }

    #[tokio::test(start_paused = true)]
    async fn a_key_that_is_published_during_a_reading_is_found_by_the_next() {
        let (cache, keys) = cache_of(1);
        sleep(Duration::from_millis(500)).await;
        keys.store(2, Relaxed);
        assert_eq!(has(&cache, 2).await, Ok(true));
    }

    #[tokio::test(start_paused = true)]
    async fn a_minute_of_unknown_keys_makes_one_reading_for_each_rest() {
        let (cache, _) = cache_of(1);
        let ask = async |tenth: u64| {
            sleep(Duration::from_millis(100 * tenth)).await;
            assert_eq!(has(&cache, 2).await, Ok(false));
        };
        join_all((0..600).map(ask)).await;
        assert_eq!(cache.state().begun, 21);
    }

    #[tokio::test(start_paused = true)]
    async fn an_outage_keeps_the_known_keys_and_ends_by_itself() {
        let (cache, keys) = cache_of(1);
        assert_eq!(has(&cache, 1).await, Ok(true));
        keys.store(0, Relaxed);
        sleep(PERIOD * 2).await;
        assert_eq!((has(&cache, 1).await, has(&cache, 2).await), (Ok(true), Err("down".into())));
        keys.store(2, Relaxed);
        sleep(REST * 3).await;
        assert_eq!(has(&cache, 2).await, Ok(true));
    }
}
