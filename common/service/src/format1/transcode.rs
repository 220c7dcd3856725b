//! Writing postcard of a known [`Shape`] again as CBOR. Every function gives `None` for bytes of another shape.

use std::collections::BTreeMap;

use bytes::Bytes;
use casework_engine::{Address, stored};
use minicbor::Encoder;
use serde::Deserialize;

use super::shapes::{self, Shape};

/// The version that converted values are marked with. Later releases read it like any older one.
const VERSION: u32 = 2;

pub(super) type Rows = BTreeMap<Vec<u8>, Bytes>;

/// Reads one value, and converts the pages that it names on the way.
pub(super) struct Transcoder<'a> {
    input: &'a [u8],
    output: Encoder<Vec<u8>>,
    rows: &'a mut Rows,
}

/// An envelope around what `write` makes of all of `input`.
pub(super) fn sealed(
    input: &[u8],
    rows: &mut Rows,
    write: impl FnOnce(&mut Transcoder) -> Option<()>,
) -> Option<Bytes> {
    let cbor = bare(input, rows, write)?;
    Some(stored::seal(VERSION, |bytes| bytes.extend(cbor)))
}

fn bare(input: &[u8], rows: &mut Rows, write: impl FnOnce(&mut Transcoder) -> Option<()>) -> Option<Vec<u8>> {
    let mut transcoder = Transcoder { input, output: Encoder::new(Vec::new()), rows };
    write(&mut transcoder)?;
    transcoder.input.is_empty().then(|| transcoder.output.into_writer())
}

/// An envelope around a value that is in today's form already.
pub(super) fn wrap(value: impl minicbor::Encode<()>) -> Bytes {
    stored::seal(VERSION, |bytes| stored::append(&value, bytes))
}

/// The events of a run, without an envelope.
pub(super) fn events(run: &[u8]) -> Option<Vec<u8>> {
    bare(run, &mut Rows::new(), |this| {
        while !this.input.is_empty() {
            this.value(shapes::EVENT)?;
        }
        Some(())
    })
}

/// The body of each of a run of letters to a kind of record.
pub(super) fn letters(mut run: &[u8], kind: &str) -> Option<Vec<stored::Blob>> {
    let (shape, mut bodies, rows) = (shapes::letter(kind)?, Vec::new(), &mut Rows::new());
    while !run.is_empty() {
        let mut transcoder = Transcoder { input: run, output: Encoder::new(Vec::new()), rows };
        transcoder.value(shape)?;
        run = &run[run.len() - transcoder.input.len()..];
        bodies.push(stored::Blob(stored::seal(VERSION, |bytes| bytes.extend(transcoder.output.writer()))));
    }
    Some(bodies)
}

impl<'a> Transcoder<'a> {
    pub fn value(&mut self, shape: Shape) -> Option<()> {
        match shape {
            Shape::Unsigned => self.copy::<u64>().map(drop),
            Shape::Signed => self.copy::<i64>().map(drop),
            Shape::Byte => self.copy::<u8>().map(drop),
            Shape::Flag => self.copy::<bool>().map(drop),
            Shape::Float => self.copy::<f64>().map(drop),
            Shape::Text => self.copy::<&str>().map(drop),
            Shape::Bytes => self.take().and_then(|bytes| self.bytes(bytes)),
            Shape::Fixed(length) => self.fixed(length).map(drop),
            Shape::Maybe(inner) if self.take::<bool>()? => self.value(*inner),
            Shape::Maybe(_) => self.output.null().ok().map(drop),
            Shape::List(element) => self.list(|this| this.value(*element)),
            Shape::Map(key, value) => {
                let length = self.take()?;
                self.output.map(length).ok()?;
                (0..length).try_for_each(|_| self.values(&[*key, *value]))
            }
            Shape::Fields(fields) => self.array(fields.len()).and_then(|()| self.values(fields)),
            Shape::Variants(variants) => {
                let number: u32 = self.take()?;
                let fields = variants.get(number as usize)?;
                self.output.array(fields.len() as u64 + 1).ok()?.u32(number).ok()?;
                self.values(fields)
            }
            Shape::Dropping(kept, dropped) => {
                self.value(*kept)?;
                let length = self.output.writer().len();
                self.value(*dropped).map(|()| self.output.writer_mut().truncate(length))
            }
            Shape::Table(key, value) => match self.take::<u8>()? {
                0 => self.output.map(0).ok().map(drop),
                1 => self.value(Shape::Map(key, value)),
                2 => self.links(*key, *value),
                _ => None,
            },
            Shape::DataPage => {
                let page = self.fixed(16)?;
                self.page(page, |json, _| Some(wrap(stored::Blob(json))));
                Some(())
            }
            Shape::Events => self.take().and_then(events).and_then(|events| self.bytes(&events)),
            Shape::Letter => {
                self.array(3)?;
                let to = Address::parse(self.copy()?);
                self.value(shapes::LANE)?;
                let [body] = &letters(self.take()?, to.kind().0)?[..] else { return None };
                self.bytes(body)
            }
        }
    }

    /// A table's links, each being the page's first key, its name and its height above the entries.
    fn links(&mut self, key: Shape, value: Shape) -> Option<()> {
        self.list(|this| {
            this.array(3)?;
            this.value(key)?;
            let (page, height) = (this.fixed(16)?, this.copy::<u8>()?);
            let entry = |this: &mut Transcoder| this.array(2).and_then(|()| this.values(&[key, value]));
            let content = |this: &mut Transcoder| if height == 0 { this.list(entry) } else { this.links(key, value) };
            this.page(page, |old, rows| sealed(&old, rows, content));
            Some(())
        })
    }

    /// A page keeps its name, which need only be unique. One that is missing or damaged is left as it is.
    fn page(&mut self, name: &[u8], convert: impl FnOnce(Bytes, &mut Rows) -> Option<Bytes>) {
        if let Some(old) = self.rows.remove(name) {
            let new = convert(old.clone(), self.rows);
            self.rows.insert(name.into(), new.unwrap_or(old));
        }
    }

    fn list(&mut self, element: impl Fn(&mut Self) -> Option<()>) -> Option<()> {
        let length = self.take()?;
        self.array(length)?;
        (0..length).try_for_each(|_| element(self))
    }

    fn values(&mut self, shapes: &[Shape]) -> Option<()> {
        shapes.iter().try_for_each(|shape| self.value(*shape))
    }

    fn array(&mut self, length: usize) -> Option<()> {
        self.output.array(length as u64).ok().map(drop)
    }

    fn bytes(&mut self, bytes: &[u8]) -> Option<()> {
        self.output.bytes(bytes).ok().map(drop)
    }

    fn fixed(&mut self, length: usize) -> Option<&'a [u8]> {
        let bytes = self.input.split_off(..length)?;
        self.bytes(bytes).map(|()| bytes)
    }

    fn copy<T: Deserialize<'a> + minicbor::Encode<()>>(&mut self) -> Option<T> {
        let value = self.take()?;
        self.output.encode(&value).ok().map(|_| value)
    }

    fn take<T: Deserialize<'a>>(&mut self) -> Option<T> {
        let value;
        (value, self.input) = postcard::take_from_bytes(self.input).ok()?;
        Some(value)
    }
}
