//! An application's files on disk.

use std::fmt::Display;
use std::fs;
use std::io::{self, Read};
use std::path::{Component, Path};

use anyhow::{Context, Result, ensure};
use casework_service::model::{Files, Limits, Node, read_yaml};
use walkdir::WalkDir;

pub const DEFINITIONS: [&str; 2] = ["yaml", "yml"];
const HOLIDAYS: [&str; 1] = ["ics"];

/// Reads a folder, or one file with the holiday files that it names, within the default limit on size.
pub fn read(path: &Path) -> Result<Files> {
    read_within(path, &Limits::default())
}

/// Scenario files are left out, so that editing one makes no new version.
pub fn read_within(path: &Path, limits: &Limits) -> Result<Files> {
    let mut reader = Reader { files: Files::new(), bytes: 0, limit: limits.app_bytes as u64 };
    if fs::metadata(path).with_context(|| cannot_read(path))?.is_dir() {
        reader.folder(path)?
    } else {
        reader.file(path)?
    }
    // Deploying a file that was cut to nothing would remove every case type.
    let is_blank = reader.files.values().all(|text| text.trim().is_empty());
    ensure!(!is_blank, "expected an application in {}, found no text", path.display());
    Ok(reader.files)
}

/// UTF-8, or UTF-16 with a byte-order mark.
pub fn read_text(path: &Path) -> Result<String> {
    decode(&fs::read(path).with_context(|| cannot_read(path))?, path.display())
}

pub fn read_stdin() -> Result<String> {
    let mut bytes = Vec::new();
    io::stdin().read_to_end(&mut bytes).context("cannot read standard input")?;
    decode(&bytes, "standard input")
}

fn decode(bytes: &[u8], source: impl Display) -> Result<String> {
    let (text, encoding, invalid) = encoding_rs::UTF_8.decode(bytes);
    ensure!(!invalid, "expected {} text in {source}, found other bytes: save it as UTF-8", encoding.name());
    Ok(text.into_owned())
}

struct Reader {
    files: Files,
    bytes: u64,
    limit: u64,
}

impl Reader {
    fn folder(&mut self, root: &Path) -> Result<()> {
        // Links are followed, because a Kubernetes ConfigMap is mounted as links into a hidden folder.
        let walk = WalkDir::new(root).min_depth(1).follow_links(true).sort_by_file_name();
        for entry in walk.into_iter().filter_entry(|entry| !is_skipped(entry.path())) {
            let entry = match entry {
                // An editor's lock file is a hidden link to nowhere, which fails before the filter sees it.
                Err(error) if error.depth() > 0 && error.path().is_some_and(is_skipped) => continue,
                entry => entry.with_context(|| cannot_read(root))?,
            };
            let path = entry.path();
            if entry.file_type().is_file() && (ends_in(path, &DEFINITIONS) || ends_in(path, &HOLIDAYS)) {
                self.add(root, path.strip_prefix(root)?)?;
            }
        }
        ensure!(
            self.files.keys().any(|name| ends_in(name.as_ref(), &DEFINITIONS)),
            "expected an application's .yaml files in {}, found none (scenarios do not count): `casework init` starts one",
            root.display()
        );
        Ok(())
    }

    fn file(&mut self, path: &Path) -> Result<()> {
        let shown = path.display();
        ensure!(ends_in(path, &DEFINITIONS), "expected a folder or a .yaml file as the application, found {shown}");
        let root = path.parent().unwrap_or(path);
        self.add(root, path.strip_prefix(root)?)?;
        let (name, text) = (self.files.first_key_value()).with_context(|| {
            format!("expected an application in {shown}, found scenarios: `casework test` runs them")
        })?;
        let documents = read_yaml(name, text).unwrap_or_default();
        // The checker reports what is named and not taken here, with its line.
        for name in documents.iter().flat_map(holiday_files) {
            let inside = name.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
            if inside && ends_in(name, &HOLIDAYS) && root.join(name).is_file() {
                self.add(root, name)?;
            }
        }
        Ok(())
    }

    fn add(&mut self, root: &Path, relative: &Path) -> Result<()> {
        let parts = relative.iter().filter(|part| *part != ".").map(|part| part.to_string_lossy());
        let name = parts.collect::<Vec<_>>().join("/");
        if self.files.contains_key(&name) {
            return Ok(());
        }
        let path = root.join(relative);
        let bytes = self.bytes + fs::metadata(&path).with_context(|| cannot_read(&path))?.len();
        ensure!(
            bytes <= self.limit,
            "expected an application of at most {} bytes (`app_bytes`), found {bytes} on reaching {}",
            self.limit,
            path.display()
        );
        let text = read_text(&path)?;
        if ends_in(&path, &DEFINITIONS) {
            if is_scenario(&name, &text) {
                return Ok(());
            }
            ensure!(
                !is_list(&text),
                "expected definitions in {}, found a list, as in a tokens file: it is not part of an application, so \
                 keep it in another folder",
                path.display()
            );
        }
        self.bytes = bytes;
        self.files.insert(name, text);
        Ok(())
    }
}

fn holiday_files(document: &Node) -> impl Iterator<Item = &Path> {
    let calendars = document.get("calendars").and_then(Node::entries).unwrap_or_default();
    let lists = calendars.iter().filter_map(|(_, calendar)| calendar.get("holiday_files"));
    let entries = lists.flat_map(|list| list.items().unwrap_or(std::slice::from_ref(list)));
    entries.filter_map(|entry| entry.get("file").unwrap_or(entry).text()).map(Path::new)
}

/// The first test also holds for a scenario that is half-written, and so not valid YAML.
fn is_scenario(name: &str, text: &str) -> bool {
    let has_the_key = |documents: Vec<Node>| documents.iter().any(|document| document.get("scenario").is_some());
    text.lines().any(|line| line.starts_with("scenario:"))
        || text.contains("scenario") && read_yaml(name, text).is_ok_and(has_the_key)
}

/// Goes by how the text begins, so that secrets in a list that is not valid YAML are not quoted or sent either.
fn is_list(text: &str) -> bool {
    let mut lines = text.lines().map(|line| line.strip_prefix("---").unwrap_or(line).trim());
    let first = lines.find(|line| !line.is_empty() && !line.starts_with(['#', '%']));
    first.is_some_and(|line| line.starts_with('[') || line.split_whitespace().next() == Some("-"))
}

pub fn is_skipped(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with('.') || name == "target" || name == "node_modules"
}

pub fn ends_in(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|found| extensions.iter().any(|known| found.eq_ignore_ascii_case(known)))
}

fn cannot_read(path: &Path) -> String {
    format!("cannot read {}", path.display())
}
