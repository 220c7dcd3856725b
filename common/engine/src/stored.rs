//! The envelope around everything that is stored: heads, pages, rows, letters, archive objects and exports.
//!
//! It is the writer's [`VERSION`] as a CBOR number, the value in CBOR, and a CRC-32 of both. No release changes this
//! layout, so any of them can tell damage from the work of a newer one.
//!
//! Fields and variants are known by their `#[n(..)]` numbers. To add one, give it the next number, make a new field an
//! `Option`, a [`Json`](crate::Json) or a [`Table`](crate::paged::Table), and raise [`VERSION`]. While such a field is
//! empty it is not written, so older releases go on working with the record. Once it is in use they leave the record
//! to a newer one.

use std::convert::Infallible;
use std::ops::Deref;

use bytes::Bytes;
use minicbor::decode::Error as DecodeError;
use minicbor::encode::{Error as EncodeError, Write};
use minicbor::{Decode, Decoder, Encode, Encoder};

use crate::{Halt, Result};

/// Goes up with each field, variant or key of the language that is added. Format 1 had no envelope.
pub const VERSION: u32 = 2 + cfg!(feature = "next-release") as u32;

/// A value that can go into an envelope and come out again.
pub trait Stored: Encode<()> + for<'b> Decode<'b, ()> {}

impl<T: Encode<()> + for<'b> Decode<'b, ()>> Stored for T {}

pub fn encode(value: &(impl Encode<()> + ?Sized)) -> Bytes {
    seal(VERSION, |bytes| append(value, bytes))
}

/// Fails with [`Halt::Damaged`] if any byte has changed, and with [`Halt::Newer`] if the value has a part that this
/// release does not know.
pub fn decode<T: Stored>(envelope: &[u8]) -> Result<T> {
    let (version, body) = open(envelope)?;
    let decoded = minicbor::decode::<T>(body);
    if version <= VERSION {
        return decoded.map_err(|error| Halt::Damaged(error.to_string()));
    }
    // The decoder skips fields that it does not know. If it has skipped any, writing the value gives other bytes.
    let is_whole = |value: &T| minicbor::to_vec(value).is_ok_and(|again| again == body);
    decoded.ok().filter(is_whole).ok_or(Halt::Newer)
}

/// As [`decode`], but it skips the fields that it does not know. It is for a value that is shown and never written back.
pub fn decode_known<T: Stored>(envelope: &[u8]) -> Result<T> {
    minicbor::decode(open(envelope)?.1).or_else(|_| decode(envelope))
}

/// An envelope around the CBOR that `write` appends.
pub fn seal(version: u32, write: impl FnOnce(&mut Vec<u8>)) -> Bytes {
    let mut bytes = Vec::with_capacity(448);
    append(&version, &mut bytes);
    write(&mut bytes);
    // Growing as usual would double a large value's buffer for these four bytes.
    bytes.reserve_exact(4);
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes.into()
}

/// The writer's version and the CBOR in an envelope, once its checksum has been checked.
pub fn open(envelope: &[u8]) -> Result<(u32, &[u8])> {
    let damaged = || Halt::Damaged("its checksum does not match".into());
    let checked = envelope.split_last_chunk().filter(|(content, sum)| crc32fast::hash(content).to_le_bytes() == **sum);
    let (content, _) = checked.ok_or_else(damaged)?;
    let mut decoder = Decoder::new(content);
    let version = decoder.u32().map_err(|_| damaged())?;
    Ok((version, &content[decoder.position()..]))
}

/// Adds a value's CBOR, with no envelope, to some bytes.
pub fn append(value: &(impl Encode<()> + ?Sized), bytes: &mut Vec<u8>) {
    minicbor::encode(value, bytes).expect("no stored type refuses to be written to memory");
}

/// The length of a value's CBOR.
pub fn length(value: &impl Encode<()>) -> usize {
    struct Counter(usize);
    impl Write for Counter {
        type Error = Infallible;

        #[inline]
        fn write_all(&mut self, bytes: &[u8]) -> Result<(), Infallible> {
            self.0 += bytes.len();
            Ok(())
        }
    }
    let mut counter = Counter(0);
    minicbor::encode(value, &mut counter).map_or(usize::MAX, |()| counter.0)
}

/// Bytes that are stored as they are.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Blob(pub Bytes);

impl Deref for Blob {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl<C> Encode<C> for Blob {
    fn encode<W: Write>(&self, encoder: &mut Encoder<W>, _: &mut C) -> Result<(), EncodeError<W::Error>> {
        encoder.bytes(self)?.ok()
    }
}

impl<C> Decode<'_, C> for Blob {
    fn decode(decoder: &mut Decoder, _: &mut C) -> Result<Self, DecodeError> {
        Ok(Self(Bytes::copy_from_slice(decoder.bytes()?)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, PartialEq, Encode, Decode)]
    struct Today {
        #[n(0)]
        count: u8,
        #[n(1)]
        colour: Option<Colour>,
    }

    #[derive(Debug, PartialEq, Encode, Decode)]
    #[cbor(flat)]
    enum Colour {
        #[n(0)]
        Red,
    }

    /// What the next release writes, given as the arrays that its structs and enums become.
    fn from_next_release(value: impl Encode<()>) -> Result<Today> {
        decode(&seal(VERSION + 1, |bytes| append(&value, bytes)))
    }

    #[test]
    fn a_newer_value_is_read_only_if_nothing_of_it_would_be_lost() {
        assert_eq!(from_next_release((7, (0,))).unwrap(), Today { count: 7, colour: Some(Colour::Red) });
        assert!(matches!(from_next_release((7, (0,), "a new field")), Err(Halt::Newer)));
        assert!(matches!(from_next_release((7, (0, "a variant's new field"))), Err(Halt::Newer)));
        let longer = seal(VERSION + 1, |bytes| append(&(7, (0,), "a new field"), bytes));
        assert_eq!(decode_known::<Today>(&longer).unwrap().count, 7);
        assert!(matches!(from_next_release((7, (1,))), Err(Halt::Newer)), "a new variant");
    }

    #[test]
    fn a_field_that_an_older_release_lacked_is_empty() {
        assert_eq!(decode::<Today>(&encode(&(7,))).unwrap(), Today { count: 7, colour: None });
    }
}
