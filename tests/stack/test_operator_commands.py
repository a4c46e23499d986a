"""The operators' commands, against a stack."""

import itertools
import json
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pytest

from command import run_fonds
from samples import SHADOW_CONFIG, as_lines, by_id, embedded_documents
from stack import Stack

RECORDS: list[dict[str, Any]] = [
    {"id": "a0", "source": "archive", "path": "PP", "title": "Papers"},
    {"id": "a1", "source": "archive", "path": "PP/1", "title": "Letters", "links": ["b1"]},
    {"id": "a2", "source": "archive", "path": "PP/1/1", "title": "To the zookeeper"},
    {"id": "a3", "source": "archive", "path": "PP/2", "title": "Notebooks"},
    {"id": "b1", "source": "library", "title": "Correspondence"},
    {"id": "b2", "source": "library", "title": "An offprint", "parent": "b9"},
]


@pytest.fixture
def loaded(stack: Stack) -> Stack:
    stack.load(*RECORDS)
    return stack


def lines(output: str) -> list[Any]:
    return [json.loads(line) for line in output.splitlines()]


def whole_index(stack: Stack) -> str:
    """As OpenSearch holds it, with the helper fields."""
    return json.dumps(stack.search_api("GET", "works/_search?size=100")["hits"]["hits"])


def test_reading(loaded: Stack) -> None:
    assert list(by_id(loaded.fonds("--json", "search", "CORRESPONDENCE"))) == ["a1"]
    assert loaded.report("show", "b1")["title"] == "Letters"
    drawn = loaded.fonds("tree", "a0")
    assert drawn.index("Letters") < drawn.index("To the zookeeper") < drawn.index("Notebooks")

    status = loaded.report("status")
    assert (status["records"], status["documents"]) == (6, 6)
    assert status["sources"]["library"]["visible"] == 2

    explanation = loaded.report("explain", "b1")
    assert (explanation["work"], explanation["chain"]) == ("a1", ["b1", "a1"])
    assert ("missing parent", "b2") in {
        (each["kind"], each["id"]) for each in lines(loaded.fonds("--json", "check"))
    }


def test_a_dry_run_and_a_repeated_load_change_nothing(loaded: Stack) -> None:
    before = loaded.export()
    changes: list[dict[str, Any]] = [
        {"id": "a3", "status": "deleted"},
        {"id": "b3", "links": ["a0"]},
    ]
    effects = loaded.load(*changes, options=["--dry-run"])["dry_run"]
    assert (effects["deleted"], effects["merged"]) == (["a3"], [["b3", "a0"]])
    again = loaded.load(*RECORDS)
    assert (again["unchanged"], again["documents_written"]) == (6, 0)
    assert loaded.export() == before


def test_verify_finds_and_repairs_tampering(loaded: Stack) -> None:
    before = loaded.export()
    assert loaded.report("verify")["checked"] == 6
    loaded.search_api("POST", "works/_update/a0", {"doc": {"title": "Altered"}})
    loaded.search_api("DELETE", "works/_doc/a3")
    loaded.search_api("PUT", "works/_doc/x1?refresh", {"id": "x1", "status": "visible"})

    found = loaded.report("verify", status=1)
    assert (found["different"], found["missing"], found["extra"]) == (["a0"], ["a3"], ["x1"])
    assert loaded.report("verify", "--repair")["repaired"] == 3
    assert loaded.export() == before


def test_a_block_hides_a_work_until_it_is_lifted(loaded: Stack) -> None:
    before = loaded.export()
    secrets = ("Letters", "Correspondence", "zookeeper")
    assert all(title in whole_index(loaded) for title in secrets)

    assert loaded.report("block", "b1", "--reason", "Closed until 2040")["works_hidden"] == 2
    assert not any(title in whole_index(loaded) for title in secrets)
    assert loaded.report("blocks")["reason"] == "Closed until 2040"

    loaded.fonds("unblock", "b1")
    assert loaded.export() == before


def test_links_are_blocked_and_added(loaded: Stack) -> None:
    loaded.fonds("block", "a1", "b1")
    loaded.fonds("link", "a3", "b2")
    documents = loaded.export()
    assert documents["b1"]["status"] == "visible"
    assert documents["b2"]["redirect"] == "a3"


@contextmanager
def repeating(action: Callable[[int], object]) -> Iterator[None]:
    """Calls `action` with 0, 1, 2... in a thread, and raises afterwards what it raised."""
    done = threading.Event()

    def repeat() -> None:
        for number in itertools.count():
            action(number)
            if done.wait(0.2):
                return

    with ThreadPoolExecutor(1) as thread:
        repeats = thread.submit(repeat)
        try:
            yield
        finally:
            done.set()
        repeats.result()


def test_reindex_under_live_edits_then_rollback_and_finish(loaded: Stack, tmp_path: Path) -> None:
    edits: list[dict[str, Any]] = []

    def edit(number: int) -> None:
        place = {"source": "archive", "path": f"PP/2/{number % 7}", "version": number}
        edits.append({"id": f"e{number % 5}", "title": f"Edit {number}", **place})
        loaded.send(json.dumps(edits[-1]))

    def search(_: int) -> None:
        found = loaded.search_api(
            "POST", "works-visible/_search", {"query": {"match": {"title": "papers"}}}
        )
        assert [hit["_id"] for hit in found["hits"]["hits"]] == ["a0"]

    def behind_the_alias() -> list[str]:
        return list(loaded.search_api("GET", "works/_alias"))

    old = behind_the_alias()
    with repeating(search), repeating(edit):
        loaded.fonds("reindex")
    loaded.wait_until_idle()
    assert behind_the_alias() != old
    (tmp_path / "all.jsonl").write_text(as_lines(*RECORDS, *edits))
    expected = embedded_documents(tmp_path, tmp_path / "all.jsonl")
    assert loaded.export() == expected

    with repeating(search):
        loaded.fonds("reindex", "--rollback")
        loaded.fonds("reindex", "--finish")
    assert list(loaded.search_api("GET", "works*")) == behind_the_alias() == old
    assert loaded.export() == expected


def test_reindex_replaces_a_lost_index(loaded: Stack) -> None:
    before = loaded.export()
    loaded.search_api("DELETE", "works*")
    loaded.fonds("export", status=1)
    loaded.fonds("reindex")
    assert loaded.export() == before


def test_redrive_returns_a_dead_letter_without_making_it_newer(stack: Stack) -> None:
    dead_letters = stack.outputs["dead_letter_queues"]["loader"]
    old = as_lines({"id": "a1", "title": "Old"}, {"id": "a2", "title": "Only here"})
    stack.sqs.send_message(QueueUrl=dead_letters, MessageBody=old)
    stack.load({"id": "a1", "title": "New"})
    assert stack.report("status")["dead_letters"]["loader"] == 1

    assert stack.report("redrive") == {"redriven": {"loader": 1}}
    stack.wait_until_idle()
    assert stack.titles() == {"a1": "New", "a2": "Only here"}
    assert stack.report("status")["finished"]


def test_status_is_unfinished_after_a_load_is_killed(loaded: Stack) -> None:
    loaded.wait_until_idle()
    assert loaded.keys("loads/") == []
    assert loaded.report("status")["finished"]
    loaded.abandon_a_load()
    assert not loaded.report("status")["finished"]


def test_a_backup_restores_into_a_data_folder(loaded: Stack, tmp_path: Path) -> None:
    loaded.fonds("block", "a3")
    before = loaded.export()
    assert loaded.report("backup", tmp_path / "backup.jsonl.gz")["records"] == 6
    run_fonds(["restore", "backup.jsonl.gz"], tmp_path)
    assert by_id(run_fonds(["export"], tmp_path)) == before


def test_replay_sends_the_journal_again(loaded: Stack, tmp_path: Path) -> None:
    replayed = loaded.report("replay", "--source", "library")
    assert (replayed["read"], replayed["documents_written"]) == (2, 0)

    (tmp_path / "elsewhere.jsonl").write_text(
        as_lines({"id": "c1", "title": "Wanted"}, {"id": "c2"})
    )
    run_fonds(["load", "elsewhere.jsonl"], tmp_path)
    loaded.fonds("replay", "--from", tmp_path / "fonds-data", "--id", "c1")
    titles = loaded.titles()
    assert titles["c1"] == "Wanted"
    assert "c2" not in titles


def test_a_data_folder_shadows_the_stack_and_diff_compares_them(
    loaded: Stack, tmp_path: Path
) -> None:
    (tmp_path / "next.toml").write_text(SHADOW_CONFIG)
    follow: list[str | Path] = ["--config", "next.toml", "shadow", loaded.file]
    run_fonds(follow, tmp_path, loaded.operator_environment)
    loaded.load({"id": "b3", "source": "library", "title": "Later"})
    run_fonds(follow, tmp_path, loaded.operator_environment)

    diff = ["--json", "diff", loaded.outputs["index_url"], "fonds-data", "--ignore", "relations"]
    differences = json.loads(run_fonds(diff, tmp_path))
    assert (differences["same"], differences["different"]) == (5, 2)
    assert {example["id"] for example in differences["fields"]["status"]["examples"]} == {
        "a1",
        "b1",
    }


def test_a_deployed_shadow_starts_from_the_primary_and_follows_its_blocks(
    loaded: Stack, shadow: Stack, tmp_path: Path
) -> None:
    loaded.fonds("backup", tmp_path / "backup.jsonl")
    shadow.fonds("restore", tmp_path / "backup.jsonl")
    loaded.fonds("block", "a3")
    shadow.wait_until_idle()
    documents = shadow.export()
    assert documents["a1"]["redirect"] == "b1"
    assert documents["a3"]["status"] == "suppressed"
