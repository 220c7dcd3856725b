//! The redb file: what it holds, and how it is opened, read and written.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::fs;
use std::ops::Bound::{self, Excluded, Included};
use std::path::Path;
use std::sync::{Arc, OnceLock};

use redb::{
    Database, DatabaseError, ReadOnlyTable, ReadableDatabase, ReadableTable, ReadableTableMetadata, TableDefinition,
    TableError,
};

use super::effects::{Key, Kinds, Update, Value};
use crate::{Error, FORMAT, Partition, Result};

const NAME: &str = "casework.redb";

/// `format` and `partitions`. Every format keeps this table as it is, so that any release can refuse a newer one.
const META: TableDefinition<&str, u32> = TableDefinition::new("meta");
/// A serialised partition and [`Key`], to a serialised [`Value`].
const DATA: TableDefinition<&[u8], &[u8]> = TableDefinition::new("data");
/// The size of all the keys and values in [`DATA`]. 0.1.0 did not keep it.
const SIZE: TableDefinition<(), u64> = TableDefinition::new("size");

const CACHE_BYTES: usize = 128 << 20;
/// After a crash redb checks the whole file, unless the last write saved its list of free pages. That takes a second flush,
/// so writes save it only once there is this much to check.
const QUICK_REPAIR_BYTES: u64 = 128 << 20;

/// What one step asks of the file.
pub(super) enum Edit {
    Update(Partition, Vec<Update>),
    SetFormat(u32),
    Erase,
}

type Failure = Box<dyn std::error::Error>;

pub(super) struct File {
    database: Database,
    pub partitions: u16,
    /// As it was found.
    pub format: u32,
    /// Whether [`META`] is filled in. An erased file is not until its next write, and so can be opened as a new one.
    stamped: bool,
    bytes: u64,
    failure: Arc<OnceLock<String>>,
}

/// The file as one write left it.
///
/// A read that fails finds nothing, and makes [`check`](Self::check) fail for every view from then on. So a step need not be
/// able to stop halfway: its changes are not written, and nothing is answered from them.
pub(super) struct View {
    /// An erased file has none.
    data: Option<ReadOnlyTable<&'static [u8], &'static [u8]>>,
    /// The number of the last edit that it has.
    pub edit: u64,
    pub bytes: u64,
    failure: Arc<OnceLock<String>>,
}

fn in_partition(partition: Partition, key: &[u8]) -> Vec<u8> {
    let start = postcard::to_extend(&partition, Vec::with_capacity(3 + key.len()));
    let mut whole = start.expect("a number can be written to memory");
    whole.extend_from_slice(key);
    whole
}

impl View {
    pub fn check(&self) -> Result<()> {
        self.failure.get().map_or(Ok(()), |reason| Err(Error::Unreachable(reason.clone())))
    }

    fn noting<T>(&self, read: impl FnOnce() -> Result<T, Failure>) -> Option<T> {
        let note = |error| {
            let reason = format!("reading {NAME} failed ({error}); fix the cause and restart");
            self.failure.get_or_init(|| {
                tracing::error!("{reason}");
                reason
            })
        };
        read().map_err(note).ok()
    }

    pub fn get(&self, partition: Partition, key: &[u8]) -> Option<Value> {
        let data = self.data.as_ref()?;
        let found = self.noting(|| Ok(data.get(&in_partition(partition, key)[..])?))??;
        self.noting(|| Ok(postcard::from_bytes(found.value())?))
    }

    pub fn all_of(&self, partition: Partition, kinds: Kinds) -> impl Iterator<Item = (Key, Value)> + use<'_> {
        self.range(partition, Included(vec![kinds.start]), kinds.end)
    }

    /// From a serialised key up to a kind of key.
    pub fn range(
        &self,
        partition: Partition,
        start: Bound<Vec<u8>>,
        end: u8,
    ) -> impl Iterator<Item = (Key, Value)> + use<'_> {
        let (start, end) = (start.map(|key| in_partition(partition, &key)), in_partition(partition, &[end]));
        let bounds = (start.as_ref().map(Vec::as_slice), Excluded(end.as_slice()));
        let pairs = self.data.as_ref().and_then(|data| self.noting(|| Ok(data.range(bounds)?)));
        pairs.into_iter().flatten().map_while(|pair| {
            self.noting(|| {
                let (key, value) = pair?;
                let (_, key): (Partition, Key) = postcard::from_bytes(key.value())?;
                Ok((key, postcard::from_bytes(value.value())?))
            })
        })
    }
}

pub(super) fn open_database(dir: &Path) -> Result<Database> {
    let refused = |error: &dyn Display| Error::Refused(format!("cannot open the store in {}: {error}", dir.display()));
    create_if_missing(dir).map_err(|error| refused(&error))?;
    Database::builder().set_cache_size(CACHE_BYTES).open(dir.join(NAME)).map_err(|error| match error {
        DatabaseError::DatabaseAlreadyOpen => refused(&"another process has it open; stop it, or use another folder"),
        error => refused(&error),
    })
}

/// redb refuses for good a file whose creation was cut short, so the file gets its name only once it is whole.
fn create_if_missing(dir: &Path) -> Result<(), Failure> {
    fs::create_dir_all(dir)?;
    let lock = fs::File::create(dir.join("casework.lock"))?;
    lock.lock()?;
    let (path, draft) = (dir.join(NAME), dir.join(format!("{NAME}.new")));
    if !path.try_exists()? {
        fs::File::create(&draft)?;
        Database::create(&draft)?.close()?;
        fs::rename(draft, path)?;
        // The name survives a power cut only once its folder is flushed.
        #[cfg(unix)]
        fs::File::open(dir)?.sync_all()?;
    }
    Ok(())
}

impl File {
    /// `partitions` counts only if the database is new.
    pub fn open(database: Database, partitions: u16) -> Result<Self> {
        let corrupt = |error: Failure| Error::Corrupt(format!("{NAME} cannot be read: {error}"));
        let mut file = Self { database, partitions, format: FORMAT, stamped: false, bytes: 0, failure: Arc::default() };
        match file.meta("format").map_err(corrupt)? {
            None => file.write([Edit::Update(Partition(0), Vec::new())]).map_err(Error::Unreachable)?,
            Some(format) if format > FORMAT => {
                return Err(Error::Refused(format!(
                    "expected a store of format {FORMAT} or older, found format {format}: upgrade casework"
                )));
            }
            Some(format) => (file.format, file.stamped) = (format, true),
        }
        file.read_sizes().map_err(corrupt)?;
        Ok(file)
    }

    /// Applies the edits in one transaction, which is durable on return.
    pub fn write(&mut self, edits: impl IntoIterator<Item = Edit>) -> Result<(), String> {
        self.transact(edits).map_err(|error| format!("writing {NAME} failed ({error}); fix the cause and restart"))
    }

    /// `edit` is the number of the last that has been written.
    pub fn view(&self, edit: u64) -> Result<Arc<View>, String> {
        let data = self.table(DATA).map_err(|error| format!("reading {NAME} failed ({error})"))?;
        Ok(Arc::new(View { data, edit, bytes: self.bytes, failure: self.failure.clone() }))
    }

    fn table<K: redb::Key, V: redb::Value>(
        &self,
        table: TableDefinition<K, V>,
    ) -> Result<Option<ReadOnlyTable<K, V>>, Failure> {
        match self.database.begin_read()?.open_table(table) {
            Err(TableError::TableDoesNotExist(_)) => Ok(None),
            table => Ok(Some(table?)),
        }
    }

    fn meta(&self, name: &str) -> Result<Option<u32>, Failure> {
        let Some(meta) = self.table(META)? else { return Ok(None) };
        Ok(meta.get(name)?.map(|value| value.value()))
    }

    fn read_sizes(&mut self) -> Result<(), Failure> {
        self.partitions = self.meta("partitions")?.ok_or("the number of partitions is missing")?.try_into()?;
        self.bytes = match self.table(SIZE)? {
            Some(size) => size.get(())?.map_or(0, |bytes| bytes.value()),
            None => self.table(DATA)?.ok_or("its data is missing")?.stats()?.stored_bytes(),
        };
        Ok(())
    }

    fn transact(&mut self, edits: impl IntoIterator<Item = Edit>) -> Result<(), Failure> {
        let mut transaction = self.database.begin_write()?;
        // Each key is written once, however many of the edits have changed it.
        let mut changes = BTreeMap::new();
        for edit in edits {
            match edit {
                Edit::Update(partition, updates) => {
                    if !std::mem::replace(&mut self.stamped, true) {
                        let mut meta = transaction.open_table(META)?;
                        meta.insert("format", FORMAT)?;
                        meta.insert("partitions", u32::from(self.partitions))?;
                    }
                    for (key, value) in updates {
                        changes.insert(in_partition(partition, &key.serialised()), value);
                    }
                }
                Edit::SetFormat(format) => _ = transaction.open_table(META)?.insert("format", format)?,
                Edit::Erase => {
                    transaction.delete_table(META)?;
                    transaction.delete_table(DATA)?;
                    (self.stamped, self.bytes) = (false, 0);
                    changes.clear();
                }
            }
        }
        if self.stamped {
            let mut data = transaction.open_table(DATA)?;
            for (key, value) in changes {
                let old = match value.map(|value| postcard::to_stdvec(&value)).transpose()? {
                    Some(value) => {
                        self.bytes += (key.len() + value.len()) as u64;
                        data.insert(key.as_slice(), value.as_slice())?
                    }
                    None => data.remove(key.as_slice())?,
                };
                self.bytes = self.bytes.saturating_sub(old.map_or(0, |old| key.len() + old.value().len()) as u64);
            }
        }
        transaction.open_table(SIZE)?.insert((), self.bytes)?;
        transaction.set_quick_repair(self.bytes > QUICK_REPAIR_BYTES);
        Ok(transaction.commit()?)
    }
}
