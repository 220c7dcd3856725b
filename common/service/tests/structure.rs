//! Rules about the source that the compiler does not check.

use std::path::{Path, PathBuf};

use casework_engine::stored::VERSION;
use regex::Regex;

fn sources(folder: &str) -> Vec<(PathBuf, String)> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder);
    let paths = walkdir::WalkDir::new(&folder).into_iter().map(|entry| entry.unwrap().into_path());
    let read = |path: PathBuf| (path.strip_prefix(&folder).unwrap().into(), std::fs::read_to_string(path).unwrap());
    paths.filter(|path| path.is_file()).map(read).collect()
}

#[test]
fn each_layer_uses_only_those_before_it() {
    let declared = Regex::new(r"(?m)^(?:pub )?mod (\w+);").unwrap();
    let layers = Vec::from_iter(declared.captures_iter(include_str!("../src/lib.rs")).map(|found| found[1].to_owned()));
    let place = |name: &str| layers.iter().position(|layer| layer == name);
    let uses = Regex::new(r"(?m)^[^/\n]*\bcrate::(\w+|\{.*\})").unwrap();
    for (path, text) in sources("src").into_iter().filter(|(path, _)| path != Path::new("lib.rs")) {
        let own = place(Path::new(path.iter().next().unwrap()).file_stem().unwrap().to_str().unwrap());
        for found in uses.captures_iter(&text) {
            for used in found[1].trim_matches(['{', '}']).split(", ") {
                assert!(place(used).is_some() && place(used) <= own, "{} uses crate::{used}", path.display());
            }
        }
    }
}

/// An older release tells a newer one's field from damage only by the version.
#[test]
fn the_version_goes_up_with_the_stored_fields() {
    let numbered = Regex::new(r"#\[(cbor\()?n\(\d").unwrap();
    let all = ["src", "../engine/src", "../model/src"].into_iter().flat_map(sources);
    let fields: usize = all.map(|(_, text)| numbered.find_iter(&text).count()).sum();
    assert_eq!((VERSION, fields), (2, 1085), "raise stored::VERSION unless no release has it yet, and then this pair");
}
