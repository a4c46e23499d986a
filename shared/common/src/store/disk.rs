//! Keeps the store in a folder on local disk, for running without AWS.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{GetOptions, GetRange, GetResult, ObjectMeta, Result};

use super::layer::{Layer, Layered, answer_with};
use super::{RetryingStore, Store, folder};
use crate::retry::RetryPolicy;

const BLOCK_BYTES: u64 = 64 << 10;

/// Opens an existing folder as a store. Writes are synced to disk before they return.
pub fn on_disk(folder: &std::path::Path) -> anyhow::Result<Store> {
    let disk = LocalFileSystem::new_with_prefix(folder)?.with_fsync(true);
    Ok(Arc::new(Layered(DirectBlocks(folder.to_owned()), RetryingStore::wrap(Arc::new(disk), RetryPolicy::ONCE))))
}

/// Deletes the files that a killed process was still writing. The store names them `NAME#1`, and leaves them
/// out of its listings, so they would never expire. Nothing else may be writing to the folder.
pub fn remove_half_written(folder: &std::path::Path) -> anyhow::Result<()> {
    for entry in walkdir::WalkDir::new(folder) {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy();
        if entry.file_type().is_file() && name.rsplit_once('#').is_some_and(|(_, number)| number.parse::<u64>().is_ok())
        {
            std::fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}

/// Reads the state's blocks on the calling thread. Handing one to another thread and back takes
/// several times as long as reading it, and a load reads one for each merged record.
#[derive(Clone, Debug)]
struct DirectBlocks(PathBuf);

/// Reads from the kernel's page cache, and returns how many bytes it read. Fails if none are cached,
/// so that reads which wait for the disk go to the thread pool and run concurrently.
#[cfg(target_os = "linux")]
fn read_from_memory(file: &File, offset: u64, content: &mut [u8]) -> std::io::Result<usize> {
    use rustix::io::{Errno, ReadWriteFlags, preadv2};
    match preadv2(file, &mut [std::io::IoSliceMut::new(content)], offset, ReadWriteFlags::NOWAIT) {
        Err(Errno::OPNOTSUPP) => Ok(0),
        read => Ok(read?),
    }
}

impl DirectBlocks {
    fn read(&self, location: &Path, range: Range<u64>) -> std::io::Result<GetResult> {
        let mut file = File::open(self.0.join(location.as_ref()))?;
        let (metadata, mut content) = (file.metadata()?, vec![0; (range.end - range.start) as usize]);
        #[cfg(target_os = "linux")]
        let ready = read_from_memory(&file, range.start, &mut content)?;
        #[cfg(not(target_os = "linux"))]
        let ready = 0;
        if ready < content.len() {
            file.seek(SeekFrom::Start(range.start + ready as u64))?;
            file.read_exact(&mut content[ready..])?;
        }
        let meta = ObjectMeta {
            location: location.clone(),
            last_modified: metadata.modified()?.into(),
            size: metadata.len(),
            e_tag: None,
            version: None,
        };
        Ok(answer_with(content.into(), range.start, meta, Default::default()))
    }
}

#[async_trait]
impl Layer for DirectBlocks {
    async fn get(&self, inner: &Store, location: &Path, options: GetOptions) -> Result<GetResult> {
        // If the direct read fails, the inner store reads it instead, and reports any error properly.
        if let Some(GetRange::Bounded(range)) = &options.range
            && range.end.wrapping_sub(range.start) <= BLOCK_BYTES
            && location.as_ref().starts_with(folder::STATE)
            && let Ok(result) = self.read(location, range.clone())
        {
            return Ok(result);
        }
        inner.get_opts(location, options).await
    }
}
