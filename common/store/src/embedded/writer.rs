//! The thread that writes edits to the file, in order, many to one flush.

use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;

use tokio::sync::watch;

use super::file::{Edit, File, View};
use crate::{Error, Result};

/// The file with all the edits that are durable, or why no more will be.
type Progress = Result<Arc<View>, String>;

pub(super) struct Writer {
    /// Taken on drop, which ends the thread.
    running: Option<(mpsc::Sender<Edit>, JoinHandle<()>)>,
    progress: watch::Receiver<Progress>,
    /// The number of the last edit.
    pub submitted: u64,
    /// The one that the partitions read from.
    pub view: Arc<View>,
}

impl Writer {
    pub fn start(file: File, view: Arc<View>) -> Result<Self> {
        let (edits, queue) = mpsc::channel();
        let (report, progress) = watch::channel(Ok(view.clone()));
        let thread = std::thread::Builder::new()
            .name("casework-store".into())
            .spawn(move || run(file, &queue, &report))
            .map_err(|error| Error::Unreachable(format!("cannot start the thread that writes it: {error}")))?;
        Ok(Self { running: Some((edits, thread)), progress, submitted: 0, view })
    }

    /// Queues an edit, and returns its number.
    pub fn submit(&mut self, edit: Edit) -> u64 {
        if let Some((edits, _)) = &self.running {
            // If the thread has stopped, waiting for the edit says why.
            let _ = edits.send(edit);
        }
        self.submitted += 1;
        self.submitted
    }

    /// The latest view, if it is a new one.
    pub fn new_view(&mut self) -> Option<&Arc<View>> {
        self.view = self.progress.borrow().as_ref().ok().filter(|view| view.edit > self.view.edit)?.clone();
        Some(&self.view)
    }

    /// Waits until the edit of this number is durable. Once a write has failed, so does this for any number.
    pub fn durable(&self, number: u64) -> impl Future<Output = Result<()>> + use<> {
        let mut progress = self.progress.clone();
        async move {
            match progress.wait_for(|progress| !matches!(progress, Ok(view) if view.edit < number)).await.as_deref() {
                Ok(Ok(_)) => Ok(()),
                Ok(Err(reason)) => Err(Error::Unreachable(reason.clone())),
                Err(_) => Err(Error::Unreachable("the thread that writes it has stopped".into())),
            }
        }
    }
}

/// Waits for the file to be closed, so that it can be opened again at once.
impl Drop for Writer {
    fn drop(&mut self) {
        if let Some((edits, thread)) = self.running.take() {
            drop(edits);
            let _ = thread.join();
        }
    }
}

fn run(mut file: File, queue: &mpsc::Receiver<Edit>, report: &watch::Sender<Progress>) {
    let mut done = 0;
    while let Ok(first) = queue.recv() {
        let group: Vec<Edit> = std::iter::once(first).chain(queue.try_iter()).collect();
        done += group.len() as u64;
        let progress = file.write(group).and_then(|()| file.view(done));
        let has_failed = progress.as_ref().inspect_err(|reason| tracing::error!("{reason}")).is_err();
        let _ = report.send_replace(progress);
        if has_failed {
            // Memory is now ahead of the disk for good, so nothing more may be answered from it.
            return;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io;
    use std::sync::Arc;
    use std::sync::atomic::{AtomicBool, Ordering};

    use futures::FutureExt;
    use parking_lot::Mutex;
    use redb::backends::InMemoryBackend;
    use redb::{BackendError, Database, StorageBackend};

    use crate::{Dumped, EmbeddedStore, Entry, Epoch, Error, GroupQuery, Partition, Read, Store};

    /// A disk whose flushes wait while `gate` is locked, and whose flushes and reads fail while `broken` is set.
    #[derive(Clone, Debug, Default)]
    struct Disk {
        bytes: Arc<InMemoryBackend>,
        gate: Arc<Mutex<()>>,
        broken: Arc<AtomicBool>,
    }

    impl StorageBackend for Disk {
        fn len(&self) -> Result<u64, BackendError> {
            self.bytes.len()
        }

        fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
            if self.broken.load(Ordering::SeqCst) {
                Err(io::Error::other("bad sector").into())
            } else {
                self.bytes.read(offset, out)
            }
        }

        fn set_len(&self, len: u64) -> Result<(), BackendError> {
            self.bytes.set_len(len)
        }

        fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
            self.bytes.write(offset, data)
        }

        fn sync_data(&self) -> Result<(), BackendError> {
            let _passing = self.gate.lock();
            if self.broken.load(Ordering::SeqCst) { Err(io::Error::other("no space left").into()) } else { Ok(()) }
        }
    }

    fn store_on(disk: &Disk) -> EmbeddedStore {
        EmbeddedStore::over(Database::builder().create_with_backend(disk.clone()).unwrap(), 2).unwrap()
    }

    #[tokio::test]
    async fn nothing_is_acknowledged_or_shown_before_it_is_flushed() {
        let disk = Disk::default();
        let store = store_on(&disk);
        {
            let _closed = disk.gate.lock();
            assert!(store.announce(Epoch(1)).now_or_never().is_none());
            assert!(store.announce(Epoch(1)).now_or_never().is_none(), "nor is a repeat, which writes nothing");
            assert!(store.depths(Partition(0), &[], None).now_or_never().is_none());
        }
        assert_eq!(store.depths(Partition(0), &[], None).await.unwrap().epoch, Epoch(1));
    }

    #[tokio::test]
    async fn a_failed_read_fails_its_call_and_every_later_one_and_writes_nothing() {
        let disk = Disk::default();
        let uncached = || Database::builder().set_cache_size(0).create_with_backend(disk.clone()).unwrap();
        let store = EmbeddedStore::over(uncached(), 1).unwrap();
        let entry = |number: u32| Dumped::Entry(Entry::new(b"g", &number.to_be_bytes()));
        store.load(Partition(0), &Vec::from_iter((0..5000).map(entry))).await.unwrap();
        disk.broken.store(true, Ordering::SeqCst);
        let failed = store.load(Partition(0), &[entry(5000)]).await;
        assert!(matches!(&failed, Err(Error::Unreachable(why)) if why.contains("bad sector")), "{failed:?}");
        disk.broken.store(false, Ordering::SeqCst);
        assert!(store.read(Partition(0), &[Read::Head("a".into())]).await.is_err());
        drop(store);
        let groups = store_on(&disk).groups(Partition(0), &GroupQuery::default()).await.unwrap();
        assert_eq!(groups[0].count, 5000);
    }

    #[tokio::test]
    async fn a_failed_write_fails_its_call_and_every_later_one() {
        let disk = Disk::default();
        let store = store_on(&disk);
        disk.broken.store(true, Ordering::SeqCst);
        let failed = store.load(Partition(0), &[Dumped::Epoch(Epoch(1))]).await;
        assert!(matches!(&failed, Err(Error::Unreachable(why)) if why.contains("no space left")), "{failed:?}");
        disk.broken.store(false, Ordering::SeqCst);
        assert!(store.read(Partition(1), &[]).await.is_err());
        assert!(store.announce(Epoch(2)).await.is_err());
        assert!(store.health().await.is_err());
    }
}
