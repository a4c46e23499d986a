"""The trails that the functions write, and the site, on a stack."""

import json
import time

import requests

from fonds_stack.served import served
from stack import Stack


def test_a_record_is_followed_from_its_file_to_its_page(stack: Stack) -> None:
    stack.load(
        {"id": "a1", "source": "archive", "title": "Letters", "links": ["b1"]},
        {"id": "b1", "source": "library", "title": "Correspondence"},
    )
    # A function writes its trail after its work, so a load can finish first.
    for _ in range(60):
        counts = [stage["count"] for stage in stack.report("report")["all"]["latencies"]]
        if counts == [2] * 4:
            break
        time.sleep(0.5)
    assert counts == [2] * 4
    steps = [json.loads(line)["step"] for line in stack.fonds("--json", "trail", "b1").splitlines()]
    assert set(steps) == {"read", "merged", "embedded", "indexed"}

    with served(["--stack", stack.file], stack.operator_environment) as site:
        client = requests.Session()
        client.trust_env = False
        for address, expected in {
            "?q=correspondence": "Letters",
            "merging?id=b1": "a1 links to b1",
            "trail?id=b1": "Indexed",
            "problems": "is merged with",
            "status": "Read to indexed",
        }.items():
            assert expected in client.get(site + address, timeout=60).text
