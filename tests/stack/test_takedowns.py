"""A takedown passes loads at every stage, and no input file undoes it."""

from contextlib import ExitStack
from pathlib import Path

import pytest

from command import run_fonds
from samples import as_lines, large_file
from stack import Stack

# Each of these stages can be stopped at a call that every piece of its work makes.
LAST_CALLS = {
    "ingestor": "sns:Publish",
    "relation_embedder": "sqs:SendMessage",
    "batcher": "sqs:SendMessage",
}


@pytest.fixture
def loaded(stack: Stack) -> Stack:
    stack.load(
        {"id": "series", "title": "Letters"},
        {"id": "file", "title": "To the zookeeper", "parent": "series"},
        {"id": "offprint", "title": "An offprint"},
    )
    stack.wait_until_idle()
    return stack


def delete_by_message(stack: Stack, id: str) -> None:
    assert stack.indexed(id)["status"] == "visible"
    stack.send(as_lines({"id": id, "status": "deleted"}))
    stack.wait_until(lambda: stack.indexed(id)["status"] == "deleted", "the deletion")


def statuses(stack: Stack, *ids: str) -> list[str | None]:
    return [stack.indexed(id).get("status") for id in ids]


def test_a_block_and_a_deletion_pass_loads_that_hold_up_every_stage(loaded: Stack) -> None:
    with ExitStack() as holds:
        # From the last stage back, so that each is stopped in the middle of a load's work.
        for stage, action in LAST_CALLS.items():
            is_held = holds.enter_context(loaded.holding(stage, action))
            loaded.put_input(f"{stage}.jsonl", as_lines({"id": f"in-{stage}"}))
            loaded.wait_until(is_held, f"the {stage} to take a load's work")

        loaded.fonds("block", "series")
        assert statuses(loaded, "series", "file") == ["suppressed"] * 2
        delete_by_message(loaded, "offprint")
        assert statuses(loaded, "in-relation_embedder", "in-batcher") == [None] * 2

    loaded.wait_until_idle()
    assert statuses(loaded, "in-relation_embedder", "in-batcher") == ["visible"] * 2
    assert statuses(loaded, "series", "file", "offprint") == ["suppressed", "suppressed", "deleted"]
    assert all(loaded.deliveries_to(f"{stage}_urgent") for stage in LAST_CALLS)


def test_a_deletion_passes_a_file_that_is_loading(loaded: Stack) -> None:
    with loaded.holding("loader_files", "s3:GetObjectVersion") as is_held:
        loaded.put_input("large.jsonl", large_file({"id": "large"}))
        loaded.wait_until(is_held, "the loader to open the file from its second queue")
        delete_by_message(loaded, "offprint")
        assert statuses(loaded, "large") == [None]
    loaded.wait_until_idle()
    assert statuses(loaded, "large", "offprint") == ["visible", "deleted"]


def test_the_matcher_clears_the_pointer_to_a_takedown(loaded: Stack) -> None:
    with loaded.pipeline.pollers["matcher"].paused():
        loaded.send(as_lines({"id": "offprint", "status": "deleted"}))
        loaded.wait_until(lambda: loaded.keys("urgent/"), "the pointer")
        assert [loaded.read(key) for key in loaded.keys("urgent/")] == [b""]
    loaded.wait_until_idle()
    assert statuses(loaded, "offprint") == ["deleted"]
    assert loaded.keys("urgent/") == []


def test_an_uploaded_journal_part_is_rejected_and_lifts_no_block(
    loaded: Stack, tmp_path: Path
) -> None:
    def journal() -> set[Path]:
        return {path for path in tmp_path.glob("fonds-data/store/journal/**/*") if path.is_file()}

    loaded.fonds("block", "offprint")
    # Another catalogue lifts the same block later, so its part would win if it were taken.
    (tmp_path / "other.jsonl").write_text(as_lines({"id": "offprint", "title": "An offprint"}))
    run_fonds(["load", "other.jsonl"], tmp_path)
    run_fonds(["block", "offprint"], tmp_path)
    earlier = journal()
    run_fonds(["unblock", "offprint"], tmp_path)
    (part,) = journal() - earlier

    loaded.put_input("archive/part", part.read_bytes())
    loaded.wait_until_idle()
    assert statuses(loaded, "offprint") == ["suppressed"]
    (reject,) = loaded.rejects()
    assert reject["file"].endswith("archive/part")
    assert loaded.metric("loader", "Rejected") == 1
