"""Runs the whole stack on this machine until interrupted."""

import argparse
import fcntl
import os
import shlex
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from .deployment import Deployment, binary, deployed
from .pipeline import Pipeline
from .poller import Delivery
from .processes import StackError, run_main

READY = """\
Ready. In another terminal:

  . {folder}/env
  {fonds} load FILE
  {fonds} search WORDS

Index    {index_url}
Input    s3://{input_bucket}/{input_prefix}<source>/ at {endpoint_url}
Logs     {folder}/logs

Ctrl-C stops everything and discards the data.
"""


def print_delivery(delivery: Delivery) -> None:
    queue = delivery.records[0]["eventSourceARN"].split(":")[-1]
    line = f"{queue}: {len(delivery.records)} messages in {delivery.seconds:.2f} s"
    if delivery.failed:
        line += (
            f"; {delivery.error or f'{len(delivery.failed)} failed'}; see {delivery.function.log}"
        )
    print(line, flush=True)


def write_environments(deployment: Deployment, primary: Pipeline) -> None:
    """`env` is for a shell, and `functions.env` for `cargo lambda watch --env-file`."""
    shell = deployment.servers.aws_environment() | {"FONDS_STACK": str(deployment.stack_file)}
    exports = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in shell.items())
    (deployment.folder / "env").write_text(f"unset AWS_PROFILE AWS_SESSION_TOKEN\n{exports}")

    union: dict[str, str] = {}
    for function in primary.functions.values():
        union |= function.environment
    union |= deployment.servers.aws_environment()
    # The ingestor's sample belongs to no state, so it must not write to the pipeline's index.
    union["FONDS_INDEX_URL"] = f"{deployment.servers.opensearch.url}/samples"
    lines = "".join(f"{name}={value}\n" for name, value in sorted(union.items()))
    (deployment.folder / "functions.env").write_text(lines)


def read_config(path: str) -> str:
    try:
        return Path(path).read_text()
    except OSError as error:
        raise argparse.ArgumentTypeError(f"cannot read {path}: {error.strerror}") from error


@contextmanager
def sole_use_of(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise StackError(f"a stack is already running in {folder}; stop it first") from error
        yield


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path(".local"), help="for outputs and logs")
    parser.add_argument("--config", type=read_config, help="the merge configuration")
    parser.add_argument("--shadow-config", type=read_config, help="also run a shadow with this one")
    arguments = parser.parse_args()

    with ExitStack() as running:
        running.enter_context(sole_use_of(arguments.folder))
        print("Starting OpenSearch and moto, and applying infra/local (about 90 s)", flush=True)
        deployment = running.enter_context(
            deployed(arguments.folder, arguments.config or "", arguments.shadow_config)
        )
        pipelines = [
            running.enter_context(Pipeline(deployment, outputs, print_delivery))
            for outputs in deployment.output("pipelines")
        ]
        write_environments(deployment, pipelines[0])
        paths = {
            "folder": os.path.relpath(deployment.folder),
            "fonds": os.path.relpath(binary("fonds")),
        }
        print(READY.format_map(pipelines[0].fonds | paths), flush=True)
        while True:
            for pipeline in pipelines:
                pipeline.tend()
            time.sleep(1)


if __name__ == "__main__":
    run_main(main)
