//! The redb file: what it holds, and how it is opened, read and written.

use std::fmt::Display;
use std::fs;
use std::path::Path;

use redb::{Database, DatabaseError, ReadableDatabase, ReadableTable, TableDefinition, TableError};

use super::effects::{Key, Update};
use super::shard::Shard;
use crate::{Error, FORMAT, Partition, Result};

const NAME: &str = "casework.redb";

/// `format` and `partitions`. Every format keeps this table as it is, so that any release can refuse a newer one.
const META: TableDefinition<&str, u32> = TableDefinition::new("meta");
/// A serialised partition and [`Key`], to a serialised [`Value`](super::effects::Value).
const DATA: TableDefinition<&[u8], &[u8]> = TableDefinition::new("data");

/// Reads are served from memory, so the cache only has to hold the pages on the way to a write.
const CACHE_BYTES: usize = 64 << 20;

/// What one step asks of the file.
pub(super) enum Edit {
    Update(Partition, Vec<Update>),
    SetFormat(u32),
    Erase,
}

type Failure = Box<dyn std::error::Error>;

pub(super) struct File {
    database: Database,
    partitions: u16,
    /// As it was found.
    pub format: u32,
    /// Whether [`META`] is filled in. An erased file is not until its next write, and so can be opened as a new one.
    stamped: bool,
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
    /// Reads the whole database. `partitions` counts only if it is new.
    pub fn read(database: Database, partitions: u16) -> Result<(Self, Vec<Shard>)> {
        let corrupt = |error: Failure| Error::Corrupt(format!("{NAME} cannot be read: {error}"));
        let mut file = Self { database, partitions, format: FORMAT, stamped: false };
        match file.meta("format").map_err(corrupt)? {
            None => file.write([Edit::Update(Partition(0), Vec::new())]).map_err(Error::Unreachable)?,
            Some(format) if format > FORMAT => {
                return Err(Error::Refused(format!(
                    "expected a store of format {FORMAT} or older, found format {format}: upgrade casework"
                )));
            }
            Some(format) => (file.format, file.stamped) = (format, true),
        }
        let shards = file.shards().map_err(corrupt)?;
        Ok((file, shards))
    }

    /// Applies the edits in one transaction, which is durable on return.
    pub fn write(&mut self, edits: impl IntoIterator<Item = Edit>) -> Result<(), String> {
        self.transact(edits).map_err(|error| format!("writing {NAME} failed ({error}); fix the cause and restart"))
    }

    fn meta(&self, name: &str) -> Result<Option<u32>, Failure> {
        match self.database.begin_read()?.open_table(META) {
            Err(TableError::TableDoesNotExist(_)) => Ok(None),
            table => Ok(table?.get(name)?.map(|value| value.value())),
        }
    }

    fn shards(&mut self) -> Result<Vec<Shard>, Failure> {
        self.partitions = self.meta("partitions")?.ok_or("the number of partitions is missing")?.try_into()?;
        let mut shards: Vec<Shard> = (0..self.partitions).map(|_| Shard::default()).collect();
        let table = self.database.begin_read()?.open_table(DATA)?;
        for pair in table.iter()? {
            let (key, value) = pair?;
            let (partition, key): (Partition, Key) = postcard::from_bytes(key.value())?;
            let shard = shards.get_mut(usize::from(partition.0)).ok_or("a value is in no partition")?;
            shard.restore(key, postcard::from_bytes(value.value())?)?;
        }
        Ok(shards)
    }

    fn transact(&mut self, edits: impl IntoIterator<Item = Edit>) -> Result<(), Failure> {
        let transaction = self.database.begin_write()?;
        for edit in edits {
            let (partition, updates) = match edit {
                Edit::Update(partition, updates) => (partition, updates),
                Edit::SetFormat(format) => {
                    transaction.open_table(META)?.insert("format", format)?;
                    continue;
                }
                Edit::Erase => {
                    transaction.delete_table(META)?;
                    transaction.delete_table(DATA)?;
                    self.stamped = false;
                    continue;
                }
            };
            if !self.stamped {
                let mut meta = transaction.open_table(META)?;
                meta.insert("format", FORMAT)?;
                meta.insert("partitions", u32::from(self.partitions))?;
                self.stamped = true;
            }
            let mut data = transaction.open_table(DATA)?;
            for (key, value) in updates {
                let key = postcard::to_stdvec(&(partition, key))?;
                match value {
                    Some(value) => data.insert(key.as_slice(), postcard::to_stdvec(&value)?.as_slice())?,
                    None => data.remove(key.as_slice())?,
                };
            }
        }
        Ok(transaction.commit()?)
    }
}
