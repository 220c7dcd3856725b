//! Loading an export into an empty namespace, of any number of partitions.
//!
//! A mark stands in the configuration's place until all else is loaded. No process can act without reading the
//! configuration, so none takes half a restore for a whole one, and the same file can be loaded over it again.

use std::collections::BTreeMap;
use std::io::Read;

use bytes::Bytes;
use casework_engine::paged::decode_head;
use casework_store::{Dumped, Epoch, Partition};
use futures::future::try_join_all;

use super::file::{ExportSummary, Reader};
use super::{is_case, is_content, record_of};
use crate::address::CONFIG;
use crate::config::Config;
use crate::error::invalid;
use crate::{Error, Result, Service};

/// The mark is this and the file's checksum. No record starts so, as its first byte is its format.
const RESTORING: &[u8] = b"\0restoring ";

/// Fails if the configuration's head is the mark of a restore.
pub(crate) fn check_not_restoring(head: &[u8]) -> Result<()> {
    if head.starts_with(RESTORING) {
        let detail = "this namespace is being restored: if `casework restore` was interrupted, run it again";
        return Err(Error::Unavailable(detail.into()));
    }
    Ok(())
}

impl Service {
    /// Loads the export that `summary` was read from. `progress` is told of each number of cases loaded.
    pub async fn restore(&self, summary: ExportSummary, input: impl Read, mut progress: impl FnMut(u64)) -> Result<()> {
        let mark = Bytes::from([RESTORING, &summary.checksum.to_be_bytes()].concat());
        self.begin_restoring(&mark).await?;
        let (mut reader, mut config) = (Reader::open(input)?, None);
        while let Some(items) = reader.piece()? {
            let cases = items.iter().filter(|item| is_case(item)).count() as u64;
            let mut by_partition = BTreeMap::<Partition, Vec<Dumped>>::new();
            for item in items {
                match (record_of(&item), item) {
                    (_, Dumped::Head { id, value }) if id == CONFIG => config = Some(value),
                    (Some(record), item) => by_partition.entry(self.partition_of(&record)).or_default().push(item),
                    (None, _) => {}
                }
            }
            if self.config_head().await?.as_ref() != Some(&mark) {
                return Err(invalid("another restore has finished this namespace meanwhile"));
            }
            try_join_all(by_partition.iter().map(|(partition, items)| self.store.load(*partition, items))).await?;
            progress(cases);
        }
        let whole = Some(reader.end()?).filter(|read| *read == summary).and(config);
        let value = whole.ok_or_else(|| invalid("the file changed while it was being restored"))?;
        let epoch = decode_head::<Config>(&value)?.epoch;
        self.store.announce(epoch).await?;
        self.store.load(self.partition_of(&CONFIG), &[Dumped::Head { id: CONFIG, value }]).await?;
        // Processes that are running have been failing to read the configuration, and need telling again.
        Ok(self.store.announce(epoch).await?)
    }

    async fn begin_restoring(&self, mark: &Bytes) -> Result<()> {
        match self.config_head().await? {
            Some(head) if head == mark => {}
            Some(head) if head.starts_with(RESTORING) => {
                return Err(invalid(
                    "expected an empty namespace, found an unfinished restore of another file: restore that file, or \
                     use another namespace",
                ));
            }
            _ => {
                // The lease keeps a deploy from coming between the check and the mark.
                let mut batch = self.lease(&CONFIG).await?;
                self.check_empty(batch.head(&CONFIG).is_some()).await?;
                batch.record(&CONFIG).save(mark.clone(), Vec::new());
                batch.commit().await?;
            }
        }
        // With no epoch yet, a running process would see no reason to read the configuration.
        Ok(self.store.announce(Epoch(1)).await?)
    }

    async fn check_empty(&self, is_configured: bool) -> Result<()> {
        let in_use = || invalid("expected an empty namespace to restore into, found one that is in use");
        if is_configured {
            return Err(in_use());
        }
        for partition in self.partitions() {
            self.sweep(partition, |items| if items.iter().any(is_content) { Err(in_use()) } else { Ok(()) }).await?;
        }
        Ok(())
    }
}
