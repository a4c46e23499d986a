//! Finds a catalogue from a command's options, and opens it.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use fonds_catalogue::Catalogue;
use fonds_common::files::{read_if_there, write_atomically};
use fonds_common::{Services, SystemClock, rejects, store};
use fonds_formats::Config;
use fonds_index::{EmbeddedIndex, Index};
use fonds_state::Meta;

use super::folder::{EMBEDDED, Folder};
use super::runner::{Place, Writing, in_process};
use super::workers::MemoryMessenger;
use crate::terminal::{self, remark};

/// The content of the folder's `unfinished` file while a command that only reads tries to finish the work.
const BEING_RETRIED: &str = "a reader is finishing this";
/// If such an attempt was killed, other readers leave the work alone for this long.
const RETRY_PAUSE: Duration = Duration::from_secs(600);

/// Which catalogue a command is about.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Catalogue")]
pub struct Location {
    /// The folder of the embedded state and index
    #[arg(long, global = true, env = "FONDS_DATA", default_value = "fonds-data", value_name = "DIR")]
    pub data: PathBuf,
    /// An Elasticsearch or OpenSearch index in place of the embedded one, like http://127.0.0.1:9200/works
    #[arg(long, global = true, env = "FONDS_INDEX", hide_env_values = true, value_name = "URL")]
    pub index: Option<String>,
    /// The configuration (TOML). The data folder remembers it
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// A deployed or local stack in place of the data folder: a file of `tofu output -json`
    #[arg(long, global = true, env = "FONDS_STACK", value_name = "FILE")]
    pub stack: Option<PathBuf>,
    /// The configuration for a folder that has none.
    #[arg(skip)]
    pub first_config: Option<String>,
}

impl Location {
    /// Another catalogue, named by its data folder or its stack file.
    pub fn at(path: &Path) -> Self {
        Self { data: path.to_owned(), stack: path.is_file().then(|| path.to_owned()), ..Self::default() }
    }

    /// Opens the catalogue. In a data folder, this may first finish what an interrupted command left.
    pub async fn open(&self, access: Access) -> Result<Catalogue> {
        let catalogue = match &self.stack {
            Some(outputs) => on_stack(self, outputs).await?,
            None => in_folder(self, access).await?,
        };
        Ok(Catalogue { meter: terminal::meter, warn: terminal::warn, ..catalogue })
    }

    pub(super) fn given_config(&self) -> Result<Option<String>> {
        let read = |path: &PathBuf| {
            let text = std::fs::read_to_string(path)
                .map_err(anyhow::Error::from)
                .and_then(|text| Config::parse(&text).map(|_| text));
            text.with_context(|| format!("cannot use the configuration {}", path.display()))
        };
        self.config.as_ref().map(read).transpose()
    }

    /// The configuration that a load would use, without opening the state.
    pub async fn configuration(&self) -> Result<Config> {
        match self.given_config()? {
            Some(text) => Config::parse(&text),
            None if self.stack.is_some() => Ok(self.open(Access::Read).await?.config),
            None => Config::parse(&read_if_there(&Folder(self.data.clone()).config())?.unwrap_or_default()),
        }
    }
}

/// What a command means to do with a catalogue, which decides how a data folder is locked and prepared.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// Only reads, and does not wait for a command that is writing.
    Read,
    /// Writes, and makes the data folder if there is none.
    Load,
    /// Writes to a catalogue that must already exist.
    Change,
    /// Reindexes, perhaps into another index. Unfinished work is not finished first, since it may need the new index.
    Rebuild,
}

/// Opens the cluster's index at a URL, and returns it with that URL as it may be shown.
pub fn remote_index(address: &str) -> Result<(Arc<dyn Index>, String)> {
    cfg_select! {
        feature = "remote" => {
            let index = Arc::new(fonds_index::RemoteIndex::new(address, fonds_common::credentials::from_environment())?);
            Ok((index.clone(), index.address()))
        }
        _ => { let _ = address; anyhow::bail!("this build has only the embedded index; build it with its default features") }
    }
}

async fn on_stack(location: &Location, outputs: &Path) -> Result<Catalogue> {
    ensure!(location.index.is_none(), "a stack has its own index; leave out --index");
    let connected: Result<Catalogue> = cfg_select! {
        feature = "remote" => Ok(fonds_catalogue::stack::connect(outputs).await?),
        _ => Err(anyhow::anyhow!("this build cannot reach the stack in {}; build it with its default features", outputs.display())),
    };
    let catalogue = connected?;
    let Some(given) = location.given_config()? else { return Ok(catalogue) };
    let config = Config::parse(&given)?;
    ensure!(
        config.merge == catalogue.config.merge,
        "a stack's merge rules are set in Terraform, and those in --config differ from them"
    );
    Ok(Catalogue { config, ..catalogue })
}

async fn in_folder(location: &Location, access: Access) -> Result<Catalogue> {
    let folder = Folder(location.data.clone());
    let given_config = location.given_config()?;
    let index_at = |address: &str| -> Result<(Arc<dyn Index>, String)> {
        if address == EMBEDDED {
            return Ok((Arc::new(EmbeddedIndex::new(folder.index())), address.to_owned()));
        }
        remote_index(address)
    };
    let given_index = location.index.as_deref().map(index_at).transpose()?;
    if access == Access::Load {
        folder.create()?;
    }
    let exists = folder.store().is_dir();
    ensure!(
        exists || (access == Access::Read && given_index.is_some()),
        "there is no catalogue in {}; `fonds load FILE` makes one, and --data names another folder",
        folder.0.display()
    );
    let lock = if access == Access::Read { None } else { folder.lock(true)? };

    let written = folder.written_index()?;
    let last = read_if_there(&folder.index_address())?.filter(|_| written.is_some() || access == Access::Read);
    let (index, address) = given_index.map_or_else(|| index_at(last.as_deref().unwrap_or(EMBEDDED)), Ok)?;
    let elsewhere = written.filter(|written| *written != address);
    let stored_config = read_if_there(&folder.config())?;
    let Some(lock) = lock else {
        if elsewhere.is_none()
            && folder.unfinished().exists()
            && let Err(error) = finish_for_a_reader(&folder, index.clone(), address, stored_config.clone()).await
        {
            remark(&format!("An earlier command's work is unfinished, so this may be out of date: {error:#}"));
        }
        let store =
            if exists { store::on_disk(&folder.store())? } else { Arc::new(object_store::memory::InMemory::new()) };
        let services =
            Services { store, messenger: Arc::new(MemoryMessenger::default()), clock: Arc::new(SystemClock) };
        let catalogue = Catalogue::new(services, index, stored_config.unwrap_or_default())?;
        return Ok(Catalogue { is_behind: folder.unfinished().exists(), ..catalogue });
    };
    if let Some(written) = elsewhere.as_ref().filter(|_| access != Access::Rebuild) {
        anyhow::bail!(
            "{} feeds the index {written}; to move to {address}, run `fonds reindex` with this --index",
            folder.0.display()
        );
    }

    let config = given_config.or(stored_config.clone()).or(location.first_config.clone());
    let interrupted = folder.unfinished().exists();
    write_atomically(&folder.unfinished(), "")?;
    if interrupted {
        store::remove_half_written(&folder.store())?;
    }
    if let Some(text) = config.as_ref().filter(|_| config != stored_config) {
        write_atomically(&folder.config(), text)?;
    }
    if elsewhere.is_none() && last.as_ref() != Some(&address) {
        write_atomically(&folder.index_address(), &address)?;
    }
    let writing = Writing { folder: folder.clone(), _lock: lock, address, is_moving: elsewhere.is_some().into() };
    let catalogue =
        in_process(store::on_disk(&folder.store())?, index, config.clone(), None, Place::DataFolder(writing))?;
    if access != Access::Rebuild {
        let upgrading = catalogue.is_upgrading().await?;
        if interrupted || config != stored_config || upgrading {
            catch_up_and_report(&catalogue, upgrading).await?;
        }
    }
    Ok(catalogue)
}

/// Finishes an interrupted command's work, unless another command is writing.
async fn finish_for_a_reader(
    folder: &Folder,
    index: Arc<dyn Index>,
    address: String,
    config: Option<String>,
) -> Result<()> {
    let Some(lock) = folder.lock(false)? else { return Ok(()) };
    let Some(note) = read_if_there(&folder.unfinished())? else { return Ok(()) };
    let age = std::fs::metadata(folder.unfinished())?.modified()?.elapsed();
    ensure!(
        note != BEING_RETRIED || age.is_ok_and(|age| age > RETRY_PAUSE),
        "the last try to finish it was cut short; `fonds redrive` tries again"
    );
    write_atomically(&folder.unfinished(), BEING_RETRIED)?;
    let writing = Writing { folder: folder.clone(), _lock: lock, address, is_moving: false.into() };
    let catalogue = in_process(store::on_disk(&folder.store())?, index, config, None, Place::DataFolder(writing))?;
    let finished = async {
        store::remove_half_written(&folder.store())?;
        catch_up_and_report(&catalogue, catalogue.is_upgrading().await?).await?;
        anyhow::Ok(catalogue.close().await?)
    };
    // An ordinary error does the reader no harm, so the note is cleared and the next reader may try at once.
    finished.await.inspect_err(|_| drop(std::fs::write(folder.unfinished(), "")))
}

/// Runs `Catalogue::catch_up`. If the state was being upgraded, this then says so, and lists what the operator must
/// look at.
pub async fn catch_up_and_report(catalogue: &Catalogue, upgrading: bool) -> Result<()> {
    catalogue.catch_up().await?;
    if !upgrading {
        return Ok(());
    }
    remark(&format!("The catalogue is now in stored format {}, which earlier releases cannot open.", Meta::FORMAT));
    rejects::each(&catalogue.services.store, Some(rejects::UPGRADE), |warning| {
        terminal::warn(&warning.cause);
        Ok(())
    })
    .await
}
