"""Each role allows what its function does, and little else.

The `stack` fixture checks after every test that no call lacked a grant.
"""

import json
import random
import re

from fonds_stack.aws_calls import Call
from fonds_stack.deployment import STAGES, Deployment
from roles import Grant, read_grants, refused_calls
from samples import as_lines, finding_aid, large_file
from stack import Stack

# Grants that a short run cannot use, as (stage, action, end of the resource).
SELDOM_USED = {
    # Handing on the rest near a deadline, and sweeps that take several commits.
    ("loader", "sqs:SendMessage", "local-loader"),
    ("matcher", "sqs:SendMessage", "local-matcher.fifo"),
    ("batcher", "sqs:SendMessage", "local-batcher"),
    ("relation_embedder", "sqs:SendMessage", "local-relation-embedder"),
    ("batcher", "sqs:SendMessage", "local-batcher-urgent"),
    ("relation_embedder", "sqs:SendMessage", "local-relation-embedder-urgent"),
    ("ingestor", "sqs:SendMessage", "local-ingestor-urgent"),
    # Notifications from a versioned bucket that records are also fetched from.
    ("loader", "s3:GetObjectVersion", "local-records/records/*"),
    # Waking the housekeeper after many commits.
    ("matcher", "sqs:SendMessage", "local-housekeeper.fifo"),
}
DATA_ACTIONS = (
    "s3:GetObject",
    "s3:GetObjectVersion",
    "s3:PutObject",
    "s3:DeleteObject",
    "sqs:SendMessage",
    "sns:Publish",
    "secretsmanager:GetSecretValue",
)


def load_a_tree_and_rename_its_root(stack: Stack) -> None:
    """The long ids make the stages use payloads, and the new title makes the batcher walk."""
    noise = random.Random(0)
    children = [{"id": noise.randbytes(250).hex(), "parent": "root"} for _ in range(599)]
    stack.put_input("tree.jsonl", as_lines({"id": "root", "title": "Old"}, *children))
    stack.wait_until_idle()
    stack.put_input("rename.jsonl", as_lines({"id": "root", "title": "New"}))


def load_a_large_file_and_take_it_down(stack: Stack) -> None:
    """It is notified twice, the second time as by a bucket without versions."""
    stack.put_input("large.jsonl", large_file({"id": "regretted"}))
    stack.notify(stack.outputs["input_bucket"], key=f"{stack.outputs['input_prefix']}large.jsonl")
    stack.wait_until_idle()
    stack.send(as_lines({"id": "regretted", "status": "deleted"}))
    stack.wait_until_idle()


def keep_house_with_everything_overdue(stack: Stack) -> None:
    chores = json.dumps({"expired": 0, "erased": 0})
    stack.s3.put_object(Bucket=stack.outputs["bucket"], Key="housekeeping/chores", Body=chores)
    no_retention = {"FONDS_JOURNAL_DAYS": "0", "FONDS_SNAPSHOT_SECONDS": "1"}
    stack.invoke("housekeeper", [{"messageId": "1", "body": "any"}], **no_retention)


def leave_enough_trails_to_fold(stack: Stack) -> None:
    bucket, trail = stack.outputs["bucket"], stack.keys("trails/")[0]
    content = stack.s3.get_object(Bucket=bucket, Key=trail)["Body"].read()
    day = trail.rpartition("/")[0]
    for copy in range(64):
        stack.s3.put_object(Bucket=bucket, Key=f"{day}/new-{copy}-0.parquet", Body=content)


def test_every_grant_on_data_is_used(stack: Stack) -> None:
    load_a_large_file_and_take_it_down(stack)
    load_a_tree_and_rename_its_root(stack)
    stack.put_input("aid.xml", finding_aid("Case files"))
    for stage in STAGES:
        stack.send("an-id-or-nonsense", stage)
    stack.wait_until_idle()
    stack.abandon_a_load()
    leave_enough_trails_to_fold(stack)
    keep_house_with_everything_overdue(stack)
    stack.wait_until_idle()
    assert len(stack.export()) == 604
    assert stack.keys("journal/") == stack.keys("loads/") == stack.keys("editions/") == []
    assert 0 < len(stack.keys("trails/")) < 64

    calls, grants = stack.calls(), read_grants(stack.deployment)
    unused = [
        grant
        for stage, function in stack.pipeline.functions.items()
        for grant in grants
        if grant.holder == function.name
        and grant.action in DATA_ACTIONS
        and not any(map(grant.allows, calls))
        and not is_seldom_used(stage, grant)
    ]
    assert unused == []


def is_seldom_used(stage: str, grant: Grant) -> bool:
    return any(
        (stage, grant.action) == (who, action) and grant.resource.endswith(end)
        for who, action, end in SELDOM_USED
    )


def test_wildcards_only_stand_for_keys_in_a_folder_and_streams_in_a_log(
    deployment: Deployment,
) -> None:
    narrow = re.compile(r"arn:[^*?]+|arn:aws:s3:::[^*?/]+/[^*?]+/\*|arn:aws:logs:[^*?]+:\*")
    grants = read_grants(deployment)
    assert grants
    assert [
        grant for grant in grants if "*" in grant.action or not narrow.fullmatch(grant.resource)
    ] == []


def test_only_the_matcher_and_the_housekeeper_may_write_the_state(stack: Stack) -> None:
    manifest = f"arn:aws:s3:::{stack.outputs['bucket']}/state/manifest/1"
    holders = {grant.holder for grant in read_grants(stack.deployment)}
    writes = {Call(holder, "s3:PutObject", manifest) for holder in holders}
    allowed = writes.difference(refused_calls(stack.deployment, writes))
    assert {call.caller for call in allowed} == {"local-matcher", "local-housekeeper"}
