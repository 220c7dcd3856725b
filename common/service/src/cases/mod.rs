//! What is done to cases, whoever asks: reading them, running their turns, creating them and removing them.

pub(crate) mod absent;
mod archive;
pub(crate) mod call;
pub(crate) mod cascades;
pub(crate) mod create;
mod cycles;
pub(crate) mod drive;
mod line;
pub(crate) mod read;
pub(crate) mod redact;
pub(crate) mod remove;
pub(crate) mod ruling;
pub(crate) mod turn;

use std::sync::Arc;

pub use archive::Archive;
pub use create::{BatchOutcome, NewCase};

use crate::config::Configuration;
use crate::storage::Storage;

/// All that it takes to read a case, in the store or in the archive, and to run a turn of one that is leased.
#[derive(Clone)]
pub struct CaseReader {
    pub(crate) storage: Storage,
    pub(crate) config: Configuration,
    pub(crate) archive: archive::Access,
}

/// What a process that creates cases or gives them verbs has besides. Clones share it.
#[derive(Clone)]
pub struct CaseWriter {
    pub(crate) reader: CaseReader,
    numbers: Arc<create::Numbers>,
    line: Arc<line::Line>,
}

impl CaseReader {
    pub(crate) fn new(config: Configuration, archive: Option<Archive>) -> Self {
        Self { storage: config.storage.clone(), archive: archive::Access::new(config.clone(), archive), config }
    }
}

impl CaseWriter {
    pub(crate) fn new(reader: CaseReader) -> Self {
        Self { reader, numbers: Arc::default(), line: Arc::default() }
    }
}
