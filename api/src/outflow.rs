//! Sending a large reply, and keeping its room until the client has it.

use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use axum::http::header;
use axum::response::Response;
use casework_service::room;
use futures::{Stream, StreamExt, stream};
use tokio::sync::mpsc;

use crate::body::STALL;
use crate::problem::{Problem, Result};

/// A reply that is no longer than this is handed to the server whole.
const PIECE: usize = 64 << 10;

/// Moves the room for a large reply from the running request to the reply.
pub(crate) async fn keep_room(response: Response) -> Result<Response> {
    let Some(length) = response.body().size_hint().exact().filter(|length| *length > PIECE as u64) else {
        return Ok(response);
    };
    let taken = room::keep(length as usize).await?;
    let (mut head, body) = response.into_parts();
    head.headers.insert(header::CONTENT_LENGTH, length.into());
    let (body, sending) = pipe(body.into_data_stream().map(|chunk| chunk.map_err(Problem::internal)), STALL);
    tokio::spawn(async move { (sending.await, drop(taken)) });
    Ok(Response::from_parts(head, body))
}

/// A body, and the work that feeds it. That ends if the client stops reading, so that no client holds room for ever.
/// A body that is cut short ends with an error, which breaks the connection: no client takes a part for the whole.
pub(crate) fn pipe(
    chunks: impl Stream<Item = Result<Bytes>>,
    patience: Duration,
) -> (Body, impl Future<Output = Result<()>>) {
    let (sender, mut receiver) = mpsc::channel(1);
    let sending = async move {
        let send = |piece| sender.send_timeout(piece, patience);
        let mut chunks = std::pin::pin!(chunks);
        while let Some(chunk) = chunks.next().await {
            for piece in chunk?.chunks(PIECE) {
                // A slice would keep the whole chunk in memory for as long as the server has it.
                if send(Some(Bytes::copy_from_slice(piece))).await.is_err() {
                    return Ok(());
                }
            }
        }
        _ = send(None).await;
        Ok(())
    };
    let cut_short = || Some(Err(Problem::internal("the reply was cut short")));
    let pieces = stream::poll_fn(move |cx| {
        receiver.poll_recv(cx).map(|sent| sent.map_or_else(cut_short, |piece| piece.map(Ok)))
    });
    (Body::from_stream(pieces), sending)
}
