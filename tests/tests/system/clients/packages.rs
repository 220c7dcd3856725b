//! The clients as users get them: built, installed, typed, and as the READMEs show them.

use std::fs;
use std::path::Path;

use casework_tests::Launch;
use serde_json::json;
use tempfile::TempDir;

use super::{APP, Language, in_clients, in_each_language, output, server};

in_each_language!(the_clients_own_tests_pass, the_installed_package_runs_the_examples_and_has_types);

const TOOLS: &str = "python/.venv/bin";
const NODE_TOOLS: &str = "typescript/node_modules/.bin";

fn tool(folder: &str, name: &str, args: &[&str]) -> Launch {
    Launch::new(in_clients(folder).join(name), args)
}

#[tokio::test]
#[ignore = "needs the code generators"]
async fn the_generated_files_are_fresh() {
    let server = server(APP).await;
    output(tool(TOOLS, "python", &["generate.py", &server.api().url, "--check"]).dir(&in_clients(""))).await;
}

#[tokio::test]
#[ignore = "needs the code generators"]
async fn a_client_that_users_generate_needs_no_casts() {
    let (server, folder) = (server(APP).await, TempDir::new().unwrap());
    let folder = folder.path();
    fs::write(folder.join("openapi.json"), server.api().get("/openapi.json").await.text).unwrap();
    fs::copy(in_clients("typescript/test/own-client.mts"), folder.join("main.mts")).unwrap();
    std::os::unix::fs::symlink(in_clients("typescript/node_modules"), folder.join("node_modules")).unwrap();
    output(tool(NODE_TOOLS, "openapi-typescript", &["openapi.json", "--output", "api.d.mts"]).dir(folder)).await;
    output(tsc(folder, "main.mts").args(&["--skipLibCheck"])).await;
    let printed = output(Launch::new("node", &["main.mjs", &server.api().url]).dir(folder)).await;
    assert_eq!(printed, "b: Resolved-Completed\n");
}

fn tsc(folder: &Path, file: &str) -> Launch {
    tool(NODE_TOOLS, "tsc", &["--strict", "--module", "nodenext", "--target", "es2022", file]).dir(folder)
}

async fn the_clients_own_tests_pass(language: Language) {
    let server = server(APP).await;
    let python = ["-W", "error", "-m", "unittest", "discover", "tests"].as_slice();
    let node = ["--test", "--test-reporter=tap", "test/client.test.js", "test/json.test.js", "test/worker.test.js"];
    let printed = output(language.on_source(language.pick(python, &node)).env("CASEWORK_SERVER", &server.api().url));
    assert!(!printed.await.contains(language.pick("Ran 0 tests", "# pass 0")));
}

/// Builds the package, installs it in a folder with no network, and gives the interpreter that sees it.
async fn install(language: Language, folder: &Path) -> Launch {
    let source = in_clients(language.pick("python", "typescript"));
    let source = source.to_str().unwrap();
    let package = || fs::read_dir(folder).unwrap().next().unwrap().unwrap().path().display().to_string();
    if let Language::Node = language {
        output(Launch::new("npm", &["pack", source]).dir(folder)).await;
        output(Launch::new("npm", &["install", "--offline", "--prefix", ".", &package()]).dir(folder)).await;
        return Launch::new("node", &[]).dir(folder);
    }
    let pip = |args: &[&str]| output(tool(TOOLS, "pip", args).args(&["--no-index"]).dir(folder));
    pip(&["wheel", "--no-build-isolation", source]).await;
    let wheel = package();
    output(Launch::new("python3", &["-m", "venv", "--without-pip", "venv"]).dir(folder)).await;
    pip(&["--python", "venv/bin/python", "install", &wheel]).await;
    Launch::new(folder.join("venv/bin/python"), &["-I"]).dir(folder)
}

/// The blocks of one language in a page.
fn blocks(readme: &str, language: Language) -> Vec<String> {
    let text = fs::read_to_string(in_clients(readme)).unwrap();
    text.split("```").filter_map(|block| Some(block.strip_prefix(language.pick("python\n", "js\n"))?.into())).collect()
}

async fn the_installed_package_runs_the_examples_and_has_types(language: Language) {
    let (server, folder) = (server(include_str!("../../../../clients/example.yaml")).await, TempDir::new().unwrap());
    let (api, folder) = (server.api(), folder.path());
    let interpreter = install(language, folder).await.env("CASEWORK_SERVER", &api.url);
    let run = |name: &str, text: &str| {
        let file = format!("{name}.{}", language.pick("py", "mjs"));
        fs::write(folder.join(&file), text).unwrap();
        interpreter.clone().args(&[&file])
    };
    let read = |python, node| fs::read_to_string(in_clients(language.pick(python, node))).unwrap();

    let [front] = blocks("../docs/workers.md", language).try_into().unwrap();
    let [own, client] = blocks(language.pick("python/README.md", "typescript/README.md"), language).try_into().unwrap();
    for (id, text) in [("front", front), ("own", own)] {
        let mut worker = run(id, &text).spawn();
        api.create("Order", id, json!({"amount": 90})).await;
        assert_eq!(api.resolved(id).await["data"]["score"], json!({"risk": 0.2}));
        assert!(worker.stop().await.success());
    }
    assert_eq!(output(run("client", &client)).await.lines().count(), 1);
    let printed = output(run("example", &read("python/examples/score.py", "typescript/examples/score.js"))).await;
    assert_eq!(printed, "20 has the risk 0.2\n300 has the risk 0.2\n4000 has the risk 0.9\n");

    let file = language.pick("typed.py", "typed.mts");
    fs::write(folder.join(file), read("python/tests/typed.py", "typescript/test/typed.mts")).unwrap();
    let mypy = tool(TOOLS, "mypy", &["--strict", "--python-executable", "venv/bin/python", file]).dir(folder);
    output(language.pick(mypy, tsc(folder, file))).await;
}
