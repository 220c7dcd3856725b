//! The envelope around everything that is stored: heads, pages, rows, letters, archive objects and exports.
//!
//! It is the writer's [`VERSION`] as a CBOR number, the value in CBOR, and a CRC-32 of both. No release changes this
//! layout, so any of them can tell damage from the work of a newer one. In an envelope that has been through [`compress`],
//! a Zstandard frame and any number of zeros may stand in place of the value.
//!
//! Fields and variants are known by their `#[n(..)]` numbers. To add one, give it the next number, make a new field an
//! `Option`, a [`Json`](crate::Json) or a [`Table`](crate::paged::Table), and raise [`VERSION`]. While such a field is
//! empty it is not written, so older releases go on working with the record. Once it is in use they leave the record
//! to a newer one.

use std::borrow::Cow;
use std::cell::RefCell;
use std::convert::Infallible;
use std::ops::{Deref, RangeInclusive};

use bytes::Bytes;
use minicbor::decode::Error as DecodeError;
use minicbor::encode::{Error as EncodeError, Write};
use minicbor::{Decode, Decoder, Encode, Encoder};
use zstd_safe::{CCtx, DCtx};

use crate::{Halt, Result};

/// Goes up with each field, variant or key of the language that is added. Format 1 had no envelope.
pub const VERSION: u32 = 2 + cfg!(feature = "next-release") as u32;

/// The sizes of envelope that are compressed. A smaller one would gain little for the time that it takes.
const COMPRESSED: RangeInclusive<usize> = 1024..=128 * 1024;
/// A value is never more than so many times the size of its frame and zeros. The store's limits count stored bytes, so this
/// bounds what a read or a lease can unfold to.
const MOST_GAIN: usize = 4;
/// The quickest level that also shortens text in which nothing repeats.
const LEVEL: i32 = 1;
/// How a frame starts. No CBOR value does, as the first byte is a whole one.
const FRAME: [u8; 4] = zstd_safe::MAGICNUMBER.to_le_bytes();

thread_local! {
    // Setting one of these up takes longer than using it.
    static COMPRESSOR: RefCell<CCtx<'static>> = RefCell::new(CCtx::create());
    static DECOMPRESSOR: RefCell<DCtx<'static>> = RefCell::new(DCtx::create());
}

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
    let decoded = minicbor::decode::<T>(&body);
    if version <= VERSION {
        return decoded.map_err(|error| Halt::Damaged(error.to_string()));
    }
    // The decoder skips fields that it does not know. If it has skipped any, writing the value gives other bytes.
    let is_whole = |value: &T| minicbor::to_vec(value).is_ok_and(|again| again == *body);
    decoded.ok().filter(is_whole).ok_or(Halt::Newer)
}

/// As [`decode`], but it skips the fields that it does not know. It is for a value that is shown and never written back.
pub fn decode_known<T: Stored>(envelope: &[u8]) -> Result<T> {
    minicbor::decode(&open(envelope)?.1).or_else(|_| decode(envelope))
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

/// The same value in a smaller envelope, if that is worth it. Count the result's [`size`] wherever it may be decoded.
pub fn compress(envelope: Bytes) -> Bytes {
    let Some((version, cbor)) = split(&envelope).filter(|_| COMPRESSED.contains(&envelope.len())) else {
        return envelope;
    };
    // With no more room than this, compressing fails unless it saves a sixteenth.
    let mut frame = Vec::with_capacity(cbor.len() - cbor.len() / 16);
    if COMPRESSOR.with_borrow_mut(|compressor| compressor.compress(&mut frame, cbor, LEVEL)).is_err() {
        return envelope;
    }
    frame.resize(frame.len().max(cbor.len().div_ceil(MOST_GAIN)), 0);
    seal(version, |bytes| {
        bytes.reserve_exact(frame.len() + 4);
        bytes.extend_from_slice(&frame);
    })
}

/// About the length of an envelope before it was compressed.
pub fn size(envelope: &[u8]) -> usize {
    split(envelope).and_then(|(_, body)| unfolded_length(body)).unwrap_or(envelope.len())
}

/// The writer's version and the CBOR in an envelope, once its checksum has been checked.
pub fn open(envelope: &[u8]) -> Result<(u32, Cow<'_, [u8]>)> {
    let is_sound = envelope.split_last_chunk().is_some_and(|(rest, sum)| crc32fast::hash(rest).to_le_bytes() == *sum);
    let (version, body) =
        split(envelope).filter(|_| is_sound).ok_or_else(|| Halt::Damaged("its checksum does not match".into()))?;
    if !body.starts_with(&FRAME) {
        return Ok((version, body.into()));
    }
    match decompress(body) {
        Some(cbor) => Ok((version, cbor.into())),
        None if version > VERSION => Err(Halt::Newer),
        None => Err(Halt::Damaged("it cannot be decompressed".into())),
    }
}

/// The version, and what is between that and the checksum.
fn split(envelope: &[u8]) -> Option<(u32, &[u8])> {
    let (content, _) = envelope.split_last_chunk::<4>()?;
    let mut decoder = Decoder::new(content);
    Some((decoder.u32().ok()?, &content[decoder.position()..]))
}

/// `None` unless this is a frame, and claims no more than it may hold.
fn unfolded_length(body: &[u8]) -> Option<usize> {
    let claimed = zstd_safe::get_frame_content_size(Some(body).filter(|body| body.starts_with(&FRAME))?).ok()??;
    usize::try_from(claimed).ok().filter(|length| *length <= MOST_GAIN * body.len())
}

fn decompress(body: &[u8]) -> Option<Vec<u8>> {
    let mut cbor = Vec::with_capacity(unfolded_length(body)?);
    let frame = body.get(..zstd_safe::find_frame_compressed_size(body).ok()?)?;
    DECOMPRESSOR.with_borrow_mut(|decompressor| decompressor.decompress(&mut cbor, frame)).ok()?;
    Some(cbor)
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
    fn a_compressed_value_is_the_same_and_at_most_four_times_its_envelope() {
        let mut rng = fastrand::Rng::with_seed(1);
        for (length, letters, is_smaller) in [
            (1000, 1, false),
            (2000, 1, true),
            (2000, 16, true),
            (2000, 256, false),
            (130_000, 1, true),
            (140_000, 1, false),
        ] {
            let value = Blob((0..length).map(|_| rng.u16(..letters) as u8).collect());
            let (plain, small) = (encode(&value), compress(encode(&value)));
            assert_eq!(decode::<Blob>(&small).unwrap(), value);
            assert_eq!(small.len() < plain.len(), is_smaller, "{length} of {letters}");
            assert!((length..=plain.len().min(4 * small.len())).contains(&size(&small)), "{length} of {letters}");
        }
    }

    #[test]
    fn a_frame_that_is_cut_short_or_holds_too_much_is_damaged() {
        let frame = |length: usize| {
            let mut frame = Vec::with_capacity(1000);
            zstd_safe::compress(&mut frame, &vec![0; length], LEVEL).unwrap();
            frame
        };
        let whole = frame(20);
        assert!(open(&seal(VERSION, |bytes| bytes.extend(&whole))).is_ok());
        for body in [&frame(1 << 20)[..], &whole[..whole.len() - 1], &FRAME] {
            let envelope = seal(VERSION, |bytes| bytes.extend(body));
            assert!(matches!(open(&envelope), Err(Halt::Damaged(_))) && size(&envelope) < 1000);
        }
    }

    #[test]
    fn a_field_that_an_older_release_lacked_is_empty() {
        assert_eq!(decode::<Today>(&encode(&(7,))).unwrap(), Today { count: 7, colour: None });
    }
}
