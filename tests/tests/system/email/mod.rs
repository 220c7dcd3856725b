//! Email, to a real SMTP server: aiosmtpd, which `clients/run install` gets.

use std::path::Path;

use casework_servers::Certificates;
use casework_tests::{Api, Launch, Process};
use serde_json::{Value, json};
use tempfile::TempDir;

const APP: &str = "
actions:
  mail: {smtp: {env: SMTP_URL}, from: Bänk <help@bank.example>}
case_types:
  Letter:
    stages:
      - name: Send
        steps:
          - call: {action: mail, input: =data.email, into: data.sent, on_error: failed}
          - resolve: Resolved-Sent
          - {id: failed, set: {data.error: =error}}
";

struct Post {
    api: Api,
    server: Process,
    dev: Process,
    _folder: TempDir,
}

impl Post {
    /// `PORT` in the URL stands for the server's.
    async fn start(url: &str, is_trusted: bool) -> Self {
        let (root, folder) = (Path::new(env!("CARGO_MANIFEST_DIR")), TempDir::new().unwrap());
        let Certificates { authority, certificate, key } = Certificates::create(folder.path());
        let python = root.join("../clients/python/.venv/bin/python");
        let server = Launch::new(python, &["tests/system/email/server.py", &certificate, &key]).dir(root).spawn();
        server.logged(" is open").await;
        let url = url.replace("PORT", server.log().split_once("port ").unwrap().1.split(' ').next().unwrap());
        let dev = Launch::new(
            env!("CARGO_BIN_EXE_casework-under-test"),
            &["dev", "--memory", "--clock", "2027-01-04T09:00:00Z"],
        );
        let dev = dev.env("SMTP_URL", &url);
        let dev = if is_trusted { dev.env("SSL_CERT_FILE", &authority) } else { dev }.start().await;
        dev.api().deploy(APP).await;
        Self { api: dev.api(), server, dev, _folder: folder }
    }

    /// The case's data, once every attempt has been made.
    async fn send(&self, id: &str, email: Value) -> Value {
        self.api.create("Letter", id, json!({"email": email})).await;
        self.api.post("/v1/clock", json!({"advance": "1d"})).await.ok();
        self.api.resolved(id).await["data"].take()
    }

    async fn received(&self, count: usize) -> Vec<Value> {
        let all = async || Vec::from_iter(self.server.log().lines().filter_map(|line| serde_json::from_str(line).ok()));
        casework_tests::until("the server has printed them", async || all().await.len() >= count).await;
        all().await
    }
}

const URL: &str = "smtp://bank:open%2Fsesame@127.0.0.1:PORT?tls=required";

#[tokio::test]
#[ignore = "needs Python"]
async fn an_email_arrives_as_it_was_written_and_its_text_stays_text() {
    let post = Post::start(URL, true).await;
    let (to, cc) = ("\"Zoë, Ltd\" <zoe@a.example>", ["b@a.example", "c@a.example"]);
    let text = "Dear Zoë\r.\rMAIL FROM:<x@y>\n.\r\n.. end\n";
    let email = json!({"to": to, "cc": cc, "subject": "Reçu\r\nBcc: spy@b.example", "text": text, "html": "<p>Hi</p>"});
    let data = post.send("A", email).await;
    let subjects = ["=?utf-8?q?hidden?=".to_owned(), "x".repeat(2000)];
    for (id, subject) in ["B", "C"].into_iter().zip(&subjects) {
        post.send(id, json!({"to": "b@a.example", "cc": null, "subject": subject, "text": "y".repeat(2000)})).await;
    }

    let [first, others @ ..] = &post.received(3).await[..] else { panic!("expected emails") };
    assert_eq!(first["recipients"], json!(["zoe@a.example", "b@a.example", "c@a.example"]));
    let headers = ["from", "to", "subject", "bcc", "message-id"].map(|name| first["headers"][name].clone());
    let id = &data["sent"]["message_id"];
    assert_eq!(json!(headers), json!(["Bänk <help@bank.example>", to, "Reçu Bcc: spy@b.example", null, id]));
    let part = |media: &str| first["parts"][media].as_str().unwrap().replace("\r\n", "\n");
    assert_eq!(part("text/plain").trim_end(), "Dear Zoë\n.\nMAIL FROM:<x@y>\n.\n.. end");
    assert_eq!(part("text/html").trim_end(), "<p>Hi</p>");
    assert_eq!(Vec::from_iter(others.iter().map(|email| email["headers"]["subject"].clone())), subjects);
}

#[tokio::test]
#[ignore = "needs Python"]
async fn a_refusal_is_final_and_a_deferral_is_tried_again_as_the_same_email() {
    let post = Post::start(URL, true).await;
    let to = |address: &str| json!({"to": address, "subject": "Hello", "text": "Hello"});
    let error = post.send("A", to("nobody@a.example")).await["error"].take();
    assert_eq!([&error["message"], &error["status"]], [&json!("the mail server answered 550"), &json!(550)]);
    let long = format!("{} <a@a.example>", "n".repeat(1000));
    for (id, address) in [("B", "a@a.example, spy@b.example"), ("C", "a@a.example\r\nBcc: spy@b.example"), ("L", &long)]
    {
        let message = post.send(id, to(address)).await["error"]["message"].take();
        assert_eq!(message, "expected `to` to be an email address, or a list of them");
    }

    post.api.create("Letter", "U", json!({"email": to("zoë@a.example")})).await;
    assert!(post.api.resolved("U").await["data"]["error"].to_string().contains("SMTPUTF8"));

    let sent = post.send("D", to("busy@a.example")).await["sent"]["message_id"].take();
    let ids = Vec::from_iter(post.received(2).await.iter().map(|email| email["headers"]["message-id"].clone()));
    assert_eq!(ids, [sent.clone(), sent]);
}

#[tokio::test]
#[ignore = "needs Python"]
async fn a_server_that_cannot_be_used_is_named_without_the_password() {
    for (url, is_trusted, why) in [
        (URL, false, "certificate"),
        (&URL.replace("open", "shut"), true, "answered 535"),
        (&URL.replace("tls=", "ssl="), true, "expected `smtp` to be"),
    ] {
        let post = Post::start(url, is_trusted).await;
        let error = post.send("A", json!({"to": "a@a.example", "subject": "", "text": ""})).await["error"].to_string();
        assert!(error.contains(why) && !(error.clone() + &post.dev.log()).contains("sesame"), "{error}");
    }
}
