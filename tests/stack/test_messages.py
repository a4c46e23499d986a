"""The ways in and out of a pipeline, and what becomes of bad messages."""

import gzip
import json

from fonds_stack.deployment import REPOSITORY
from queues import create_queue
from samples import as_lines
from stack import Stack


def test_one_unreadable_and_one_failing_message_spoil_no_others(stack: Stack) -> None:
    payload = "0123456789abcdef"
    # No stage sends the loader a payload, so its role has no grant for the one that fails here.
    stack.provoked_resources.add(f"arn:aws:s3:::{stack.outputs['bucket']}/payloads/{payload}")
    with stack.reads_denied("held.jsonl"):
        with stack.pipeline.pollers["loader"].paused():
            stack.send('{"id": "a1", "title": "Before"}')
            stack.send('{"id": "a2", "title": ')
            stack.put_input("held.jsonl", as_lines({"id": "a3", "title": "Held"}))
            # This points to a payload that is not there yet.
            failing = stack.send(f"fonds@{payload}")
            stack.send('{"id": "a4", "title": "After"}')
        stack.wait_until(lambda: len(stack.deliveries_to("loader_files")) >= 2, "a retry")
    late = as_lines({"id": "a5", "title": "Late"})
    stack.s3.put_object(Bucket=stack.outputs["bucket"], Key=f"payloads/{payload}", Body=late)
    stack.wait_until_idle()

    first, *retries = stack.deliveries_to("loader")
    assert len(first.records) == 5
    assert first.failed == {failing}
    assert {record["messageId"] for retry in retries for record in retry.records} == {failing}

    assert stack.titles() == {"a1": "Before", "a3": "Held", "a4": "After", "a5": "Late"}
    assert stack.metric("loader", "Records") == 4
    (reject,) = stack.rejects()
    assert reject["text"] == '{"id": "a2", "title": '
    assert reject["cause"]


def test_an_unreadable_message_holds_up_no_stage(stack: Stack) -> None:
    stages = ("matcher", "batcher", "relation_embedder", "ingestor")
    for stage in stages:
        stack.send(f"not for the {stage}", stage)
    stack.send('{"id": "a1", "title": "Letters"}')
    stack.wait_until_idle()
    assert stack.titles() == {"a1": "Letters"}
    assert {reject["text"] for reject in stack.rejects()} == {f"not for the {s}" for s in stages}
    assert [stack.metric(stage, "Rejected") for stage in stages] == [1] * len(stages)


def test_a_topic_brings_records_and_ids_to_fetch(stack: Stack) -> None:
    upstream = stack.deployment.output("upstream")
    stored = as_lines({"id": "b1", "title": "Fetched"})
    stack.s3.put_object(Bucket=upstream["bucket"], Key="records/b1.json", Body=stored)
    sns = stack.deployment.servers.client("sns")
    sns.publish(TopicArn=upstream["topic_arn"], Message='{"id": "a1", "title": "Sent"}')
    sns.publish(TopicArn=upstream["topic_arn"], Message="b1")
    stack.wait_until_idle()
    assert stack.titles() == {"a1": "Sent", "b1": "Fetched"}


def test_ids_are_fetched_from_an_index(stack: Stack) -> None:
    stack.search_api("PUT", "upstream/_doc/b1", {"id": "b1", "title": "Fetched"})
    ids = [{"messageId": id, "body": id} for id in ("b1", "b2")]
    stack.invoke("loader", ids, FONDS_FETCH_FROM=f"{stack.opensearch.url}/upstream")
    stack.wait_until_idle()
    assert stack.titles() == {"b1": "Fetched"}
    (absent,) = stack.rejects()
    assert "b2" in absent["file"]


def test_a_key_overwritten_before_it_is_read_loads_both_versions(stack: Stack) -> None:
    with stack.pipeline.pollers["loader"].paused():
        stack.put_input("daily.jsonl", as_lines({"id": "a1", "title": "First"}))
        stack.put_input("daily.jsonl", as_lines({"id": "a2", "title": "Second"}))
    stack.wait_until_idle()
    assert stack.titles() == {"a1": "First", "a2": "Second"}
    assert stack.rejects() == []


def test_without_versions_an_overwritten_file_is_rejected(stack: Stack) -> None:
    bucket, key = stack.deployment.output("upstream")["bucket"], "records/daily.jsonl"
    tags = [
        stack.s3.put_object(Bucket=bucket, Key=key, Body=as_lines(record))["ETag"]
        for record in ({"id": "a1", "title": "First"}, {"id": "a2", "title": "Second"})
    ]
    for tag in tags:
        stack.notify(bucket, key=key, eTag=tag.strip('"'))
    stack.wait_until_idle()
    assert stack.titles() == {"a2": "Second"}
    (reject,) = stack.rejects()
    assert reject["file"] == f"s3://{bucket}/{key}"
    assert stack.metric("loader", "Rejected") == 1


def test_a_files_folder_names_its_source(stack: Stack) -> None:
    formats = REPOSITORY / "examples/formats"
    stack.put_input("archive/1904/a finding+aid.xml", (formats / "finding-aid.xml").read_bytes())
    stack.put_input("library/marc.xml.gz", gzip.compress((formats / "marc.xml").read_bytes()))
    stack.wait_until_idle()
    documents = stack.export()
    assert documents["archive/ms12/letters"]["relations"]["ancestors"][0]["id"] == "archive/ms12"
    assert documents["library/b1"]["source"] == "library"
    assert documents["library/b2"]["redirect"] == "library/b1"


def test_ids_are_published_only_once_indexed(stack: Stack) -> None:
    sns = stack.deployment.servers.client("sns")
    url, arn = create_queue(stack.sqs)
    topic = stack.deployment.output("pipelines")[0]["changes_topic_arn"]
    sns.subscribe(
        TopicArn=topic, Protocol="sqs", Endpoint=arn, Attributes={"RawMessageDelivery": "true"}
    )

    with stack.holding("ingestor", "sns:Publish") as is_publishing:
        stack.send('{"id": "a1", "title": "Letters"}')
        stack.wait_until(is_publishing, "the ingestor to publish")
        assert stack.search_api("GET", "works/_doc/a1")["_source"]["title"] == "Letters"
    message = stack.sqs.receive_message(QueueUrl=url, WaitTimeSeconds=10)["Messages"][0]
    assert json.loads(message["Body"]) == {"ids": ["a1"]}


def test_a_shadow_merges_the_same_input_its_own_way(stack: Stack, shadow: Stack) -> None:
    archive = {"id": "a1", "title": "Letters", "links": ["b1"]}
    stack.put_input("archive/works.jsonl", as_lines(archive))
    stack.put_input("library/works.jsonl", as_lines({"id": "b1", "title": "Correspondence"}))
    stack.wait_until_idle()
    shadow.wait_until_idle()
    assert stack.titles() == {"a1": "Letters", "b1": None}
    assert shadow.titles() == {"a1": None, "b1": "Correspondence"}
