//! What is done to cases, whoever asks: reading them, running their turns, creating them and removing them.

pub(crate) mod absent;
mod archive;
pub(crate) mod archived_ids;
pub(crate) mod call;
pub(crate) mod cascades;
pub(crate) mod create;
mod cycles;
pub(crate) mod drive;
pub(crate) mod file_transfer;
pub(crate) mod files;
mod line;
mod objects;
pub mod places;
pub(crate) mod read;
pub(crate) mod redact;
pub(crate) mod remove;
pub(crate) mod reply;
pub(crate) mod ruling;
mod sight;
pub(crate) mod turn;
pub(crate) mod uncopied;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub use archive::Archive;
use casework_database::Database;
pub use create::{BatchOutcome, NewCase};
pub use files::FileStore;
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::config::Configuration;
use crate::storage::Storage;

/// All that it takes to read a case, in the store or in the archive, and to run a turn of one that is leased.
#[derive(Clone)]
pub struct CaseReader {
    pub(crate) storage: Storage,
    pub(crate) config: Configuration,
    pub(crate) archive: archive::Access,
    files: Option<FileStore>,
    pub(crate) database: Option<Arc<Attached>>,
}

/// The database that a process has been given.
pub(crate) struct Attached {
    pub database: Database,
    /// Ends the pause of this process's copier, for someone who waits for it.
    pub hurry: Notify,
    /// Its copier's last try failed.
    pub is_failing: AtomicBool,
    pub skipped: Mutex<uncopied::Skipped>,
    was_in_use: AtomicBool,
}

impl Attached {
    /// Whether this process has ever found it to be the one that the store copies to.
    pub fn was_in_use(&self) -> bool {
        self.was_in_use.load(Relaxed)
    }

    pub fn note_in_use(&self) {
        self.was_in_use.store(true, Relaxed);
    }
}

/// What a process that creates cases or gives them verbs has besides. Clones share it.
#[derive(Clone)]
pub struct CaseWriter {
    pub(crate) reader: CaseReader,
    numbers: Arc<create::Numbers>,
    line: Arc<line::Line>,
}

impl CaseReader {
    pub(crate) fn new(
        config: Configuration,
        archive: Option<Archive>,
        files: Option<FileStore>,
        database: Option<Database>,
    ) -> Self {
        let (hurry, is_failing, skipped, was_in_use) = Default::default();
        let database = database.map(|database| Attached { database, hurry, is_failing, skipped, was_in_use });
        let (storage, archive) = (config.storage.clone(), archive::Access::new(config.clone(), archive));
        Self { storage, archive, files, config, database: database.map(Arc::new) }
    }

    pub fn database(&self) -> Option<&Database> {
        self.database.as_ref().map(|attached| &attached.database)
    }
}

impl CaseWriter {
    pub(crate) fn new(reader: CaseReader) -> Self {
        Self { reader, numbers: Arc::default(), line: Arc::default() }
    }

    /// For a process that is stopping: gives back the numbers that it has taken for ids and not used.
    pub async fn give_back_numbers(&self) {
        self.numbers.give_back_all(&self.reader.storage).await;
    }
}
