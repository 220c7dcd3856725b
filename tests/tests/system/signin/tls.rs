//! Serving HTTPS, and reaching it through a private authority.

use std::path::Path;

use casework_servers::Certificates;
use casework_tests::{Api, Launch, PATIENCE, Process, until};
use reqwest::{Certificate, Client};
use tempfile::TempDir;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

use super::{casework, fails, outcome, succeeds};

struct Secure {
    process: Process,
    /// It speaks plain HTTP to the same port.
    plain: Api,
    url: String,
    /// The file of the authority's certificate.
    authority: String,
    _folder: TempDir,
}

impl Secure {
    async fn start() -> Self {
        let folder = TempDir::new().unwrap();
        let Certificates { authority, certificate, key } = Certificates::create(folder.path());
        let mut process =
            casework(&["dev", "--memory", "--tls-cert", &certificate]).env("CASEWORK_TLS_KEY", &key).spawn();
        let plain = process.listening().await;
        let secure = Self { url: format!("https://{}", plain.address()), process, plain, authority, _folder: folder };
        until("it is ready", async || secure.status("/readyz").await == 200).await;
        secure
    }

    fn client(&self) -> Client {
        let authority = Certificate::from_pem(&std::fs::read(&self.authority).unwrap()).unwrap();
        Client::builder().no_proxy().tls_certs_only([authority]).timeout(PATIENCE).build().unwrap()
    }

    /// Over a new connection.
    async fn status(&self, path: &str) -> u16 {
        Api::try_send(self.client().get(format!("{}{path}", self.url))).await.unwrap().status
    }
}

#[tokio::test]
#[ignore = "needs openssl"]
async fn unfinished_handshakes_hold_up_neither_other_connections_nor_the_drain() {
    let mut secure = Secure::start().await;
    secure.process.logged(&format!("Dashboard: {}/", secure.url)).await;
    // One after another, their time-outs would outlast the test's patience.
    let mut stalled = Vec::new();
    for begun in [&[][..], &[22, 3, 1]].repeat(20) {
        let mut stream = TcpStream::connect(secure.plain.address()).await.unwrap();
        stream.write_all(begun).await.unwrap();
        stalled.push(stream);
    }
    assert_eq!(secure.status("/v1/cases").await, 200);

    let kept_open = secure.client();
    Api::try_send(kept_open.get(format!("{}/v1/cases", secure.url))).await.unwrap().ok();
    assert!(secure.process.stop().await.success());
    assert!(!secure.process.log().contains("unfinished"));
}

#[tokio::test]
#[ignore = "needs openssl"]
async fn the_command_line_trusts_the_authority_in_ssl_cert_file_and_names_each_mistake() {
    let secure = Secure::start().await;
    let at = |command, url| casework(&[command, "--server", url]);
    succeeds(at("queues", &secure.url).env("SSL_CERT_FILE", &secure.authority), "flow-dependencies").await;
    let (_, said) = outcome(at("doctor", &secure.url).env("SSL_CERT_FILE", &secure.authority)).await;
    assert!(said.contains(&format!("{} is ready", secure.url)), "{said}");
    fails(at("queues", &secure.url), "SSL_CERT_FILE").await;
    fails(at("queues", &secure.plain.url), "start the address with https://").await;
}

#[tokio::test]
#[ignore = "needs openssl, Python and Node"]
async fn both_clients_trust_an_authority_as_their_languages_do() {
    let secure = Secure::start().await;
    let python = ["-c", "from casework import Client; print(Client().whoami()['role'])"];
    let node =
        ["--input-type=module", "-e", "import {Client} from 'casework'; console.log(await new Client().whoami())"];
    for (launch, folder, variable) in [
        (Launch::new("python3", &python).env("PYTHONPATH", "src"), "python", "SSL_CERT_FILE"),
        (Launch::new("node", &node), "typescript", "NODE_EXTRA_CA_CERTS"),
    ] {
        let launch = launch.dir(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../clients").join(folder));
        succeeds(launch.env("CASEWORK_SERVER", &secure.url).env(variable, &secure.authority), "admin").await;
    }
}

#[tokio::test]
#[ignore = "needs openssl"]
async fn a_wrong_file_stops_the_start_and_is_named() {
    let folder = TempDir::new().unwrap();
    let Certificates { authority, certificate, key } = Certificates::create(folder.path());
    for (cert, key, says) in [
        ("absent.pem", &*key, "cannot read --tls-cert absent.pem"),
        (&certificate, "absent.key", "cannot read --tls-key absent.key"),
        (&key, &key, "expected PEM certificates in --tls-cert"),
        (&certificate, &certificate, "expected a PEM private key"),
        (&authority, &key, "to be the key of the first certificate"),
    ] {
        fails(casework(&["dev", "--memory", "--tls-cert", cert, "--tls-key", key]), says).await;
    }
    fails(casework(&["dev", "--memory", "--tls-cert", &certificate]), "--tls-key").await;
}
