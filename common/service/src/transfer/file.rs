//! The export file: a header, pieces, and an end mark with a checksum of all before it.
//!
//! The header is [`MAGIC`], then as big-endian numbers the format (32 bits), the same again, and the number of
//! partitions (16). A piece is its length (32 bits) and a list of [`Part`]s in an envelope. The end mark is a length of 0,
//! the number of cases (64) and the XXH3 checksum (128).

use std::io::{self, Read, Write};

use casework_engine::{Halt, stored};
use casework_store::FORMAT;
use serde::Serialize;
use xxhash_rust::xxh3::Xxh3Default;

use super::part::Part;
use crate::error::{Error, Result, invalid};
use crate::format1;

const MAGIC: &[u8; 16] = b"casework export\n";

/// What an export file holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct ExportSummary {
    pub cases: u64,
    /// Of the namespace that was exported.
    pub partitions: u16,
    #[serde(skip)]
    pub(super) checksum: u128,
}

pub(super) struct Writer<W> {
    out: W,
    hash: Xxh3Default,
    partitions: u16,
}

impl<W: Write> Writer<W> {
    pub fn start(out: W, partitions: u16) -> Result<Self> {
        let mut writer = Self { out, hash: Xxh3Default::new(), partitions };
        let formats = [FORMAT.to_be_bytes(); 2];
        writer.write(&[MAGIC.as_slice(), formats.as_flattened(), &partitions.to_be_bytes()].concat())?;
        Ok(writer)
    }

    pub fn piece(&mut self, parts: &[Part]) -> Result<()> {
        let piece = stored::encode(parts);
        let length = u32::try_from(piece.len()).map_err(|_| invalid("a piece of the export is larger than 4 GiB"))?;
        self.write(&length.to_be_bytes())?;
        self.write(&piece)
    }

    pub fn finish(mut self, cases: u64) -> Result<ExportSummary> {
        self.write(&0_u32.to_be_bytes())?;
        self.write(&cases.to_be_bytes())?;
        let checksum = self.hash.digest128();
        self.write(&checksum.to_be_bytes())?;
        self.out.flush().map_err(unwritable)?;
        Ok(ExportSummary { cases, partitions: self.partitions, checksum })
    }

    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.hash.update(bytes);
        self.out.write_all(bytes).map_err(unwritable)
    }
}

fn unwritable(error: io::Error) -> Error {
    Error::Unavailable(format!("cannot write the export: {error}"))
}

pub(super) struct Reader<R> {
    input: R,
    pub format: u32,
    hash: Xxh3Default,
    partitions: u16,
}

impl<R: Read> Reader<R> {
    pub fn open(input: R) -> Result<Self> {
        let mut reader = Self { input, format: 0, hash: Xxh3Default::new(), partitions: 0 };
        if reader.up_to(MAGIC.len())? != MAGIC {
            return Err(invalid("expected a file that `casework export` wrote, found another kind"));
        }
        reader.format = u32::from_be_bytes(reader.array()?);
        if u32::from_be_bytes(reader.array()?) != reader.format {
            return Err(damaged());
        }
        if reader.format > FORMAT {
            return Err(newer());
        }
        reader.partitions = u16::from_be_bytes(reader.array()?);
        Ok(reader)
    }

    /// `None` at the end mark.
    pub fn piece(&mut self) -> Result<Option<Vec<Part>>> {
        let length = u32::from_be_bytes(self.array()?) as usize;
        if length == 0 {
            return Ok(None);
        }
        let piece = self.up_to(length)?;
        if piece.len() < length {
            return Err(cut_short());
        }
        let piece = if self.format == 1 { format1::piece(&piece).ok_or_else(damaged)? } else { piece.into() };
        stored::decode(&piece).map(Some).map_err(|halt| if let Halt::Newer = halt { newer() } else { damaged() })
    }

    /// Reads what is left, and checks that the file is whole.
    pub fn check(mut self) -> Result<ExportSummary> {
        while self.piece()?.is_some() {}
        self.end()
    }

    /// Reads the rest of the end mark.
    pub fn end(mut self) -> Result<ExportSummary> {
        let cases = u64::from_be_bytes(self.array()?);
        let checksum = self.hash.digest128();
        if u128::from_be_bytes(self.array()?) != checksum || !self.up_to(1)?.is_empty() {
            return Err(damaged());
        }
        Ok(ExportSummary { cases, partitions: self.partitions, checksum })
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        self.up_to(N)?.try_into().map_err(|_| cut_short())
    }

    /// A damaged length costs no more memory than the file has bytes.
    fn up_to(&mut self, length: usize) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let read = self.input.by_ref().take(length as u64).read_to_end(&mut bytes);
        read.map_err(|error| Error::Unavailable(format!("cannot read the export: {error}")))?;
        self.hash.update(&bytes);
        Ok(bytes)
    }
}

impl ExportSummary {
    /// Reads a whole export, and fails unless it is complete, undamaged and in a format that this release knows.
    pub fn of(input: impl Read) -> Result<Self> {
        Reader::open(input)?.check()
    }
}

fn cut_short() -> Error {
    invalid("expected an export with its end mark, found one that is cut short")
}

fn newer() -> Error {
    invalid("expected an export of this release or an older one, found one of a newer release: upgrade casework")
}

fn damaged() -> Error {
    invalid("expected an export that matches its checksum, found one that is damaged")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file() -> Vec<u8> {
        let mut file = Vec::new();
        let mut writer = Writer::start(&mut file, 8).unwrap();
        writer.piece(&[Part::Head(casework_engine::Address::parse("A"), stored::Blob("head".into()))]).unwrap();
        writer.finish(1).unwrap();
        file
    }

    #[test]
    fn a_file_that_is_cut_or_changed_anywhere_is_refused() {
        let whole = file();
        assert_eq!(ExportSummary::of(whole.as_slice()).map(|file| (file.cases, file.partitions)).unwrap(), (1, 8));
        for at in 0..whole.len() {
            let mut changed = whole.clone();
            changed[at] ^= 1;
            assert!(ExportSummary::of(changed.as_slice()).is_err(), "changed at {at}");
            assert!(ExportSummary::of(&whole[..at]).is_err(), "cut at {at}");
        }
    }

    #[test]
    fn a_newer_format_asks_for_an_upgrade() {
        let mut newer = file();
        newer[MAGIC.len() + 3] += 1;
        newer[MAGIC.len() + 7] += 1;
        assert!(ExportSummary::of(newer.as_slice()).unwrap_err().to_string().ends_with("upgrade casework"));
    }
}
