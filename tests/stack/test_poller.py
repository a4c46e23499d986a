"""The poller behaves as an event source mapping does."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pytest

from fonds_stack.deployment import Deployment
from fonds_stack.poller import Delivery, EventSource, Poller
from fonds_stack.runtime_api import Function
from queues import create_queue


class Rig:
    """A queue that dead-letters a message after two receives."""

    def __init__(self, sqs: Any, function: Function) -> None:
        self.sqs = sqs
        self.function = function
        self.deliveries: list[Delivery] = []
        self.dead_letters, dead_letters_arn = create_queue(sqs)
        redrive = json.dumps({"deadLetterTargetArn": dead_letters_arn, "maxReceiveCount": 2})
        self.url, self.arn = create_queue(sqs, VisibilityTimeout="60", RedrivePolicy=redrive)

    def retry_quickly(self) -> None:
        self.sqs.set_queue_attributes(QueueUrl=self.url, Attributes={"VisibilityTimeout": "2"})

    def send(self, *bodies: str) -> None:
        for body in bodies:
            self.sqs.send_message(QueueUrl=self.url, MessageBody=body)

    @contextmanager
    def polling(self, batch_size: int, window: float = 0, concurrency: int = 1) -> Iterator[None]:
        source = EventSource(self.url, self.arn, batch_size, window, concurrency, True)
        poller = Poller(self.sqs, source, self.function, self.deliveries.append)
        poller.start()
        try:
            yield
        finally:
            poller.stop()
        assert poller.fault is None

    def batches(self, count: int) -> list[list[str]]:
        deadline = time.monotonic() + 30
        while len(self.deliveries) < count and time.monotonic() < deadline:
            time.sleep(0.02)
        return [[record["body"] for record in each.records] for each in self.deliveries]


@pytest.fixture
def rig(deployment: Deployment, scripted_function: Function) -> Rig:
    return Rig(deployment.servers.client("sqs"), scripted_function)


def test_only_the_failed_message_returns_and_is_then_dead_lettered(rig: Rig) -> None:
    rig.retry_quickly()
    rig.send("one", "fail", "two")
    with rig.polling(batch_size=10):
        dead = rig.sqs.receive_message(QueueUrl=rig.dead_letters, WaitTimeSeconds=20)["Messages"]
    assert [message["Body"] for message in dead] == ["fail"]
    assert rig.batches(2) == [["one", "fail", "two"], ["fail"]]


def test_a_crash_returns_the_whole_batch(rig: Rig) -> None:
    rig.retry_quickly()
    rig.send("one", "exit")
    with rig.polling(batch_size=10):
        first, *later = rig.batches(2)
        later = later if len(later[0]) == 2 else rig.batches(3)[1:]
    # Each message's visibility runs out by itself, so the two may return apart.
    assert first == ["one", "exit"]
    assert {body for batch in later for body in batch} == {"one", "exit"}


def test_a_batch_fills_within_the_window_up_to_its_size(rig: Rig) -> None:
    with rig.polling(batch_size=12, window=2):
        rig.send(*["one"] * 15)
        assert list(map(len, rig.batches(2))) == [12, 3]


def test_a_batch_ends_at_six_megabytes(rig: Rig) -> None:
    rig.send(*["x" * 1_000_000] * 8)
    with rig.polling(batch_size=10):
        assert list(map(len, rig.batches(2))) == [6, 2]
    assert not any(delivery.failed for delivery in rig.deliveries)


def test_no_more_run_at_once_than_the_concurrency(rig: Rig) -> None:
    rig.send(*["slow"] * 4)
    started = time.monotonic()
    with rig.polling(batch_size=1, concurrency=2):
        assert len(rig.batches(4)) == 4
        elapsed = time.monotonic() - started
    busy = sum(delivery.seconds for delivery in rig.deliveries)
    assert elapsed < busy <= 2 * elapsed
