use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::{Arc, RwLock};
use std::time::Duration;

use fonds::local::{Place, in_process};
use fonds_catalogue::Catalogue;
use fonds_common::store::Store;
use fonds_common::{Invocation, Packer, Services, random_name};
use fonds_index::EmbeddedIndex;
use fonds_tests::history;
use fonds_tests::memory_index::MemoryIndex;
use fonds_tests::model::{Change, Event, Rules};
use fonds_tests::simulation::faults::Faults;
use fonds_tests::simulation::world::World;
use serde_json::Value;

pub type Documents = BTreeMap<String, Value>;

/// A child shares this process's file locks until it has started, so none starts while this is held for writing.
pub static SPAWNING: RwLock<()> = RwLock::new(());

pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

/// The path of one of the small inputs that once went wrong.
pub fn fault(name: &str) -> String {
    in_repository("shared/formats/tests/faults").join(name).to_str().unwrap().to_owned()
}

/// A finding aid with these components, each given as XML.
pub fn finding_aid(title: &str, components: impl IntoIterator<Item = String>) -> String {
    let components: String = components.into_iter().collect();
    let archdesc = format!("<archdesc><did><unittitle>{title}</unittitle></did><dsc>{components}</dsc></archdesc>");
    format!("<ead><eadheader><eadid>ms1</eadid></eadheader>{archdesc}</ead>")
}

/// A component with a title, and with `rest` after its `did`.
pub fn component(title: &str, rest: &str) -> String {
    format!("<c><did><unittitle>{title}</unittitle></did>{rest}</c>")
}

/// The ids of the visible works, by title.
pub fn ids_by_title(documents: Documents) -> BTreeMap<String, String> {
    documents.into_iter().filter_map(|(id, document)| Some((document["title"].as_str()?.to_owned(), id))).collect()
}

pub fn required(variable: &str) -> String {
    std::env::var(variable)
        .unwrap_or_else(|_| panic!("{variable} is not set; run `local/with-servers make test-servers`"))
}

pub fn new_remote_index() -> String {
    format!("{}/test-{}", required("FONDS_TEST_OPENSEARCH_URL"), random_name())
}

pub fn by_id(documents: impl IntoIterator<Item = Value>) -> Documents {
    documents.into_iter().map(|document| (document["id"].as_str().unwrap().to_owned(), document)).collect()
}

pub fn visible(documents: Documents) -> Vec<String> {
    documents.into_iter().filter(|(_, document)| document["status"] == "visible").map(|(id, _)| id).collect()
}

pub fn documents_of(index: &MemoryIndex) -> Documents {
    by_id(json_lines(&index.documents().join("\n")))
}

pub fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

pub fn lines_of(records: &[Value]) -> String {
    records.iter().map(|record| format!("{record}\n")).collect()
}

/// Every file beneath a folder.
pub fn files(folder: &Path) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().map(Result::unwrap);
    entries.filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path).collect()
}

/// The command, with a data folder of its own.
pub struct Fonds {
    pub folder: tempfile::TempDir,
    pub index: Option<String>,
}

impl Fonds {
    pub fn new() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), index: None }
    }

    pub fn on_opensearch() -> Self {
        Self { index: Some(new_remote_index()), folder: tempfile::tempdir().unwrap() }
    }

    pub fn with_example(self) -> Self {
        let [config, catalogue] = ["examples/fonds.toml", "examples/catalogue.jsonl"].map(in_repository);
        self.json(&["load", "--config", config.to_str().unwrap(), catalogue.to_str().unwrap()]);
        self
    }

    pub fn program() -> PathBuf {
        Path::new(env!("CARGO_BIN_EXE_lab")).with_file_name("fonds")
    }

    pub fn data(&self) -> PathBuf {
        self.folder.path().join("fonds-data")
    }

    pub fn path(&self, name: &str) -> String {
        self.folder.path().join(name).to_str().unwrap().to_owned()
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        std::fs::create_dir_all(Path::new(&self.path(name)).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
        self.path(name)
    }

    pub fn prepare(&self, mut command: Command, arguments: &[&str]) -> Child {
        command.current_dir(self.folder.path()).env_clear().env("AWS_EC2_METADATA_DISABLED", "true").args(arguments);
        command.args(self.index.iter().flat_map(|index| ["--index", index]));
        let _spawning = SPAWNING.read();
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    pub fn start(&self, arguments: &[&str]) -> Child {
        self.prepare(Command::new(Self::program()), arguments)
    }

    pub fn run(&self, arguments: &[&str], input: &str) -> Output {
        let mut child = self.start(arguments);
        // It may rightly stop before it reads.
        let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
        child.wait_with_output().unwrap()
    }

    /// Returns standard output and standard error.
    #[track_caller]
    pub fn exits(&self, status: i32, arguments: &[&str], input: &str) -> (String, String) {
        let output = self.run(arguments, input);
        let [out, error] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(output.status.code(), Some(status), "fonds {arguments:?}\n{out}{error}");
        (out, error)
    }

    #[track_caller]
    pub fn text(&self, arguments: &[&str]) -> String {
        self.exits(0, arguments, "").0
    }

    #[track_caller]
    pub fn lines(&self, arguments: &[&str]) -> Vec<Value> {
        json_lines(&self.text(&[&["--json"], arguments].concat()))
    }

    #[track_caller]
    pub fn json(&self, arguments: &[&str]) -> Value {
        self.lines(arguments).remove(0)
    }

    #[track_caller]
    pub fn load(&self, records: &[Value]) -> Value {
        json_lines(&self.exits(0, &["load", "-", "--json"], &lines_of(records)).0).remove(0)
    }

    #[track_caller]
    pub fn export(&self) -> Documents {
        let documents = self.lines(&["export"]);
        let count = documents.len();
        let documents = by_id(documents);
        assert_eq!(documents.len(), count, "an id has two documents");
        documents
    }

    /// The ids of the visible works, sorted.
    #[track_caller]
    pub fn visible(&self) -> Vec<String> {
        visible(self.export())
    }

    /// Kills a command once `is_time` holds. Returns false if it had ended first.
    pub fn kill_when(&self, mut command: Child, mut is_time: impl FnMut() -> bool) -> bool {
        while command.try_wait().unwrap().is_none() && !is_time() {
            std::thread::sleep(Duration::from_millis(1));
        }
        command.kill().unwrap();
        command.wait().unwrap().code().is_none()
    }

    pub fn signal(&self, command: &Child, name: &str) {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", &format!("kill -{name} {}", command.id())]);
        assert!(self.prepare(shell, &[]).wait().unwrap().success());
    }

    /// How many files there are beneath a part of the data folder, which a command may be changing.
    pub fn count_files(&self, folder: &str) -> usize {
        walkdir::WalkDir::new(self.data().join(folder))
            .into_iter()
            .flatten()
            .filter(|entry| entry.file_type().is_file())
            .count()
    }

    /// What a reader of the embedded index sees, with no command run to finish earlier work.
    pub fn index_as_it_is(&self) -> Documents {
        let index = EmbeddedIndex::new(self.data().join("index"));
        let hits =
            futures::executor::block_on(futures::TryStreamExt::try_concat(fonds_index::Index::scan(&index, None)));
        by_id(hits.unwrap().iter().map(|hit| serde_json::from_str(&hit.json).unwrap()))
    }

    #[track_caller]
    pub fn found(&self, arguments: &[&str]) -> Vec<String> {
        self.lines(&[&["search"], arguments].concat())
            .iter()
            .map(|work| work["id"].as_str().unwrap().to_owned())
            .collect()
    }
}

impl Drop for Fonds {
    fn drop(&mut self) {
        if let Some(index) = &self.index {
            let _ = fonds_tests::http::send(fonds_tests::http::client().delete(format!("{index}-*")));
        }
    }
}

/// The stages in this process, over a store and an index in memory.
pub struct InMemory {
    store: Store,
    pub index: Arc<MemoryIndex>,
    pub catalogue: Catalogue,
}

impl InMemory {
    pub fn new(rules: &Rules) -> Self {
        let (store, index): (Store, _) =
            (Arc::new(object_store::memory::InMemory::new()), Arc::new(MemoryIndex::default()));
        Self {
            catalogue: in_process(store.clone(), index.clone(), Some(rules.toml()), None, Place::Given).unwrap(),
            store,
            index,
        }
    }

    /// Starts the stages again, with nothing cached.
    pub fn restart(&mut self, rules: &Rules) {
        self.catalogue =
            in_process(self.store.clone(), self.index.clone(), Some(rules.toml()), None, Place::Given).unwrap();
    }

    /// Returns how many documents were written.
    pub async fn load(&self, events: &[Event]) -> u64 {
        let fill = |part: &mut _, _| events.iter().for_each(|event| history::add_to(part, event));
        self.catalogue.apply(fill).await.unwrap().documents_written
    }
}

/// The simulated stack, with no faults.
pub fn calm_world() -> World {
    World::new(Faults::new(0, 0.0), None)
}

pub fn arriving(time: i64, records: impl IntoIterator<Item = Value>) -> Vec<Event> {
    let event = |(record, line): (Value, u64)| {
        ((time, line), Change::Record(serde_json::from_str(&record.to_string()).unwrap()))
    };
    records.into_iter().zip(1..).map(event).collect()
}

/// Lets the matcher give up on loads that have stopped, and release what they have brought.
pub async fn wait_out_stalled_loads(world: &World) {
    world.quiet().await.unwrap();
    tokio::time::sleep(Duration::from_secs(900)).await;
    world.cloud.send(fonds_common::Stage::Housekeeper, "scheduled");
    world.quiet().await.unwrap();
}

pub async fn rejects_of(world: &World) -> Vec<fonds_common::rejects::Reject> {
    let mut rejects = Vec::new();
    let keep = |reject| {
        rejects.push(reject);
        Ok(())
    };
    fonds_common::rejects::each(&world.calm().store, None, keep).await.unwrap();
    rejects
}

/// Sends a load, with or without its last part.
pub async fn submit(services: &Services, events: &[Event], whole: bool) {
    let mut packer = Packer::new(random_name(), events.len(), Default::default());
    let part = packer.add(0, |part| events.iter().for_each(|event| history::add_to(part, event)));
    for packed in part.into_iter().chain(whole.then(|| packer.finish())) {
        packed.submit(services, &Invocation::new(Duration::from_secs(60), Arc::default())).await.unwrap();
    }
}

/// Serves a router on a free loopback port for as long as the process lives.
pub fn serve(router: axum::Router) -> String {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    listener.set_nonblocking(true).unwrap();
    let serving = async move { axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), router).await };
    std::thread::spawn(move || {
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(serving)
    });
    address
}
