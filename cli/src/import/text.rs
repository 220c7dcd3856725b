//! A file's bytes as text.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail};
use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};

use crate::output::note;

pub fn encoding_named(label: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label(label.as_bytes()).ok_or("expected an encoding such as utf-8, utf-16le or windows-1252")
}

/// The path `-` is standard input.
pub fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    match path.to_str() {
        Some("-") => std::io::stdin().read_to_end(&mut bytes),
        _ => std::fs::File::open(path).and_then(|mut file| file.read_to_end(&mut bytes)),
    }
    .with_context(|| format!("cannot read {}", path.display()))?;
    Ok(bytes)
}

/// Every line of the text ends with `\n`.
pub fn decode(bytes: &[u8], encoding: Option<&'static Encoding>) -> Result<String> {
    if bytes.starts_with(b"\xd0\xcf\x11\xe0") {
        bail!(
            "expected CSV, JSON Lines or .xlsx, found an .xls workbook or one with a password: save it as plain .xlsx"
        );
    }
    let (text, _, is_malformed) = encoding.unwrap_or_else(|| guess(bytes)).decode(bytes);
    if let Some(at) = text.find(|letter| letter == '\0' || (is_malformed && letter == '\u{fffd}')) {
        let line = text[..at].matches('\n').count() + 1;
        bail!("line {line}: expected text, found bytes that are not: name the file's encoding with --encoding");
    }
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

fn guess(bytes: &[u8]) -> &'static Encoding {
    if Encoding::for_bom(bytes).is_some() || str::from_utf8(bytes).is_ok() {
        return UTF_8;
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(bytes, true);
    let encoding = detector.guess(None, Utf8Detection::Deny);
    note(format_args!("note: the file is not UTF-8, and is read as {}; --encoding names another", encoding.name()));
    encoding
}
