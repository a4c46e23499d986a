//! Tests the exit statuses of the `fonds` program, and that a failed command leaves no files.

use std::process::Command;

#[test]
fn wrong_usage_exits_with_2_and_a_missing_catalogue_with_1() {
    let folder = tempfile::tempdir().unwrap();
    for (arguments, status) in [
        (&["--version"][..], 0),
        (&[], 2),
        (&["load", "--nope"], 2),
        (&["search", "--sort", "nonsense"], 2),
        (&["block", "--record", "a", "b"], 2),
        (&["export"], 1),
    ] {
        let output = Command::new(env!("CARGO_BIN_EXE_fonds"))
            .current_dir(&folder)
            .env_clear()
            .args(arguments)
            .output()
            .unwrap();
        assert_eq!(output.status.code(), Some(status), "{arguments:?}");
    }
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}
