//! Finds a catalogue from a command's options, and opens it.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use fonds_shared::Services;
use fonds_shared::clock::SystemClock;
use fonds_shared::config::Config;
use fonds_shared::index::{CredentialSource, Credentials, Index, RemoteIndex, Standing};
use fonds_shared::lambda::optional;
use fonds_shared::state::{Meta, SweepTask};
use fonds_shared::{rejects, store};

use super::folder::{EMBEDDED, Folder, read_if_there, write_atomically};
use super::scratch::Scratch;
use super::workers::MemoryPost;
use super::{Catalogue, Stack, Writing};
use crate::embedded_index::EmbeddedIndex;
use crate::terminal::remark;

/// The content of the folder's `unfinished` file while a command that only reads tries to finish the work.
const BEING_RETRIED: &str = "a reader is finishing this";
/// After such a try has killed its command, readers leave the work alone for this long.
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

    fn given_config(&self) -> Result<Option<String>> {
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
            None if self.stack.is_some() => Ok(Catalogue::open(self, Access::Read).await?.config),
            None => Config::parse(&read_if_there(&Folder(self.data.clone()).config())?.unwrap_or_default()),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    /// Makes the data folder if there is none.
    Load,
    Change,
    /// May move to another index, and does not stop at unfinished work, which may wait for just that.
    Rebuild,
}

pub fn remote_index(address: &str, fallback: Option<Arc<dyn CredentialSource>>) -> Result<RemoteIndex> {
    let password = || {
        Some(Credentials::Password {
            username: optional("FONDS_INDEX_USERNAME")?,
            password: optional("FONDS_INDEX_PASSWORD")?,
        })
    };
    let credentials = optional("FONDS_INDEX_API_KEY").map(|api_key| Credentials::ApiKey { api_key }).or_else(password);
    RemoteIndex::new(address, credentials.map(|credentials| Arc::new(credentials) as _).or(fallback))
}

impl Catalogue {
    pub async fn open(location: &Location, access: Access) -> Result<Self> {
        match &location.stack {
            Some(outputs) => Self::connect(location, outputs).await,
            None => Self::in_folder(location, access).await,
        }
    }

    async fn connect(location: &Location, outputs: &Path) -> Result<Self> {
        ensure!(location.index.is_none(), "a stack has its own index; leave out --index");
        let stack = Stack::connect(outputs).await?;
        let text = match &stack.config_key {
            Some(key) => String::from_utf8(store::read(&stack.services.store, key).await?.into())?,
            None => String::new(),
        };
        let index = remote_index(&stack.index_url, stack.index_secret.clone())?;
        let mut catalogue = Self::on_stack(stack, Arc::new(index), text)?;
        if let Some(given) = location.given_config()? {
            let given = Config::parse(&given)?;
            ensure!(
                given.merge == catalogue.config.merge,
                "a stack's merge rules are set in Terraform, and those in --config differ from them"
            );
            catalogue.config = given;
        }
        Ok(catalogue)
    }

    async fn in_folder(location: &Location, access: Access) -> Result<Self> {
        let folder = Folder(location.data.clone());
        let given_config = location.given_config()?;
        let index_at = |address: &str| -> Result<(Arc<dyn Index>, String)> {
            if address == EMBEDDED {
                return Ok((Arc::new(EmbeddedIndex::new(folder.index())), address.to_owned()));
            }
            remote_index(address, None)
                .map(|index| (index.address(), index))
                .map(|(address, index)| (Arc::new(index) as _, address))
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

        let fed = folder.fed_index()?;
        let last = read_if_there(&folder.index_address())?.filter(|_| fed.is_some() || access == Access::Read);
        let (index, address) = given_index.map_or_else(|| index_at(last.as_deref().unwrap_or(EMBEDDED)), Ok)?;
        let elsewhere = fed.filter(|fed| *fed != address);
        let stored_config = read_if_there(&folder.config())?;
        let Some(lock) = lock else {
            if elsewhere.is_none()
                && folder.unfinished().exists()
                && let Err(error) =
                    Self::finish_for_a_reader(&folder, index.clone(), address, stored_config.clone()).await
            {
                remark(&format!("An earlier command's work is unfinished, so this may be out of date: {error:#}"));
            }
            let store =
                if exists { store::on_disk(&folder.store())? } else { Arc::new(object_store::memory::InMemory::new()) };
            let services = Services { store, post: Arc::new(MemoryPost::default()), clock: Arc::new(SystemClock) };
            let catalogue = Self::new(services, index, stored_config.unwrap_or_default())?;
            return Ok(Self { is_behind: folder.unfinished().exists(), ..catalogue });
        };
        if let Some(fed) = elsewhere.as_ref().filter(|_| access != Access::Rebuild) {
            anyhow::bail!(
                "{} feeds the index {fed}; to move to {address}, run `fonds reindex` with this --index",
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
        let writing = Writing { folder, _lock: lock, address, is_moving: elsewhere.is_some().into() };
        let catalogue = Self::writing_to(writing, index, config.clone())?;
        if access != Access::Rebuild {
            let upgrading = catalogue.is_upgrading().await?;
            if interrupted || config != stored_config || upgrading {
                catalogue.catch_up_and_report(upgrading).await?;
            }
        }
        Ok(catalogue)
    }

    fn writing_to(writing: Writing, index: Arc<dyn Index>, config: Option<String>) -> Result<Self> {
        let catalogue = Self::in_process(store::on_disk(&writing.folder.store())?, index, config, None)?;
        Ok(Self { writing: Some(writing), ..catalogue })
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
        let catalogue = Self::writing_to(writing, index, config)?;
        let finished = async {
            store::remove_half_written(&folder.store())?;
            catalogue.catch_up_and_report(catalogue.is_upgrading().await?).await?;
            catalogue.close().await
        };
        // An error does the reader no harm, so the next one may try again.
        finished.await.inspect_err(|_| drop(std::fs::write(folder.unfinished(), "")))
    }

    /// Whether the state is in an earlier format, or on its way from one.
    pub async fn is_upgrading(&self) -> Result<bool> {
        Ok(self.state.snapshot().await?.is_some_and(|snapshot| {
            let meta = &snapshot.meta;
            meta.format < Meta::FORMAT || meta.sweeps.iter().any(|sweep| sweep.task == SweepTask::Upgrade)
        }))
    }

    /// Like `catch_up`. If the state was being upgraded, this then says so, and lists what the operator must look at.
    pub async fn catch_up_and_report(&self, upgrading: bool) -> Result<()> {
        self.catch_up().await?;
        if !upgrading {
            return Ok(());
        }
        remark(&format!("The catalogue is now in stored format {}, which earlier releases cannot open.", Meta::FORMAT));
        rejects::each(&self.services.store, Some(rejects::UPGRADE), |warning| {
            remark(&format!("warning: {}", warning.cause));
            Ok(())
        })
        .await
    }

    /// A copy that takes changes and throws them away. Its index holds only the documents that change.
    pub async fn rehearsal(&self, config: Option<String>) -> Result<Self> {
        let scratch = Scratch::new()?;
        let folder = Folder(scratch.path().to_owned());
        folder.create()?;
        let (store, base) = (store::on_disk(&folder.store())?, self.state.snapshot().await?);
        if let Some(base) = &base {
            fonds_matcher::mark_handed_on(&store, base.meta.number).await?;
            // One index is enough to show what changes.
            for generation in base.meta.generations.iter().skip(1) {
                generation.mark(&store, Standing::Retired).await?;
            }
        }
        let config = config.or_else(|| (!self.config_text.is_empty()).then(|| self.config_text.clone()));
        let rehearsal = Self::in_process(store, Arc::new(EmbeddedIndex::new(folder.index())), config, base)?;
        Ok(Self { _scratch: Some(scratch), ..rehearsal })
    }

    /// A rehearsal of the catalogue at a location, which need not exist yet.
    pub async fn rehearsal_at(location: &Location) -> Result<Self> {
        let config = location.given_config()?;
        if location.stack.is_none() && !Folder(location.data.clone()).store().is_dir() {
            let nothing = Self::in_process(
                Arc::new(object_store::memory::InMemory::new()),
                Arc::new(EmbeddedIndex::new(PathBuf::new())),
                None,
                None,
            )?;
            return nothing.rehearsal(config).await;
        }
        Self::open(&Location { config: None, ..location.clone() }, Access::Read).await?.rehearsal(config).await
    }
}
