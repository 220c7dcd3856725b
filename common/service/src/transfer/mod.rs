//! A whole namespace to a file and back, between any two backends.

mod export;
mod file;
mod part;
mod restore;

pub use export::export;
pub use file::ExportSummary;
pub use restore::restore;
