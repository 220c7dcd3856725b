//! A client that sends each request again, under one idempotency key, until it has an answer.

use casework_service::commands::{self, StoredReply};
use casework_service::engine::{Refusal, Rejection, Resolution, Verb};
use casework_service::{Caller, Error, NewCase, Result, Service};

use super::operator;
use crate::check::Checker;
use crate::{Role, World};

type Answer = Result<Vec<String>, Rejection>;

impl World {
    /// Sends a request to some API process. `None` if none is up, or it died before it answered.
    pub(crate) async fn try_once<T>(&self, request: impl AsyncFnOnce(Service) -> T) -> Option<T> {
        let process = self.pick(&self.living(Role::Api))?;
        process.dead.run_until_cancelled(Box::pin(request(process.service()))).await
    }

    /// For any request but a verb, which keeps its own reply.
    pub(super) async fn insist<F>(&self, who: &str, is_keyed: bool, request: impl Fn(Service, Caller) -> F) -> Answer
    where
        F: Future<Output = Result<Vec<String>>>,
    {
        self.repeat(who, is_keyed, |service, caller| serve(service, caller, &request)).await
    }

    async fn repeat<F>(&self, who: &str, is_keyed: bool, request: impl Fn(Service, Caller) -> F) -> Answer
    where
        F: Future<Output = Result<Vec<String>>>,
    {
        self.state().ledger.keys += 1;
        let key = self.state().ledger.keys.to_be_bytes();
        let caller = if is_keyed { operator(who).with_key(&key) } else { operator(who) };
        loop {
            let process = self.pick(&self.living(Role::Api));
            let answer = match &process {
                Some(process) => {
                    process.dead.run_until_cancelled(Box::pin(request(process.service(), caller.clone()))).await
                }
                None => None,
            };
            match answer {
                // The reply can be lost on its way, too.
                Some(Ok(_)) if self.chance(|odds| odds.hint / 4.0) => {}
                Some(Ok(ids)) => return Ok(ids),
                Some(Err(Error::Rejected(rejection))) if !will_pass(&rejection) => return Err(rejection),
                Some(Err(error @ Error::Damaged { .. })) => self.report([Checker::Broken.found(error)]),
                Some(Err(_)) | None => {}
            }
            self.reach("request repeated");
            self.pause(100..1500).await;
            self.release_set_aside().await;
        }
    }

    pub(crate) async fn release_set_aside(&self) {
        if self.reached("set aside") > 0 && self.below(0..4) == 0 {
            let filter =
                casework_service::queries::BrokenFilter { step: Some("(record)".into()), ..Default::default() };
            let _ =
                Box::pin(commands::retry(&self.service.reader, &operator("ops"), &filter, Default::default())).await;
        }
    }

    /// Marks cases as those of one request, which the checkers expect to have been carried out once or not at all.
    pub fn enter(&self, cases: &mut [NewCase]) -> u64 {
        let requests = &mut self.state().ledger.requests;
        let request = requests.len() as u64;
        requests.insert(request, (cases.len(), None));
        for case in cases {
            let mut data = case.data.value();
            data["request"] = request.into();
            case.data = data.into();
        }
        request
    }

    /// Creates cases, and returns their ids.
    pub async fn create(&self, mut cases: Vec<NewCase>) -> Vec<String> {
        let request = self.enter(&mut cases);
        let is_keyed = cases.iter().any(|case| case.id.is_none()) || self.below(0..2) == 0;
        let cases = &cases;
        let create = |service: Service, caller| async move {
            match cases.as_slice() {
                [case] => commands::create(&service.writer, &caller, case.clone()).await.map(|(view, _)| vec![view.id]),
                _ => commands::create_batch(&service.writer, &caller, cases.clone(), false)
                    .await
                    .map(|outcome| outcome.ids),
            }
        };
        let ids = self.insist("client", is_keyed, create).await.expect("a valid request");
        self.state().ledger.requests.insert(request, (cases.len(), Some(ids.clone())));
        ids
    }

    /// Gives a command as an operator.
    pub async fn command(&self, who: &str, case: &str, verb: Verb) -> Result<(), Rejection> {
        let verb = &verb;
        let command = |service: Service, caller: Caller| async move {
            let caller = caller.with_fingerprint(0);
            commands::apply(&service.writer, &caller, case, None, verb.clone()).await.map(|_| Vec::new())
        };
        self.repeat(who, true, command).await?;
        if let Verb::Attach { name, .. } = verb {
            self.state().ledger.attachments.entry(case.into()).or_default().push(name.clone());
        }
        Ok(())
    }

    /// Resolves a case with `children: cascade`.
    pub async fn cancel(&self, case: &str) {
        let (status, cascade) = ("Resolved-Cancelled".into(), Some(Resolution::WITHDRAWN.into()));
        let verb = Verb::Resolve(Resolution { status, cascade, cancel_spin_offs: false });
        self.command("customer", case, verb).await.expect("an open case");
        Box::pin(self.witness_cascade(case)).await;
    }
}

fn will_pass(rejection: &Rejection) -> bool {
    rejection.kind == Refusal::Locked || rejection.detail.contains("broken as a whole")
}

/// As the API does.
async fn serve<F: Future<Output = Result<Vec<String>>>>(
    service: Service,
    caller: Caller,
    request: impl Fn(Service, Caller) -> F,
) -> Result<Vec<String>> {
    let mut answer = None;
    let (slot, api) = (&mut answer, service.clone());
    let work = |caller| async move {
        let answer = slot.insert(Box::pin(request(api, caller)).await);
        StoredReply { status: if answer.is_ok() { 200 } else { 400 }, body: None }
    };
    commands::once(&service.config, caller, 0, work).await?;
    answer.expect("a reply that is not kept is worked out each time")
}
