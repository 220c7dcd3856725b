//! Uploading, downloading and deleting one file of a case, in constant memory.

use std::pin::pin;

use bytes::Bytes;
use casework_engine::view::CaseView;
use casework_engine::{Address, Case, CaseId, Content, Context, FileChange, Halt, Instruction, file_name, within};
use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt, TryStreamExt};
use object_store::Error::NotFound;
use object_store::ObjectStoreExt;
use object_store::buffered::BufWriter;
use tokio::io::AsyncWriteExt;

use super::drive::{archived, drive};
use super::files::{FILES, STRAY, Stray, content_of, delete_stray, in_use};
use super::objects::Objects;
use super::{CaseReader, CaseWriter};
use crate::caller::Caller;
use crate::error::{Error, Result, case_id, not_found};
use crate::room::{Pool, Taken, Work};

/// What is written at once to a file system, and the least that S3 takes as a part of an object.
const FOLDER_PART: usize = 256 << 10;
const BUCKET_PART: usize = 5 << 20;
/// What the buffers of a connection may hold.
const IN_TRANSIT: usize = 512 << 10;
/// What is read at once. One request to a bucket for a whole object would time out while its client is slow.
const PIECE: u64 = 1 << 20;

/// A small file fits the room that every request has, and so never waits behind large ones.
async fn take_room(pool: &Pool, buffered: usize) -> Result<Option<Taken>> {
    if buffered <= 64 << 10 { Ok(None) } else { pool.take(buffered + IN_TRANSIT).await.map(Some) }
}

/// Stores a file under a name. All that can be refused is refused before the first chunk is read,
/// if the `length` is known.
pub async fn upload<E: From<Error>>(
    writer: &CaseWriter,
    caller: &Caller,
    id: &str,
    name: &str,
    length: Option<usize>,
    may_replace: bool,
    chunks: impl Stream<Item = Result<Bytes, E>>,
) -> Result<CaseView, E> {
    let reader = &writer.reader;
    // What it takes to read a large case must not be held while the client sends.
    let room = reader.storage.room();
    let upload = room.share(Work::Request, Upload::begin(reader, caller, id, name, length, may_replace)).await?;
    let part = if upload.files.folder.is_some() { FOLDER_PART } else { BUCKET_PART };
    let _room = take_room(&room.file_uploads, length.unwrap_or(usize::MAX).min(2 * part)).await?;
    upload.note(false).await?;

    let mut object = BufWriter::with_capacity(upload.files.store.clone(), content_of(&upload.stray), part);
    object = object.with_max_concurrency(1);
    let content = match upload.keeping_alive(upload.write(&mut object, chunks)).await {
        Ok(content) => content,
        Err(error) => {
            _ = object.abort().await;
            upload.discard().await;
            return Err(error);
        }
    };
    let change =
        FileChange { actor: caller.actor.clone(), name: upload.name.clone(), content: Some(content), may_replace };
    let changed = apply(writer, &upload.id, change, upload.replaced.as_ref()).await;
    // After any other error the case may have taken it.
    if let Err(Error::Rejected(_)) = changed {
        upload.discard().await;
    }
    Ok(changed?)
}

struct Upload<'a> {
    reader: &'a CaseReader,
    files: &'a Objects,
    id: CaseId,
    tie: [u8; 5],
    name: String,
    stray: Address,
    replaced: Option<Content>,
}

impl<'a> Upload<'a> {
    async fn begin(
        reader: &'a CaseReader,
        caller: &Caller,
        id: &str,
        name: &str,
        length: Option<usize>,
        may_replace: bool,
    ) -> Result<Self> {
        let (id, name) = (case_id(id)?, file_name(name)?);
        check_size(reader, length.unwrap_or(0))?;
        let look = |case: Case, cx: &Context| {
            case.check_takes_file(&name, &caller.actor, cx)?;
            if !may_replace {
                case.check_file_is_new(&name)?;
            }
            Ok((case.tie(), case.file(&name)?))
        };
        let (tie, replaced) = reader.one(&id, look).await?;
        if reader.storage.head(&(&id).into()).await?.is_none() {
            return Err(archived(&id));
        }
        let files = &reader.files.as_ref().ok_or(Error::NoFileStore)?.0;
        files.prepare_to_write(&reader.config).await?;
        let stray = Address::within(&id, STRAY, reader.storage.token());
        Ok(Self { reader, files, id, tie, name, stray, replaced })
    }

    /// Notes that the content is a stray, and that this request is at work on it.
    async fn note(&self, is_renewal: bool) -> Result<()> {
        let batch = self.reader.config.lease(&self.stray).await?;
        if is_renewal {
            Stray::check_untouched(&batch, &self.stray, self.tie)?;
        }
        let noted = Stray::put(&batch, batch.record(&self.stray), self.tie);
        batch.commit_with(noted).await
    }

    /// Renews the note for as long as some work takes.
    async fn keeping_alive<T, E: From<Error>>(&self, work: impl Future<Output = Result<T, E>>) -> Result<T, E> {
        let mut work = pin!(work);
        loop {
            if let Ok(done) = tokio::time::timeout(self.reader.storage.lease(), &mut work).await {
                return done;
            }
            self.note(true).await.or_else(|error| if error.is_unreachable() { Ok(()) } else { Err(error) })?;
        }
    }

    async fn write<E: From<Error>>(
        &self,
        object: &mut BufWriter,
        chunks: impl Stream<Item = Result<Bytes, E>>,
    ) -> Result<Content, E> {
        let (mut chunks, mut size, mut checksum) = (pin!(chunks), 0, crc32fast::Hasher::new());
        while let Some(chunk) = chunks.try_next().await? {
            size += chunk.len();
            check_size(self.reader, size)?;
            checksum.update(&chunk);
            object.write_all(&chunk).await.map_err(|error| FILES.unavailable(error))?;
        }
        object.shutdown().await.map_err(|error| FILES.unavailable(error))?;
        Ok(Content { upload: self.stray.name().into(), size: size as u64, checksum: checksum.finalize() })
    }

    /// For content that no case has taken. If this fails, a worker does it.
    async fn discard(&self) {
        let Ok(batch) = self.reader.config.lease(&self.stray).await else { return };
        if let Ok(changes) = delete_stray(self.reader, batch.record(&self.stray)).await {
            _ = batch.commit_with(changes).await;
        }
    }
}

fn check_size(reader: &CaseReader, bytes: usize) -> Result<()> {
    Ok(within(bytes, reader.config.limits().file_bytes, "file_bytes", "bytes in a file")?)
}

pub async fn delete_file(writer: &CaseWriter, caller: &Caller, id: &str, name: &str) -> Result<CaseView> {
    let (id, name, content) = find(&writer.reader, id, name).await?;
    in_use(&writer.reader).await?;
    apply(
        writer,
        &id,
        FileChange { actor: caller.actor.clone(), name, content: None, may_replace: true },
        Some(&content),
    )
    .await
}

/// Changes the case, and then deletes the content that had the name, if that has become a stray.
async fn apply(writer: &CaseWriter, id: &CaseId, change: FileChange, old: Option<&Content>) -> Result<CaseView> {
    let view = drive(writer, id, None, Some(&Instruction::File(change)), |case, cx| case.view(cx)).await?;
    let delete = async |stray: Address| {
        let batch = writer.reader.config.lease(&stray).await?;
        if batch.head(&stray).is_none() {
            return batch.commit().await;
        }
        let changes = delete_stray(&writer.reader, batch.record(&stray)).await?;
        batch.commit_with(changes).await
    };
    if let Some(old) = old
        && let Err(error) = delete(Address::within(id, STRAY, &old.upload)).await
    {
        tracing::warn!(%error, case = %id, "a file's old content is left for a worker to delete");
    }
    Ok(view)
}

async fn find(reader: &CaseReader, id: &str, name: &str) -> Result<(CaseId, String, Content)> {
    let (id, name) = (case_id(id)?, casework_model::normalize(name).into_owned());
    let content = reader.one(&id, |case, _| case.file(&name)).await?.ok_or_else(|| not_found("file", &name))?;
    Ok((id, name, content))
}

pub struct Download {
    pub name: String,
    pub size: u64,
    /// If the content is damaged, an error takes the place of the last chunk.
    pub chunks: BoxStream<'static, Result<Bytes>>,
}

pub async fn download(reader: &CaseReader, id: &str, name: &str) -> Result<Download> {
    let mut missing = None;
    let (id, name, Content { size, checksum: expected, .. }, path, store) = loop {
        let (id, name, content) = find(reader, id, name).await?;
        let path = content_of(&Address::within(&id, STRAY, &content.upload));
        let store = &in_use(reader).await?.ok_or(Error::NoFileStore)?.store;
        match store.head(&path).await {
            Ok(object) if object.size == content.size => break (id, name, content, path, store.clone()),
            // It may have been replaced or deleted since the case was read.
            Err(NotFound { .. }) if missing.as_ref() != Some(&path) => missing = Some(path),
            Ok(_) | Err(NotFound { .. }) => return Err(damaged(&id, &name, "it is missing, or of another size")),
            Err(error) => return Err(FILES.unavailable(error)),
        }
    };
    let room = take_room(&reader.storage.room().file_downloads, size.min(PIECE) as usize).await?;
    let pieces = stream::iter((0..size).step_by(PIECE as usize)).then(move |start| {
        let (store, path) = (store.clone(), path.clone());
        async move { store.get_range(&path, start..size.min(start + PIECE)).await }
    });
    let (wrong, mut left, mut checksum) =
        (damaged(&id, &name, "its checksum is wrong"), size, crc32fast::Hasher::new());
    let chunks = pieces.map(move |piece| {
        let (piece, _held) = (piece.map_err(|error| FILES.unavailable(error))?, &room);
        left = left.saturating_sub(piece.len() as u64);
        checksum.update(&piece);
        if left == 0 && checksum.clone().finalize() != expected { Err(wrong.clone()) } else { Ok(piece) }
    });
    Ok(Download { name, size, chunks: chunks.boxed() })
}

fn damaged(id: &CaseId, name: &str, why: &str) -> Error {
    Error::reading(format_args!("the file {name:?} of {id}"), Halt::Damaged(why.into()))
}
