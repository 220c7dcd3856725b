//! Records of any size at a cost that follows what a turn touches.
//!
//! A record is a head plus pages. Whatever is small lives in the head, so most records are one value in the store. A
//! page is named by a hash of its content, which tells changed pages from unchanged ones, and lets a reader without a
//! lease either see one consistent record or find a page gone and start again.

mod table;

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use minicbor::{Decode, Encode};
pub(crate) use table::PAGE_BYTES;
pub use table::Table;

use crate::stored::{self, Stored};
use crate::{Halt, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode)]
#[cbor(transparent)]
pub struct PageId(#[cbor(n(0), with = "minicbor::bytes")] [u8; 16]);

impl PageId {
    pub fn row(self) -> Vec<u8> {
        self.0.to_vec()
    }

    /// `None` for a row that is not a page.
    pub fn from_row(row: &[u8]) -> Option<Self> {
        row.try_into().ok().map(Self)
    }
}

/// The pages that have been fetched for a record.
pub type Pages = BTreeMap<PageId, Bytes>;

/// The pages among a record's rows.
pub fn pages_among<'a>(rows: impl IntoIterator<Item = (&'a [u8], &'a Bytes)>) -> Pages {
    rows.into_iter().filter_map(|(key, row)| Some((PageId::from_row(key)?, row.clone()))).collect()
}

/// Rows to set, or with `None` to delete.
pub type Rows = Vec<(Vec<u8>, Option<Bytes>)>;

/// A part of a record that can outgrow the head.
pub trait Paged {
    /// Takes in those of its pages that are at hand.
    fn unfold(&mut self, pages: &Pages) -> Result<()>;
    /// Moves what does not belong in the head out to pages. Nothing may follow but encoding.
    fn fold(&mut self, writer: &mut PageWriter);
    /// Adds the pages that it names but does not hold.
    fn absent(&self, pages: &mut Vec<PageId>);
}

/// A part with several tables, which most records do without.
pub trait Rare {
    fn tables(&self) -> impl Iterator<Item = &dyn Paged>;
    fn tables_mut(&mut self) -> impl Iterator<Item = &mut dyn Paged>;
    /// Whether it can be left out of the stored record.
    fn is_spent(&self) -> bool {
        false
    }
}

impl<T: Rare> Paged for Option<Box<T>> {
    fn unfold(&mut self, pages: &Pages) -> Result<()> {
        self.iter_mut().flat_map(|part| part.tables_mut()).try_for_each(|table| table.unfold(pages))
    }

    fn fold(&mut self, writer: &mut PageWriter) {
        let Some(part) = self else { return };
        let is_spent = part.is_spent();
        // Even then, as that is what deletes its old pages.
        part.tables_mut().for_each(|table| table.fold(writer));
        if is_spent {
            *self = None;
        }
    }

    fn absent(&self, pages: &mut Vec<PageId>) {
        self.iter().flat_map(|part| part.tables()).for_each(|table| table.absent(pages));
    }
}

/// A record, as far as paging goes.
pub trait Record: Stored {
    /// The position of a part goes into its pages' names, so new parts go at the end.
    fn parts(&mut self) -> impl Iterator<Item = &mut dyn Paged>;

    fn load(head: &[u8], pages: &Pages) -> Result<Self> {
        if pages.is_empty() {
            return stored::decode(head);
        }
        let mut record: Self = stored::decode(head)?;
        record.parts().try_for_each(|part| part.unfold(pages))?;
        Ok(record)
    }

    /// The new head and the rows that changed.
    fn store(mut self) -> (Bytes, Rows) {
        let mut writer = PageWriter::default();
        for part in self.parts() {
            writer.part += 1;
            part.fold(&mut writer);
        }
        (stored::compress(stored::encode(&self)), writer.rows())
    }

    /// Halts until every page of the record is at hand.
    fn need_all(&mut self) -> Result<()> {
        let mut absent = Vec::new();
        self.parts().for_each(|part| part.absent(&mut absent));
        need(absent)
    }
}

/// Halts for these pages, if there are any.
pub fn need(pages: Vec<PageId>) -> Result<()> {
    if pages.is_empty() { Ok(()) } else { Err(Halt::Need(crate::Need::Pages(pages))) }
}

/// Does `work` for each item, and halts once for the pages that any of them lacks, not once for each. Work that has halted
/// may have left the record half changed, which is harmless, as the whole attempt is then run again.
pub fn need_each<T>(items: impl IntoIterator<Item = T>, mut work: impl FnMut(T) -> Result<()>) -> Result<()> {
    let mut pages = Vec::new();
    for item in items {
        match work(item) {
            Err(Halt::Need(crate::Need::Pages(wanted))) => pages.extend(wanted),
            outcome => outcome?,
        }
    }
    need(pages)
}

/// Collects the pages that a changed record no longer has, and those that it has now.
#[derive(Default)]
pub struct PageWriter {
    part: u64,
    old: BTreeSet<PageId>,
    new: Pages,
}

impl PageWriter {
    /// For a table's page, which is written again for each small change, and so is not worth compressing.
    pub(crate) fn write(&mut self, content: &(impl Encode<()> + ?Sized)) -> PageId {
        self.write_with(content, std::convert::identity)
    }

    pub(crate) fn write_compressed(&mut self, content: &impl Encode<()>) -> PageId {
        self.write_with(content, stored::compress)
    }

    /// The name does not depend on how the content is compressed.
    fn write_with(&mut self, content: &(impl Encode<()> + ?Sized), finish: fn(Bytes) -> Bytes) -> PageId {
        let content = stored::encode(content);
        let id = PageId(xxhash_rust::xxh3::xxh3_128_with_seed(&content, self.part).to_be_bytes());
        self.new.insert(id, finish(content));
        id
    }

    pub(crate) fn discard(&mut self, page: PageId) {
        self.old.insert(page);
    }

    fn rows(self) -> Rows {
        let gone = self.old.iter().filter(|id| !self.new.contains_key(id)).map(|id| (id.row(), None));
        let fresh = self.new.iter().filter(|(id, _)| !self.old.contains(id));
        gone.chain(fresh.map(|(id, content)| (id.row(), Some(content.clone())))).collect()
    }
}
