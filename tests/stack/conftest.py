"""One deployment for the session, and an empty, running pipeline for each test."""

import shlex
import sys
from collections.abc import Iterator
from pathlib import Path

import pytest

from fonds_stack.deployment import Deployment, deployed
from fonds_stack.runtime_api import Function
from roles import refused_calls
from samples import CONFIG, SHADOW_CONFIG, Catalogue, catalogue_origin, read_catalogue
from stack import Stack, running_stack


def pytest_report_header() -> str:
    return f"catalogue: {catalogue_origin()}"


@pytest.fixture(scope="session")
def deployment(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Deployment]:
    with deployed(tmp_path_factory.mktemp("stack"), CONFIG, SHADOW_CONFIG) as deployment:
        yield deployment


@pytest.fixture
def stack(deployment: Deployment) -> Iterator[Stack]:
    """Fails its test afterwards if a function or the command did what AWS would refuse."""
    earlier = deployment.servers.calls.read()
    with running_stack(deployment, deployment.output("pipelines")[0]) as stack:
        yield stack
    refused = refused_calls(deployment, stack.calls() - earlier)
    assert [call for call in refused if call.resource not in stack.provoked_resources] == []


@pytest.fixture
def shadow(deployment: Deployment, stack: Stack) -> Iterator[Stack]:
    """A shadow of `stack`, which merges with the opposite precedence."""
    with running_stack(deployment, deployment.output("pipelines")[1]) as shadow:
        yield shadow


@pytest.fixture(scope="session")
def catalogue(tmp_path_factory: pytest.TempPathFactory) -> Catalogue:
    return read_catalogue(tmp_path_factory.mktemp("catalogue"))


@pytest.fixture
def scripted_function(tmp_path: Path) -> Function:
    bootstrap = tmp_path / "bootstrap"
    command = shlex.join([sys.executable, str(Path(__file__).with_name("scripted_function.py"))])
    bootstrap.write_text(f"#!/bin/sh\nexec {command}\n")
    bootstrap.chmod(0o755)
    return Function("scripted", "arn:scripted", bootstrap, {}, 3, 128, tmp_path / "scripted.log")
