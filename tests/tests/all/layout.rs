//! The layout that `CONTRIBUTING.md` describes: which crates and modules may use which.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

use crate::support::in_repository;

/// Each may depend only on those before it.
const SHARED: [&str; 8] = ["model", "formats", "common", "state", "intake", "index", "trail", "catalogue"];

fn cargo(arguments: &str) -> String {
    let output =
        Command::new(env!("CARGO")).args(arguments.split(' ')).current_dir(in_repository("")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Each package, with the packages that it names as dependencies outside its tests.
fn dependencies() -> BTreeMap<String, BTreeSet<String>> {
    let metadata: Value = serde_json::from_str(&cargo("metadata --no-deps --format-version 1 --offline")).unwrap();
    let name = |package: &Value| package["name"].as_str().unwrap().to_owned();
    let used = |package: &Value| {
        package["dependencies"].as_array().unwrap().iter().filter(|used| used["kind"] != "dev").map(name).collect()
    };
    metadata["packages"].as_array().unwrap().iter().map(|package| (name(package), used(package))).collect()
}

/// The stages share one level, so that none can depend on another.
fn level(package: &str) -> usize {
    match SHARED.iter().position(|name| package.strip_prefix("fonds-") == Some(name)) {
        Some(position) => position,
        None if package == "fonds" => SHARED.len() + 1,
        None if package == "fonds-tests" => SHARED.len() + 2,
        None => SHARED.len(),
    }
}

/// The Rust files of the crates under these folders, each with its text up to its tests.
fn sources(folders: &[&str]) -> Vec<(PathBuf, String)> {
    let files = folders
        .iter()
        .flat_map(|folder| walkdir::WalkDir::new(in_repository(folder)))
        .map(|entry| entry.unwrap().into_path());
    let is_source = |path: &PathBuf| {
        let path = path.strip_prefix(in_repository("")).unwrap().to_str().unwrap();
        path.contains("/src/") && path.ends_with(".rs") && !path.ends_with("/tests.rs")
    };
    let read = |path: PathBuf| {
        let text = std::fs::read_to_string(&path).unwrap();
        (path, text.split("#[cfg(test)]\nmod tests {").next().unwrap().to_owned())
    };
    let sources: Vec<_> = files.filter(is_source).map(read).collect();
    assert!(!sources.is_empty());
    sources
}

#[test]
fn dependencies_run_one_way() {
    let packages = dependencies();
    assert!(SHARED.iter().all(|name| packages.contains_key(&format!("fonds-{name}"))));
    for (package, used) in &packages {
        for other in used.iter().filter(|other| packages.contains_key(*other)) {
            assert!(level(other) < level(package), "{package} must not depend on {other}");
        }
    }
}

#[test]
fn engines_and_terminals_stay_in_their_crates() {
    let owners = [
        ("slatedb", "fonds-state"),
        ("tantivy", "fonds-index"),
        ("elasticsearch", "fonds-index"),
        ("parquet", "fonds-trail"),
        ("aws-", "fonds-common"),
        ("clap", "fonds"),
        ("indicatif", "fonds"),
    ];
    for (package, used) in dependencies().iter().filter(|(package, _)| *package != "fonds-tests") {
        for (library, owner) in owners {
            assert!(package == owner || !used.iter().any(|used| used.starts_with(library)), "{package} uses {library}");
        }
    }
    for (folder, words) in [
        ("shared/model", &["std::fs", "std::net", "std::env", "async ", "SystemTime", "Utc::now"][..]),
        ("shared/state", &["messaging"]),
        ("shared/catalogue", &["print!", "println!", "stdout", "stderr"]),
        ("cli/src/site", &["Catalogue", "fonds_state"]),
    ] {
        for (path, text) in sources(&[folder]) {
            words.iter().for_each(|word| assert!(!text.contains(word), "{} has {word}", path.display()));
        }
    }
}

/// SlateDB and `aws-config` turn on some of their own, which no setting of ours turns off.
#[test]
fn shipped_crates_ask_for_no_test_features() {
    let metadata: Value = serde_json::from_str(&cargo("metadata --no-deps --format-version 1 --offline")).unwrap();
    let shipped = metadata["packages"].as_array().unwrap().iter().filter(|package| package["name"] != "fonds-tests");
    let used = shipped.flat_map(|package| package["dependencies"].as_array().unwrap());
    let features: String = used.filter(|used| used["kind"] != "dev").map(|used| used["features"].to_string()).collect();
    assert!(features.contains("rt-multi-thread") && !features.contains("test-util"));
}

/// The paths that a `use` names, with its braces multiplied out.
fn used_paths(statement: &str) -> Vec<Vec<String>> {
    let (mut paths, mut path, mut starts) = (Vec::new(), Vec::new(), vec![0]);
    for piece in statement.split_inclusive(['{', '}', ',', ':']) {
        path.extend(
            piece.split(|c: char| !c.is_alphanumeric() && c != '_').find(|word| !word.is_empty()).map(str::to_owned),
        );
        match piece.chars().last() {
            Some('{') => starts.push(path.len()),
            Some(':') => {}
            end => {
                paths.push(path.clone());
                starts.truncate(starts.len() - usize::from(end == Some('}')));
                path.truncate(*starts.last().unwrap());
            }
        }
    }
    paths
}

/// A module and its own submodules may use each other. Modules side by side may not form a circle.
#[test]
fn modules_import_each_other_in_no_circle() {
    let module_of = |path: &PathBuf| {
        let names = path.with_extension("").iter().map(|name| name.to_str().unwrap().to_owned()).collect::<Vec<_>>();
        Vec::from_iter(names.into_iter().filter(|name| name != "mod" && name != "lib"))
    };
    let sources = sources(&["shared", "functions", "cli"]);
    let modules: BTreeSet<Vec<String>> = sources.iter().map(|(path, _)| module_of(path)).collect();
    let mut edges = BTreeSet::new();
    for (path, text) in &sources {
        let from = module_of(path);
        for used in text.split("\nuse ").skip(1).flat_map(|rest| used_paths(rest.split(';').next().unwrap())) {
            let mut to = from.clone();
            for name in used {
                match name.as_str() {
                    "crate" => to.truncate(from.iter().rposition(|name| name == "src").unwrap() + 1),
                    "super" => drop(to.pop()),
                    _ => to.push(name),
                }
            }
            let shared = from.iter().zip(&to).take_while(|(a, b)| a == b).count();
            if shared < from.len().min(to.len()) && modules.contains(&to[..=shared]) {
                edges.insert((from[..=shared].join("/"), to[..=shared].join("/")));
            }
        }
    }
    assert!(edges.len() > 100);
    // Only the edges of circles, and those between circles, are left once the ends of chains are gone.
    loop {
        let (starts, ends): (BTreeSet<String>, BTreeSet<String>) = edges.iter().cloned().unzip();
        if edges.extract_if(.., |(from, to)| !starts.contains(to) || !ends.contains(from)).count() == 0 {
            break;
        }
    }
    assert!(edges.is_empty(), "{edges:#?}");
}

#[test]
fn every_module_and_public_type_has_a_comment() {
    let mut bare = Vec::new();
    for (path, text) in sources(&["shared", "functions", "cli"]) {
        bare.extend((!text.starts_with("//! ")).then(|| path.display().to_string()));
        let mut has_comment = false;
        for line in text.lines().filter(|line| !line.starts_with("#[")) {
            let is_type =
                ["struct", "enum", "trait", "type"].iter().any(|kind| line.starts_with(&format!("pub {kind} ")));
            bare.extend((is_type && !has_comment).then(|| format!("{}: {line}", path.display())));
            // An attribute of several lines may stand between a comment and its type.
            has_comment = line.starts_with("///") || (has_comment && line.starts_with([' ', ')']));
        }
    }
    assert!(bare.is_empty(), "{bare:#?}");
}
