//! What a process last heard from the broker.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use casework_broker::{Broker, QueueState};
use casework_service::engine::Lane;
use futures::future::try_join_all;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

/// How long a request waits for the broker.
pub(crate) const PATIENCE: Duration = Duration::from_secs(1);
/// However many people watch the queues, the broker is asked no more often than this.
const SURVEY_LASTS: Duration = Duration::from_millis(200);

#[derive(Default)]
pub struct BrokerWatch {
    pub(crate) health: Mutex<Option<Result<String, String>>>,
    survey: Mutex<Option<Survey>>,
}

type States = Arc<BTreeMap<Lane, QueueState>>;

/// One look at the broker's queues, shared by all who ask meanwhile. The channel closes when it is over.
#[derive(Clone)]
struct Survey {
    began: Instant,
    states: watch::Receiver<Option<States>>,
}

impl BrokerWatch {
    /// The state of each lane's queue, or `None` if the broker does not answer in time.
    pub(crate) async fn states(&self, broker: &Arc<dyn Broker>) -> Option<States> {
        let Survey { began, mut states } = {
            let mut latest = self.survey.lock();
            latest.take_if(|survey| survey.states.has_changed().is_err() && survey.began.elapsed() >= SURVEY_LASTS);
            latest.get_or_insert_with(|| Self::survey(broker.clone())).clone()
        };
        timeout_at(began + PATIENCE, states.wait_for(Option::is_some)).await.ok()?.ok()?.clone()
    }

    fn survey(broker: Arc<dyn Broker>) -> Survey {
        let (sender, states) = watch::channel(None);
        tokio::spawn(async move {
            let names: Vec<_> = Lane::BUILT_IN.iter().map(Lane::name).collect();
            if let Ok(found) = try_join_all(names.iter().map(|name| broker.inspect(name))).await {
                let states = Lane::BUILT_IN.into_iter().zip(found.into_iter().map(Option::unwrap_or_default));
                sender.send_replace(Some(Arc::new(states.collect())));
            }
        });
        Survey { began: Instant::now(), states }
    }
}
