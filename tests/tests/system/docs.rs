//! The manual's examples, commands and links.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use casework_servers::{RabbitMq, Redis, namespace};
use casework_tests::{Launch, Process};
use regex::Regex;
use tempfile::TempDir;

const PROGRAM: &str = env!("CARGO_BIN_EXE_casework-under-test");
const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
const TEMPLATE: &str = include_str!("../../../cli/src/author/template/app.yaml");

struct Page {
    path: PathBuf,
    /// All that is outside the fenced blocks.
    prose: String,
    blocks: Vec<Block>,
}

struct Block {
    language: String,
    /// From a fence such as `yaml file=app.yaml`: where the reader is told to save it.
    file: Option<String>,
    text: String,
}

impl Page {
    fn read(path: PathBuf) -> Self {
        let text = fs::read_to_string(&path).unwrap();
        let fence = Regex::new(r"(?ms)^```(\w*)(?: file=(\S+))?\n(.*?)^```$").unwrap();
        let blocks = fence.captures_iter(&text).map(|found| Block {
            language: found[1].to_owned(),
            file: found.get(2).map(|name| name.as_str().to_owned()),
            text: found[3].to_owned(),
        });
        let (blocks, prose) = (blocks.collect(), fence.replace_all(&text, "").into_owned());
        assert!(!prose.contains("```"), "{} has a block that these tests cannot read", path.display());
        Self { path, prose, blocks }
    }

    fn texts(&self, language: &str) -> impl Iterator<Item = &str> {
        self.blocks.iter().filter(move |block| block.language == language).map(|block| block.text.as_str())
    }

    /// As GitHub makes them from the headings.
    fn anchors(&self) -> Vec<String> {
        let headings = self.prose.lines().filter(|line| line.starts_with('#'));
        let anchor = |heading: &str| {
            let title = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
            title.replace(|letter: char| !letter.is_alphanumeric() && !"-_".contains(letter), "")
        };
        headings.map(anchor).collect()
    }
}

fn pages() -> Vec<Page> {
    let root = Path::new(REPOSITORY);
    let docs = fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let others =
        ["README.md", "CHANGELOG.md", "examples/README.md", "clients/python/README.md", "clients/typescript/README.md"]
            .map(|name| root.join(name));
    docs.filter(|path| path.extension().is_some_and(|ending| ending == "md")).chain(others).map(Page::read).collect()
}

/// What a command printed. It must succeed.
fn output(command: &mut Command, what: &str) -> String {
    let done = command.output().unwrap();
    let text = String::from_utf8([done.stdout, done.stderr].concat()).unwrap();
    assert!(done.status.success(), "{what}\n{text}");
    text
}

fn casework(folder: &Path, args: &[&str], what: &str) -> String {
    output(Command::new(PROGRAM).env_clear().current_dir(folder).args(args), what)
}

/// A scenario with no `app` runs against the last application above it on its page, or else that of `casework init`.
#[test]
fn every_application_is_valid_and_every_scenario_passes() {
    let mut ran = Vec::new();
    for page in pages() {
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join("app.yaml"), TEMPLATE).unwrap();
        for text in page.texts("yaml") {
            let has = |key: &str| text.lines().any(|line| line.starts_with(key));
            let (command, file) = match (has("scenario:"), has("case_types:")) {
                (true, _) => ("test", "scenarios.yaml"),
                (false, true) => ("check", "app.yaml"),
                (false, false) => continue,
            };
            fs::write(folder.path().join(file), text).unwrap();
            let said = casework(folder.path(), &[command, file], &format!("{}:\n{text}", page.path.display()));
            assert!(!said.contains("warning"), "{}:\n{said}", page.path.display());
            ran.push(command);
        }
    }
    assert!(ran.contains(&"check") && ran.contains(&"test"), "{ran:?}");
}

#[test]
fn every_guide_opens_with_an_application_and_its_scenario() {
    for guide in ["flows", "people", "waiting", "slas", "parallel", "children", "workers", "undoing", "changing"] {
        let blocks = Page::read(Path::new(REPOSITORY).join(format!("docs/{guide}.md"))).blocks;
        for (block, key) in blocks[..2].iter().zip(["case_types:", "scenario:"]) {
            assert!(block.language == "yaml" && block.text.starts_with(key), "{guide}: expected {key}\n{}", block.text);
        }
    }
}

#[test]
fn the_reference_shows_the_application_that_init_writes() {
    let reference = Page::read(Path::new(REPOSITORY).join("docs/language.md"));
    let (_editor_line, application) = TEMPLATE.split_once("\n\n").unwrap();
    assert_eq!(reference.texts("yaml").next(), Some(application));
}

#[test]
fn every_command_line_names_real_commands_and_options() {
    let in_shell =
        Regex::new(r"(?m)(?:^\s*[\w./]*|deploy/local run |-p )casework (?:--release )?(?:-- )?([^#|;&>\n]*)");
    let (in_shell, in_prose) = (in_shell.unwrap(), Regex::new(r"`casework ([^`]*)`").unwrap());
    let mut count = 0;
    for page in pages() {
        let shell = page.texts("sh").collect::<String>().replace("\\\n", " ");
        for found in in_shell.captures_iter(&shell).chain(in_prose.captures_iter(&page.prose)) {
            assert_is_in_help(&found[1], &format!("{}: casework {}", page.path.display(), &found[1]));
            count += 1;
        }
    }
    assert!(count > 50, "found only {count} command lines");
}

fn assert_is_in_help(line: &str, what: &str) {
    let help_of = |path: &[&str]| casework(Path::new(REPOSITORY), &[path, &["--help"]].concat(), what);
    let (mut path, mut help) = (Vec::new(), help_of(&[]));
    for word in line.split_whitespace() {
        if !help.contains("\nCommands:\n") || !word.starts_with(char::is_lowercase) {
            break;
        }
        path.push(word);
        help = help_of(&path);
    }
    let known: Vec<_> = help.split(|letter: char| !letter.is_alphanumeric() && letter != '-').collect();
    for option in line.split([' ', '\n', '=', '[', ']']).filter(|word| word.starts_with('-') && *word != "-") {
        assert!(known.contains(&option), "{what}: there is no option {option}");
    }
}

#[test]
fn every_relative_link_leads_to_a_file_and_a_heading() {
    let link = Regex::new(r"\]\(([^)#:]*)(?:#([^)]*))?\)").unwrap();
    let mut count = 0;
    for page in pages() {
        for found in link.captures_iter(&page.prose) {
            let what = format!("{}: {}", page.path.display(), &found[0]);
            let target = if found[1].is_empty() { page.path.clone() } else { page.path.with_file_name(&found[1]) };
            assert!(target.exists(), "{what}: there is no such file");
            if let Some(anchor) = found.get(2) {
                let anchors = Page::read(target).anchors();
                assert!(anchors.iter().any(|known| known == anchor.as_str()), "{what}: expected one of {anchors:?}");
            }
            count += 1;
        }
    }
    assert!(count > 50, "found only {count} links");
}

#[test]
fn the_readme_lists_every_page() {
    let readme = Page::read(Path::new(REPOSITORY).join("README.md"));
    for page in pages().iter().filter(|page| page.path.parent().unwrap().ends_with("docs")) {
        let name = page.path.file_name().unwrap().to_str().unwrap();
        assert!(readme.prose.contains(&format!("](docs/{name}) |")), "{name} is not in the table");
    }
}

#[test]
fn the_readme_shows_the_card_dispute_as_it_is() {
    let readme = Page::read(Path::new(REPOSITORY).join("README.md"));
    let example = fs::read_to_string(Path::new(REPOSITORY).join("examples/card-dispute/dispute.yaml")).unwrap();
    assert_eq!(readme.texts("yaml").next(), Some(&*example));
}

#[test]
fn each_pattern_has_one_verdict_and_the_scenario_that_goes_with_it() {
    let (root, mut verdicts) = (Path::new(REPOSITORY), BTreeMap::new());
    let page = Page::read(root.join("docs/patterns.md")).prose;
    for row in Regex::new(r"(?m)^\| (\d+) \|[^|]+\| (\w+) \|").unwrap().captures_iter(&page) {
        assert_eq!(verdicts.insert(row[1].parse::<u32>().unwrap(), row[2].to_owned()), None, "{}", &row[0]);
    }
    let files = fs::read_dir(root.join("tests/scenarios/patterns")).unwrap();
    let scenarios: String = files.map(|file| fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    let shown = |number| match scenarios.lines().find(|line| line.contains(&format!("\"pattern {number}, "))) {
        Some(name) if name.contains("by workaround") => "workaround".to_owned(),
        Some(_) => "direct".to_owned(),
        None => "no".to_owned(),
    };
    assert_eq!(verdicts, (1..=43).map(|number| (number, shown(number))).collect());
    let [direct, workaround, no] =
        ["direct", "workaround", "no"].map(|verdict| verdicts.values().filter(|given| *given == verdict).count());
    let totals = format!("{direct} are direct, {workaround} need a workaround, and {no} is not");
    assert!(page.contains(&totals), "{totals}");
}

/// Someone who saves the tutorial's files and types its commands. Only the installing and the addresses are the test's.
struct Reader {
    /// It also holds the program, as `casework`, and is the whole `PATH`.
    home: TempDir,
    folder: PathBuf,
    variables: Vec<(&'static str, String)>,
    processes: Vec<Process>,
}

impl Reader {
    /// Without the variables of real servers, it stops where the tutorial starts those.
    async fn follow(servers: &[(&'static str, String)]) -> Self {
        let home = TempDir::new().unwrap();
        std::os::unix::fs::symlink(PROGRAM, home.path().join("casework")).unwrap();
        let mut reader = Self { folder: home.path().to_owned(), home, variables: Vec::new(), processes: Vec::new() };
        for block in Page::read(Path::new(REPOSITORY).join("docs/tutorial.md")).blocks {
            if let Some(name) = &block.file {
                fs::write(reader.folder.join(name), &block.text).unwrap();
                continue;
            }
            for line in block.text.lines() {
                match line.split(' ').collect::<Vec<_>>().as_slice() {
                    ["cargo", "install", ..] => {}
                    ["cd", name] => reader.folder.push(name),
                    ["casework", "dev", app] => reader.start(&["dev", *app]).await,
                    ["casework", role, _, "&"] => reader.start(&[*role]).await,
                    ["eval", ..] if servers.is_empty() => return reader,
                    ["eval", ..] => {
                        assert!(reader.processes.remove(0).stop().await.success());
                        reader.variables = servers.to_vec();
                    }
                    ["kill", ..] => return reader,
                    _ => drop(reader.enter(line)),
                }
            }
        }
        panic!("expected the tutorial to end by stopping its fleet");
    }

    async fn start(&mut self, args: &[&str]) {
        let launch = Launch::new(PROGRAM, args).dir(&self.folder);
        let process = self.variables.iter().fold(launch, |launch, (name, value)| launch.env(name, value)).start().await;
        if matches!(args[0], "dev" | "api") {
            self.variables.push(("CASEWORK_SERVER", process.api().url));
        }
        self.processes.push(process);
    }

    fn enter(&self, line: &str) -> String {
        let mut shell = Command::new("/bin/sh");
        shell.env_clear().env("PATH", self.home.path()).envs(self.variables.clone());
        output(shell.current_dir(&self.folder).args(["-c", line]), line)
    }

    fn assert_sees_what_the_tutorial_says(&self) {
        for (line, expected) in [
            ("casework assignments --workbasket workshop", "R-1"),
            ("casework case show R-2", r#""quote": 120.5"#),
            ("casework case why R-4", "R-2 waits at inspect"),
            ("casework case perform R-1 mend", "Resolved-Completed"),
        ] {
            let printed = self.enter(line);
            assert!(printed.contains(expected), "{line}: expected {expected:?} in:\n{printed}");
        }
    }
}

#[tokio::test]
async fn the_tutorial_works_with_nothing_installed() {
    Reader::follow(&[]).await.assert_sees_what_the_tutorial_says();
}

#[tokio::test]
#[ignore = "needs Redis and RabbitMQ"]
async fn the_tutorial_moves_its_cases_to_a_real_fleet() {
    let servers = [
        ("CASEWORK_REDIS", Redis::shared().url()),
        ("CASEWORK_AMQP", RabbitMq::shared().url()),
        ("CASEWORK_NAMESPACE", namespace()),
    ];
    Reader::follow(&servers).await.assert_sees_what_the_tutorial_says();
}
