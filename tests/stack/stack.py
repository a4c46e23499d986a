"""What a test can do to a running pipeline."""

import json
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import requests

from command import run_fonds
from fonds_stack.aws_calls import Call
from fonds_stack.deployment import Deployment, binary
from fonds_stack.pipeline import Pipeline
from fonds_stack.poller import Delivery
from fonds_stack.processes import tail
from fonds_stack.runtime_api import Instance
from fonds_stack.sqs_event import Record, failed_ids, to_event
from roles import operator_of
from samples import Documents, as_lines, by_id

PATIENCE_SECONDS = 240
KILLED = f"exited with status {-signal.SIGKILL}"
QUEUE_COUNTS = [f"ApproximateNumberOfMessages{kind}" for kind in ("", "NotVisible", "Delayed")]


class Stack:
    def __init__(self, deployment: Deployment, outputs: dict[str, Any]) -> None:
        # What a test has made a function ask for on purpose, though its role does not allow it.
        self.provoked_resources: set[str] = set()
        self.deployment = deployment
        self.opensearch = deployment.servers.opensearch
        self.s3 = deployment.servers.client("s3")
        self.sqs = deployment.servers.client("sqs")
        self.outputs: dict[str, Any] = outputs["fonds"]
        self.deliveries: list[Delivery] = []
        self.pipeline = Pipeline(deployment, outputs, self._note)
        self.operator_environment = deployment.servers.aws_environment(
            operator_of(self.outputs["name"])
        )
        self.file = deployment.folder / f"{self.outputs['name']}.json"
        self.file.write_text(json.dumps({"fonds": {"value": self.outputs}}))

    def fonds(self, *arguments: str | Path, status: int = 0) -> str:
        """Runs `fonds --stack` as an operator, checks its exit status and returns its output."""
        return run_fonds(
            ["--stack", self.file, *arguments],
            self.deployment.folder,
            self.operator_environment,
            status,
        )

    def report(self, *arguments: str | Path, status: int = 0) -> Any:
        """Runs `fonds --stack --json`, and parses the object that it prints."""
        return json.loads(self.fonds("--json", *arguments, status=status))

    def load(self, *records: dict[str, Any], options: Sequence[str] = ()) -> Any:
        file = self.deployment.folder / "load.jsonl"
        file.write_text(as_lines(*records))
        return self.report("load", *options, file)

    def abandon_a_load(self) -> None:
        """Kills the command while it is still reading, once it has marked its load."""
        command: list[str | Path] = [binary("fonds"), "--stack", self.file, "load", "-"]
        with subprocess.Popen(
            command,
            env=self.operator_environment,
            cwd=self.deployment.folder,
            stdin=subprocess.PIPE,
        ) as load:
            try:
                self.wait_until(lambda: self.keys("loads/"), "the load's mark")
            finally:
                load.kill()

    def export(self) -> Documents:
        return by_id(self.fonds("export"))

    def search_api(self, method: str, path: str, body: Any = None) -> Any:
        """Reaches OpenSearch behind the pipeline's back."""
        response = requests.request(method, f"{self.opensearch.url}/{path}", json=body, timeout=60)
        assert response.ok, response.text
        return response.json()

    def put_input(self, name: str, body: str | bytes) -> None:
        key = self.outputs["input_prefix"] + name
        self.s3.put_object(Bucket=self.outputs["input_bucket"], Key=key, Body=body)

    def notify(self, bucket: str, **file: str) -> None:
        """Sends the loader an S3 notification that says only this of its object."""
        place = {"bucket": {"name": bucket}, "object": file}
        self.send(json.dumps({"Records": [{"eventName": "ObjectCreated:Put", "s3": place}]}))

    def send(self, body: str, queue: str = "loader") -> str:
        """Returns the message's id."""
        url = self.outputs["queues"][queue]
        fifo = {"MessageGroupId": "fonds", "MessageDeduplicationId": str(time.time_ns())}
        sent = self.sqs.send_message(
            QueueUrl=url, MessageBody=body, **(fifo if url.endswith(".fifo") else {})
        )
        return str(sent["MessageId"])

    def invoke(self, stage: str, records: Sequence[Record], **environment: str) -> None:
        """Invokes a new instance directly, with other settings if given. No message may fail."""
        function = self.pipeline.functions[stage]
        changed = replace(function, environment={**function.environment, **environment})
        with closing(Instance(changed)) as instance:
            assert not failed_ids(instance.invoke(to_event(records)), records), tail(function.log)

    def titles(self) -> dict[str, str | None]:
        return {id: document.get("title") for id, document in self.export().items()}

    def indexed(self, id: str) -> dict[str, Any]:
        """The document as the index holds it at this moment, or an empty one."""
        index = self.outputs["index_url"].split("/")[-1]
        (found,) = self.search_api("POST", f"{index}/_mget", {"ids": [id]})["docs"]
        assert "error" not in found, found
        return dict(found.get("_source", {}))

    def keys(self, prefix: str = "", bucket: str | None = None) -> list[str]:
        pages = self.s3.get_paginator("list_objects_v2").paginate(
            Bucket=bucket or self.outputs["bucket"], Prefix=prefix
        )
        return [item["Key"] for page in pages for item in page.get("Contents", [])]

    def read(self, key: str) -> bytes:
        return bytes(self.s3.get_object(Bucket=self.outputs["bucket"], Key=key)["Body"].read())

    def rejects(self) -> list[dict[str, Any]]:
        return [
            json.loads(line)
            for key in self.keys("rejects/")
            for line in self.read(key).splitlines()
        ]

    def metric(self, stage: str, name: str) -> int:
        """Sums what CloudWatch would take from the stage's log during this test."""
        total = 0
        for line in self.pipeline.functions[stage].log.read_text().splitlines():
            entry = json.loads(line)
            for directive in entry.get("_aws", {}).get("CloudWatchMetrics", []):
                assert directive["Namespace"] == "Fonds"
                (dimensions,) = directive["Dimensions"]
                assert {key: entry[key] for key in dimensions} == {
                    "Pipeline": self.outputs["name"],
                    "Stage": stage,
                }
                total += sum(entry[name] for each in directive["Metrics"] if each["Name"] == name)
        return total

    def calls(self) -> set[Call]:
        """Every call to AWS in this session so far."""
        return self.deployment.servers.calls.read()

    def deliveries_to(self, queue: str) -> list[Delivery]:
        function = self.pipeline.pollers[queue].function
        return [each for each in self.deliveries if each.function is function]

    def kill_function(self, queue: str) -> None:
        """Sends SIGKILL to the instances that serve a queue. Their messages return at once."""
        self.pipeline.pollers[queue].instances.kill()

    @contextmanager
    def holding(self, queue: str, action: str) -> Iterator[Callable[[], bool]]:
        """Stops all that serves a queue, from its next call that needs this IAM action.

        Yields a test of whether it has got that far. The stage's other queue is still served.
        """
        holds, caller = self.deployment.servers.holds, self.pipeline.callers[queue]
        holds.arm(caller, action)
        try:
            yield lambda: holds.is_held(caller)
        finally:
            holds.release(caller)

    @contextmanager
    def reads_denied(self, input_name: str) -> Iterator[None]:
        bucket = self.outputs["input_bucket"]
        usual = self.s3.get_bucket_policy(Bucket=bucket)["Policy"]
        resource = f"arn:aws:s3:::{bucket}/{self.outputs['input_prefix']}{input_name}"
        denial = {
            "Effect": "Deny",
            "Principal": "*",
            "Action": ["s3:GetObject", "s3:GetObjectVersion"],
            "Resource": resource,
        }
        self.s3.put_bucket_policy(
            Bucket=bucket, Policy=json.dumps({"Version": "2012-10-17", "Statement": [denial]})
        )
        try:
            yield
        finally:
            self.s3.put_bucket_policy(Bucket=bucket, Policy=usual)

    def was_interrupted(self, queue: str) -> bool:
        return any(delivery.error == KILLED for delivery in self.deliveries_to(queue))

    def _note(self, delivery: Delivery) -> None:
        self.deliveries.append(delivery)
        if delivery.error == KILLED:
            (poller,) = (
                each
                for each in self.pipeline.pollers.values()
                if each.function is delivery.function
            )
            poller.release(delivery.records)

    @contextmanager
    def opensearch_down(self) -> Iterator[None]:
        """Kills OpenSearch, and starts it again on the same data afterwards."""
        self.opensearch.kill()
        try:
            yield
        finally:
            self.opensearch.start()
            self.opensearch.wait_until_ready()

    def wait_until(self, condition: Callable[[], object], what: str, step: float = 0.2) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not condition():
            self.pipeline.tend()
            for delivery in self.deliveries:
                assert delivery.error in (None, KILLED), _describe(delivery)
            failures = [delivery for delivery in self.deliveries if delivery.failed]
            assert time.monotonic() < deadline, (
                f"gave up waiting for {what}; {_describe(failures[-1]) if failures else ''}"
            )
            time.sleep(step)

    def wait_until_idle(self) -> None:
        """Waits for every queue to be empty, and checks that nothing was dead-lettered."""
        self.wait_until(self._is_idle, "the queues to empty")
        assert not self._messages_on("dead_letter_queues")
        # OpenSearch would do this by itself a moment later.
        self.search_api("POST", "_refresh")

    def _is_idle(self) -> bool:
        # Work can move to a queue already counted, but only through a delivery, which is
        # reported before its messages are deleted.
        delivered = len(self.deliveries)
        return not self._messages_on("queues") and delivered == len(self.deliveries)

    def _messages_on(self, kind: str) -> bool:
        return any(
            int(count)
            for url in self.outputs[kind].values()
            for count in self.sqs.get_queue_attributes(QueueUrl=url, AttributeNames=QUEUE_COUNTS)[
                "Attributes"
            ].values()
        )

    def erase(self) -> None:
        for function in self.pipeline.functions.values():
            function.log.write_text("")
        for url in (*self.outputs["queues"].values(), *self.outputs["dead_letter_queues"].values()):
            self.sqs.purge_queue(QueueUrl=url)
        for key in set(self.keys()) - {self.outputs["config_key"]}:
            self.s3.delete_object(Bucket=self.outputs["bucket"], Key=key)
        self.search_api("DELETE", self.outputs["index_url"].split("/")[-1] + "*")


def _describe(delivery: Delivery) -> str:
    function = delivery.function
    return f"{function.name} failed ({delivery.error}); {function.log} ends:\n{tail(function.log)}"


@contextmanager
def running_stack(deployment: Deployment, outputs: dict[str, Any]) -> Iterator[Stack]:
    stack = Stack(deployment, outputs)
    stack.erase()
    with stack.pipeline:
        yield stack
