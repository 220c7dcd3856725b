//! The engine cannot fetch, so it halts with what it needs. This is the one loop that fetches that and runs it again.

use casework_engine::paged::{self, PageId};
use casework_engine::{Address, Halt, Need, check_case_size, stored};
use casework_store::Read;
use indexmap::IndexSet;

use super::batch::Batch;
use super::update::Record;
use super::{LOAD_BYTES, Storage};
use crate::error::{Error, Result};
use crate::room;

/// A reader that finds a page gone this often takes the record's lease, so that a busy writer cannot starve it.
const RACES: u32 = 3;

/// What an attempt on one record works from, and the means to add to it.
pub(crate) trait Supply {
    fn record(&self) -> &Record;

    /// How much text an attempt may parse.
    fn bytes(&self) -> usize {
        self.record().bytes()
    }

    fn supply(&mut self, need: Need) -> impl Future<Output = Result<()>> + Send;
}

/// Runs `attempt` from the stored bytes until it needs nothing more.
pub(crate) async fn rerun<S: Supply, T>(inputs: &mut S, attempt: impl Fn(&S) -> Result<T, Halt>) -> Result<T> {
    loop {
        let need = match room::evaluate(inputs.bytes(), || attempt(inputs)).await? {
            Err(Halt::Need(need)) => need,
            result => return result.map_err(|halt| Error::in_record(&inputs.record().address, halt)),
        };
        Box::pin(inputs.supply(need)).await?;
    }
}

/// A record, and the means to fetch its pages.
pub(crate) struct Reading<'a> {
    pub record: Record,
    source: Source<'a>,
}

enum Source<'a> {
    Leased(&'a Batch),
    /// A page that is gone means that the record has changed, so its head is read again.
    Unleased {
        storage: &'a Storage,
        races: u32,
        _lease: Option<Box<Batch>>,
    },
    /// Every page is at hand.
    Whole,
}

impl<'a> Reading<'a> {
    pub fn leased(batch: &'a Batch, record: Record) -> Self {
        Self { record, source: Source::Leased(batch) }
    }

    /// The head changes if a writer gets in between, and is `None` once the record is gone.
    pub fn unleased(storage: &'a Storage, record: Record) -> Self {
        Self { record, source: Source::Unleased { storage, races: 0, _lease: None } }
    }

    /// As [`Self::unleased`], for a reader that must leave the store as it is. It keeps the pages that it has, so it catches
    /// up with a busy writer.
    pub fn never_leased(storage: &'a Storage, record: Record) -> Self {
        Self { record, source: Source::Unleased { storage, races: RACES, _lease: None } }
    }

    pub fn whole(record: Record) -> Self {
        Self { record, source: Source::Whole }
    }

    /// Looks at one moment of a record without a lease. `None` if there is no such record.
    pub async fn peek<R: paged::Record, T>(
        storage: &Storage,
        address: &Address,
        look: impl Fn(R) -> Result<T, Halt>,
    ) -> Result<Option<T>> {
        let record = Record { head: storage.head(address).await?, ..Record::new(address.clone()) };
        Reading::unleased(storage, record).look(|found| found.map(&look).transpose()).await
    }

    /// Gives the record, if it exists, to `look` until that has all the pages that it needs.
    pub async fn look<R: paged::Record, T>(&mut self, look: impl Fn(Option<R>) -> Result<T, Halt>) -> Result<T> {
        rerun(self, |Self { record, .. }| {
            look(record.head.as_ref().map(|head| R::load(head, &record.pages)).transpose()?)
        })
        .await
    }

    /// Fetches every page.
    pub async fn all_of<R: paged::Record>(&mut self) -> Result<Option<R>> {
        self.look(|found: Option<R>| found.map(|mut found| found.need_all().map(|()| found)).transpose()).await
    }

    /// Returns whether they were all still there.
    ///
    /// An attempt asks for more than it needs, to save round trips. So large pages are fetched only until the record has
    /// doubled, and the attempt asks again if it does need the rest.
    async fn fetch(storage: &Storage, record: &mut Record, wanted: Vec<PageId>) -> Result<bool> {
        let (wanted, partition) = (IndexSet::<_>::from_iter(wanted), storage.partition_of(&record.address));
        let reads: Vec<_> = wanted.iter().map(|page| Read::Row(record.address.as_str().into(), page.row())).collect();
        let (mut done, mut bytes) = (0, record.bytes());
        let enough = bytes + bytes.max(LOAD_BYTES as usize);
        while done < reads.len() && bytes < enough {
            check_case_size(bytes, storage.0.case_bytes).map_err(|halt| Error::in_record(&record.address, halt))?;
            // A turn holds a page three times: as it is stored, decoded, and as it is written again.
            room::reserve(3 * bytes).await?;
            for content in storage.read_first(partition, &reads[done..], 2 * LOAD_BYTES as usize).await? {
                let Some(content) = content else { return Ok(false) };
                bytes += stored::size(&content);
                record.pages.insert(wanted[done], content);
                done += 1;
            }
        }
        Ok(true)
    }
}

impl Supply for Reading<'_> {
    fn record(&self) -> &Record {
        &self.record
    }

    async fn supply(&mut self, need: Need) -> Result<()> {
        let record = &mut self.record;
        let Need::Pages(wanted) = need else { return Err(Error::in_record(&record.address, Halt::Need(need))) };
        match &mut self.source {
            Source::Leased(batch) => {
                if Self::fetch(&batch.storage, record, wanted).await? {
                    return Ok(());
                }
                // Under a lease, a sound record only loses a page if the lease has been lost.
                batch.confirm().await?;
            }
            Source::Unleased { storage, races, _lease: lease } => {
                if Self::fetch(storage, record, wanted).await? {
                    return Ok(());
                }
                *races += 1;
                if *races == RACES {
                    *lease = Some(Box::new(Batch::lease(storage, &record.address).await?));
                }
                let before = std::mem::replace(&mut record.head, storage.head(&record.address).await?);
                if *races <= RACES || before != record.head {
                    return Ok(());
                }
            }
            Source::Whole => {}
        }
        Err(Error::in_record(&record.address, Halt::Damaged("one of its pages is missing".into())))
    }
}
