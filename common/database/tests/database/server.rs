//! What is particular to PostgreSQL.

use casework_database::{Database, Error};
use casework_servers::{Postgres, namespace};
use futures::future::try_join_all;
use serde_json::json;

use crate::{case, found, postgres, put_new, search};

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn many_processes_make_the_tables_once_and_again_after_a_drop() {
    let (url, namespace) = (Postgres::shared().url(), namespace());
    let databases = Vec::from_iter((0..12).map(|_| Database::postgres(&url, &namespace).unwrap()));
    let states = try_join_all(databases.iter().map(Database::state)).await.unwrap();
    assert!(states.iter().all(|state| state.id == states[0].id));

    databases[0].destroy().await.unwrap();
    assert!(matches!(databases[1].state().await, Err(Error::Unavailable(_))));
    assert_ne!(databases[1].state().await.unwrap().id, states[0].id);

    Postgres::shared().sql(&format!("UPDATE {namespace}.copy_state SET version = 99"));
    assert!(databases[1].write().await.err().unwrap().to_string().contains("a newer release"));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn it_connects_over_tls_and_no_failure_shows_the_password() {
    #[expect(deprecated, reason = "ring is the only provider that is built")]
    rustls::crypto::ring::default_provider().install_default().ok();
    let server = Postgres::start_secure();
    let database = Database::postgres(&server.url(), "n").unwrap();
    let rows = database.query().rows("SELECT version FROM pg_stat_ssl WHERE pid = pg_backend_pid()").await.unwrap();
    assert!(rows[0].text(0).unwrap().starts_with("TLS"));

    let failure = async |url: &str| Database::postgres(url, "n").unwrap().state().await.unwrap_err().to_string();
    let untrusted = failure(server.url().split("&sslrootcert").next().unwrap()).await;
    let wrong = failure(&server.url().replace(Postgres::PASSWORD, "local-only-not")).await;
    server.kill();
    for (error, cause) in
        [(untrusted, "certificate"), (wrong, "password"), (failure(&server.url()).await, "no connection")]
    {
        assert!(error.contains(cause) && !error.contains(Postgres::PASSWORD), "{error}");
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn a_query_is_stopped_at_its_time_limit() {
    let endless = "WITH RECURSIVE n (x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM n) SELECT count(*) FROM n";
    let check = async |database: Database, sql| {
        assert!(matches!(database.query().rows(sql).await, Err(Error::TooSlow)));
        put_new(&database, &[case("A", json!({}))]).await;
        assert_eq!(found(&database, &search("true")).await, ["A"]);
    };
    futures::join!(check(postgres(), "SELECT pg_sleep(60)::text"), check(Database::sqlite(None), endless));
}
