//! Giving attempts that are taken more time.

use std::collections::BTreeMap;
use std::time::Duration;

use casework_engine::{Json, stored};
use casework_store::{AttemptId, BacklogEdit, Extension};

use super::Calls;
use super::rules::{self, Refused};
use super::token::CallToken;
use crate::cases::call::Call;
use crate::error::Result;
use crate::storage::Record;
use crate::storage::backlog::ATTEMPTS;

/// Renews the leases of the attempts that are still their calls' current ones, and refuses the others.
pub async fn extend(
    calls: &Calls,
    tokens: &[CallToken],
    lease: Duration,
    progress: Option<&Json>,
) -> Result<Vec<Option<Refused>>> {
    let storage = &calls.reader.storage;
    let records: Vec<_> = tokens.iter().map(|token| token.record.clone()).collect();
    let mut verdicts = Vec::with_capacity(tokens.len());
    while verdicts.len() < tokens.len() {
        let heads = storage.first_heads(&records[verdicts.len()..]).await?;
        for (token, head) in tokens[verdicts.len()..].iter().zip(heads) {
            // What is wrong with a record that cannot be read comes out when the attempt is finished.
            let call = Record { head, ..Record::new(token.record.clone()) }.value::<Call>().ok();
            verdicts.push(call.and_then(|call| rules::current(call, token).err()).map(|(why, _)| why));
        }
    }
    let having = |is_refused| {
        tokens.iter().zip(&verdicts).filter(move |(_, why)| why.is_some() == is_refused).map(|(token, _)| token)
    };
    renew(calls, having(false), lease, progress).await?;
    for ((partition, action), attempts) in by_backlog(calls, having(true)) {
        storage.end_attempts(partition, action, attempts).await?;
    }
    Ok(verdicts)
}

/// Renews the leases of those attempts that are still taken, whatever has become of their calls.
pub async fn renew(
    calls: &Calls,
    tokens: impl Iterator<Item = &CallToken>,
    lease: Duration,
    progress: Option<&Json>,
) -> Result<()> {
    let progress = progress.map(stored::encode);
    for ((partition, action), attempts) in by_backlog(calls, tokens) {
        for attempts in attempts.chunks(ATTEMPTS) {
            let extend = Some(Extension { attempts: attempts.into(), lease, progress: progress.clone() });
            calls
                .reader
                .storage
                .edit_backlog(partition, action, BacklogEdit { extend, ..BacklogEdit::default() })
                .await?;
        }
    }
    Ok(())
}

fn by_backlog<'a>(
    calls: &Calls,
    tokens: impl Iterator<Item = &'a CallToken>,
) -> BTreeMap<(casework_store::Partition, &'a str), Vec<AttemptId>> {
    let mut by_backlog = BTreeMap::<_, Vec<_>>::new();
    for token in tokens.filter(|token| token.partition.0 < calls.reader.storage.store().partitions()) {
        by_backlog.entry((token.partition, token.action.as_str())).or_default().push(token.attempt.clone());
    }
    by_backlog
}
