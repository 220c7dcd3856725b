//! All that is known of format 1, which 0.1.0 wrote: postcard with no envelope.
//!
//! It turns format 1 into the bytes that format 2 would have had, without using today's types, so those can go on
//! changing. A value that is in an envelope already, or that is damaged, is left as it is.

mod shapes;
mod transcode;

use bytes::Bytes;
use casework_engine::entries::{self, Pointer};
use casework_engine::stored::{self, Blob};
use casework_engine::{Address, Id};
use casework_store::Entry;
use shapes::Shape;
use transcode::{Rows, sealed, wrap};

/// The first byte of each head, and of some rows.
const FORMAT: u8 = 1;
/// While a restore was under way, the configuration's head was this and the checksum of the file.
const RESTORING: &[u8] = b"\0restoring ";

/// All the stored bytes of one record.
#[derive(Clone, Default)]
pub(crate) struct Contents {
    pub head: Option<Bytes>,
    pub rows: Rows,
    pub mail: Vec<Bytes>,
}

/// Whether a value has no envelope, and so is either in format 1 or damaged.
pub(crate) fn may_be(value: &[u8]) -> bool {
    stored::open(value).is_err()
}

impl Contents {
    pub fn convert(&mut self, address: &Address) {
        let (kind, Self { head, rows, mail }) = (address.kind().0, self);
        if let Some(head) = head {
            replace(head, |old| restoring(old).or_else(|| marked(old, shapes::head(kind)?, rows)));
        }
        for (key, row) in rows.iter_mut() {
            replace(row, |old| match (kind, &key[..]) {
                (_, b"quarantine") => marked(old, shapes::NOTE, &mut Rows::new()),
                ("", [_, _, _, _]) => Some(wrap(Blob(transcode::events(old)?.into()))),
                _ => marked(old, shapes::row(kind)?, &mut Rows::new()),
            });
        }
        for piece in mail {
            replace(piece, |old| Some(wrap(transcode::letters(old, kind)?)));
        }
    }
}

fn replace(value: &mut Bytes, convert: impl FnOnce(&[u8]) -> Option<Bytes>) {
    if let Some(new) = may_be(value).then(|| convert(value)).flatten() {
        *value = new;
    }
}

/// Converts a value that starts with [`FORMAT`], and those of `rows` that are its pages.
fn marked(value: &[u8], shape: Shape, rows: &mut Rows) -> Option<Bytes> {
    sealed(value.strip_prefix(&[FORMAT])?, rows, |transcoder| transcoder.value(shape))
}

/// An empty configuration whose tenth field says which file is being restored.
fn restoring(head: &[u8]) -> Option<Bytes> {
    let (checksum, none) = (Blob(head.strip_prefix(RESTORING)?.to_vec().into()), None::<u8>);
    let (list, map) = ([0_u8; 0], std::collections::BTreeMap::<u8, u8>::new());
    Some(wrap((0, list, &map, &map, list, &map, none, false, none, checksum)))
}

/// The record that an index entry of a broken item is about, and the entries that take its place. `None` for any other
/// entry, as those have not changed.
pub(crate) fn broken_entry(entry: &Entry) -> Option<(Address, Vec<Vec<u8>>)> {
    let (group, key) = Some(entry.split()).filter(|(group, _)| group.starts_with(b"b"))?;
    let [case_type, queue, action, step, error] = <[String; 5]>::try_from(entries::fields(group)).ok()?;
    let (item, tie) = (Pointer::read(key)?, key.get(8..13)?.try_into().ok()?);
    let listed = entries::of_broken([&case_type, &queue, &action, &step], &error, tie, &item);
    let child = entries::of_broken_child(&item.record, Some(item.part).filter(|part| *part == Id(0)));
    Some((item.record, listed.into_iter().chain(child).collect()))
}

/// Converts an object of the archive, which is a checksum and then a case's id, head and rows. `None` if it is not one.
pub(crate) fn archived(object: &[u8]) -> Option<Bytes> {
    let (checksum, body) = object.split_first_chunk()?;
    let body =
        body.strip_prefix(&[FORMAT]).filter(|_| u64::from_be_bytes(*checksum) == xxhash_rust::xxh3::xxh3_64(body));
    let (id, head, rows): (&str, Bytes, Rows) = postcard::from_bytes(body?).ok()?;
    let mut contents = Contents { head: Some(head), rows, mail: Vec::new() };
    contents.convert(&Address::parse(id));
    let rows: Vec<_> = contents.rows.into_iter().map(|(key, row)| (Blob(key.into()), Blob(row))).collect();
    Some(wrap((id, Blob(contents.head?), rows)))
}

/// Converts a piece of an export file. The records in it stay in format 1, as their parts are spread over many pieces.
pub(crate) fn piece(piece: &[u8]) -> Option<Bytes> {
    sealed(piece, &mut Rows::new(), |transcoder| transcoder.value(shapes::PIECE))
}
