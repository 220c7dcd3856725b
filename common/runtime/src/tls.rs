//! Serving HTTPS.

use std::io;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use axum::serve::Listener;
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;

use crate::{Error, Result, tls_provider};

/// A connection whose handshake takes longer is closed.
const HANDSHAKE: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, Default, clap::Args)]
pub struct TlsArgs {
    /// Serve HTTPS with this PEM file: the server's certificate, then any intermediate ones
    #[arg(long, env = "CASEWORK_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    pub tls_cert: Option<PathBuf>,
    /// The certificate's private key, as PEM without a passphrase
    #[arg(long, env = "CASEWORK_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    pub tls_key: Option<PathBuf>,
}

/// A certificate with its key.
pub struct Tls(TlsAcceptor);

impl TlsArgs {
    /// Reads the files, if there are any. No error quotes their content, which may be a key.
    pub fn load(&self) -> Result<Option<Tls>> {
        let (Some(cert_file), Some(key_file)) = (&self.tls_cert, &self.tls_key) else { return Ok(None) };
        let (cert_name, key_name) = (cert_file.display(), key_file.display());
        let chain = CertificateDer::pem_slice_iter(&read("--tls-cert", cert_file)?).collect::<Result<Vec<_>, _>>();
        let chain = chain.ok().filter(|chain| !chain.is_empty());
        let chain =
            chain.ok_or_else(|| Error::Invalid(format!("expected PEM certificates in --tls-cert {cert_name}")))?;
        let key = PrivateKeyDer::from_pem_slice(&read("--tls-key", key_file)?).map_err(|_| {
            Error::Invalid(format!("expected a PEM private key without a passphrase in --tls-key {key_name}"))
        })?;
        let config = ServerConfig::builder_with_provider(tls_provider().into())
            .with_safe_default_protocol_versions()
            .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key));
        let mut config = config.map_err(|error| {
            Error::Invalid(match error {
                rustls::Error::InconsistentKeys(_) => {
                    format!("expected --tls-key {key_name} to be the key of the first certificate in {cert_name}")
                }
                error => format!("cannot use --tls-cert {cert_name} with --tls-key {key_name}: {error}"),
            })
        })?;
        config.alpn_protocols = vec![b"http/1.1".into()];
        Ok(Some(Tls(Arc::new(config).into())))
    }
}

fn read(option: &str, file: &Path) -> Result<Vec<u8>> {
    std::fs::read(file).map_err(|cause| Error::Invalid(format!("cannot read {option} {}: {cause}", file.display())))
}

/// Gives out the connections whose handshake is over. Each handshake is a task, so a slow one holds up no other, and
/// those that are unfinished end with the listener.
pub(crate) struct TlsListener<L> {
    plain: L,
    tls: Tls,
    handshakes: JoinSet<io::Result<(TlsStream<TcpStream>, SocketAddr)>>,
}

impl<L> TlsListener<L> {
    pub fn new(plain: L, tls: Tls) -> Self {
        Self { plain, tls, handshakes: JoinSet::new() }
    }
}

impl<L: Listener<Io = TcpStream, Addr = SocketAddr>> Listener for TlsListener<L> {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            tokio::select! {
                (stream, peer) = self.plain.accept() => {
                    let handshake = tokio::time::timeout(HANDSHAKE, shake_hands(self.tls.0.clone(), stream));
                    self.handshakes.spawn(async move { Ok((handshake.await??, peer)) });
                }
                Some(Ok(handshake)) = self.handshakes.join_next() => match handshake {
                    Ok(connection) => return connection,
                    Err(error) => tracing::debug!(%error, "a TLS handshake failed"),
                },
            }
        }
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.plain.local_addr()
    }
}

/// A client that speaks plain HTTP, and so starts with a method's name, is told of its mistake in plain HTTP.
async fn shake_hands(acceptor: TlsAcceptor, mut stream: TcpStream) -> io::Result<TlsStream<TcpStream>> {
    let mut first = [0];
    stream.peek(&mut first).await?;
    if !first[0].is_ascii_uppercase() {
        return acceptor.accept(stream).await;
    }
    let detail = "expected HTTPS, found plain HTTP: start the address with https://";
    let body = json!({"type": "about:blank", "title": "Bad Request", "status": 400, "detail": detail}).to_string();
    let head = "HTTP/1.1 400 Bad Request\r\nConnection: close\r\nContent-Type: application/problem+json";
    stream.write_all(format!("{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len()).as_bytes()).await?;
    stream.shutdown().await?;
    // Closing with the request unread would reset the connection, and the client might never see the reply.
    tokio::io::copy(&mut stream, &mut tokio::io::sink()).await?;
    Err(io::Error::other(detail))
}
