"""OpenSearch and moto, started together and stopped together."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import boto3
from botocore.config import Config

from .aws_calls import CallLog
from .holds import Holds
from .opensearch import OpenSearch
from .processes import LOOPBACK, Child, free_port, is_listening

REGION = "eu-west-1"
DUMMY_KEY = "local"


@dataclass(frozen=True)
class Servers:
    opensearch: OpenSearch
    aws_url: str
    calls: CallLog
    holds: Holds

    def aws_environment(self, caller: str = DUMMY_KEY) -> dict[str, str]:
        """Points an AWS client at moto, which records its calls under the name `caller`."""
        return {
            "AWS_ENDPOINT_URL": self.aws_url,
            "AWS_ACCESS_KEY_ID": caller,
            "AWS_SECRET_ACCESS_KEY": DUMMY_KEY,
            "AWS_REGION": REGION,
            "AWS_DEFAULT_REGION": REGION,
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def shell_environment(self, caller: str = DUMMY_KEY) -> dict[str, str]:
        """The user's environment, less anything that could lead to a real account."""
        kept = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
        return kept | self.aws_environment(caller)

    def client(self, service: str, caller: str = DUMMY_KEY) -> Any:
        return _client(self.aws_url, service, caller)


@cache
def _client(url: str, service: str, caller: str) -> Any:
    # A hold can outlast the usual timeout, and a retried receive would strand its messages.
    config = Config(max_pool_connections=64, proxies={}, read_timeout=600)
    return boto3.client(
        service,
        endpoint_url=url,
        region_name=REGION,
        aws_access_key_id=caller,
        aws_secret_access_key=DUMMY_KEY,
        config=config,
    )


@contextmanager
def running_servers(logs: Path) -> Iterator[Servers]:
    """Yields once moto answers. OpenSearch takes longer: call its `wait_until_ready`."""
    with ExitStack() as cleanup:
        scratch = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="fonds-")))
        opensearch = OpenSearch(scratch, logs / "opensearch.log")
        cleanup.callback(opensearch.kill)
        opensearch.start()

        port, calls, holds = free_port(), logs / "aws-calls.jsonl", scratch / "holds"
        servers = Servers(opensearch, f"http://{LOOPBACK}:{port}", CallLog(calls), Holds(holds))
        command = [sys.executable, "-m", "fonds_stack.moto_server", *map(str, (port, calls, holds))]
        moto = Child("moto", command, servers.shell_environment(), logs / "moto.log")
        cleanup.callback(moto.kill)
        moto.wait_until(lambda: is_listening(port))
        yield servers
