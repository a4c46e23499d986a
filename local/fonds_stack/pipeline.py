"""Runs a deployed pipeline's functions, with the settings that Terraform gave them."""

import json
import os
import time
import uuid
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

from .deployment import Deployment, binary
from .poller import Delivery, EventSource, Poller
from .processes import StackError
from .runtime_api import Function

# A laptop cannot honour a concurrency that is meant for Lambda.
MOST_INSTANCES = max(2, os.cpu_count() or 2)


def read_function(deployment: Deployment, stage: str, name: str) -> Function:
    settings = deployment.servers.client("lambda").get_function_configuration(FunctionName=name)
    return Function(
        name=name,
        arn=settings["FunctionArn"],
        binary=binary(stage),
        environment=deployment.servers.aws_environment(name) | settings["Environment"]["Variables"],
        timeout_seconds=settings["Timeout"],
        memory_mb=settings["MemorySize"],
        log=deployment.logs / f"{name}.log",
    )


def read_mapping(deployment: Deployment, queue_url: str) -> dict[str, Any]:
    client, name = deployment.servers.client("lambda"), queue_url.split("/")[-1]
    mappings: list[dict[str, Any]] = client.list_event_source_mappings()["EventSourceMappings"]
    (mapping,) = (each for each in mappings if each["EventSourceArn"].endswith(f":{name}"))
    return mapping


def to_event_source(mapping: dict[str, Any], queue_url: str) -> EventSource:
    maximum = mapping.get("ScalingConfig", {}).get("MaximumConcurrency", MOST_INSTANCES)
    return EventSource(
        queue_url=queue_url,
        queue_arn=mapping["EventSourceArn"],
        batch_size=mapping["BatchSize"],
        window_seconds=mapping.get("MaximumBatchingWindowInSeconds", 0),
        concurrency=min(maximum, MOST_INSTANCES),
        reports_failures="ReportBatchItemFailures" in mapping.get("FunctionResponseTypes", []),
    )


class Pipeline:
    """Polls while its `with` block lasts. `outputs` are those of one instance of the module.

    `functions` is keyed by stage, and `pollers` and `callers` by queue, as in `fonds.queues`.
    """

    def __init__(
        self, deployment: Deployment, outputs: dict[str, Any], report: Callable[[Delivery], None]
    ) -> None:
        self.fonds: dict[str, Any] = outputs["fonds"]
        self._servers = deployment.servers
        self.functions = {
            stage: read_function(deployment, stage, names["name"])
            for stage, names in outputs["functions"].items()
        }
        by_arn = {function.arn: function for function in self.functions.values()}
        self.pollers: dict[str, Poller] = {}
        self.callers: dict[str, str] = {}
        for queue, url in self.fonds["queues"].items():
            mapping = read_mapping(deployment, url)
            function = by_arn[mapping["FunctionArn"]]
            # Each mapping has a key of its own, so that a hold on one leaves the other running.
            caller = self.callers[queue] = f"{function.name}.{queue}"
            environment = {**function.environment, "AWS_ACCESS_KEY_ID": caller}
            self.pollers[queue] = Poller(
                # On AWS too, the mapping polls under the function's role.
                self._servers.client("sqs", caller),
                to_event_source(mapping, url),
                replace(function, environment=environment),
                report,
            )

        self._rule = f"{self.fonds['name']}-housekeeping"
        rate = self._servers.client("events").describe_rule(Name=self._rule)["ScheduleExpression"]
        self._schedule_seconds = 60 * int(rate.removeprefix("rate(").split()[0])
        self._next_scheduled = time.monotonic() + self._schedule_seconds

    def __enter__(self) -> Self:
        for poller in self.pollers.values():
            poller.start()
        return self

    def __exit__(self, *_: object) -> None:
        for poller in self.pollers.values():
            poller.ask_to_stop()
        for poller in self.pollers.values():
            poller.stop()

    def tend(self) -> None:
        """Call often: fires the schedule when it is due, and raises what broke a poller."""
        for queue, poller in self.pollers.items():
            if poller.fault:
                raise StackError(f"polling {queue} failed: {poller.fault}") from poller.fault
        if time.monotonic() >= self._next_scheduled:
            self._next_scheduled += self._schedule_seconds
            self.fire_schedule()

    def fire_schedule(self) -> None:
        """Sends what EventBridge would. moto stores schedules but never runs them."""
        (target,) = self._servers.client("events").list_targets_by_rule(Rule=self._rule)["Targets"]
        event = {
            "id": str(uuid.uuid4()),
            "source": "aws.events",
            "detail-type": "Scheduled Event",
            "detail": {},
        }
        sqs = self._servers.client("sqs")
        sqs.send_message(
            QueueUrl=sqs.get_queue_url(QueueName=target["Arn"].split(":")[-1])["QueueUrl"],
            MessageGroupId=target["SqsParameters"]["MessageGroupId"],
            MessageBody=json.dumps(event),
        )
