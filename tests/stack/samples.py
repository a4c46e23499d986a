"""The catalogue that the tests load, and the documents that it must give."""

import gzip
import json
import os
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any

from command import run_fonds
from fonds_stack.deployment import REPOSITORY

CONFIG = 'precedence = ["archive", "library"]\n'
SHADOW_CONFIG = 'precedence = ["library", "archive"]\n'
SAMPLES = os.environ.get("FONDS_SAMPLES")

Documents = dict[str, dict[str, Any]]


@dataclass(frozen=True)
class Catalogue:
    file: Path
    documents: Documents

    def assert_equals(self, found: Documents) -> None:
        """Shows one difference: pytest's own comparison of thousands takes minutes."""
        ids = self.documents.keys() | found.keys()
        wrong = sorted(id for id in ids if found.get(id) != self.documents.get(id))
        if wrong:
            id = wrong[0]
            got, expected = found.get(id), self.documents.get(id)
            raise AssertionError(f"{len(wrong)} documents differ; {id} is {got}, not {expected}")


def as_lines(*records: dict[str, Any]) -> str:
    return "".join(json.dumps(record) + "\n" for record in records)


def large_file(record: dict[str, Any]) -> str:
    """One record and 10 MB of blank lines, which the loader forwards to its second queue."""
    return as_lines(record) + (" " * 999 + "\n") * 10_000


def by_id(lines: str) -> Documents:
    documents = [json.loads(line, parse_float=Decimal) for line in lines.split("\n") if line]
    indexed = {document["id"]: document for document in documents}
    assert len(indexed) == len(documents), "an id has two documents"
    return indexed


def catalogue_origin() -> str:
    if SAMPLES:
        return f"records.jsonl in {SAMPLES}"
    return "examples/catalogue.jsonl, held against an embedded load (FONDS_SAMPLES is not set)"


def read_catalogue(scratch: Path) -> Catalogue:
    if SAMPLES:
        expected = gzip.decompress((Path(SAMPLES) / "records.expected.jsonl.gz").read_bytes())
        return Catalogue(Path(SAMPLES).resolve() / "records.jsonl", by_id(expected.decode()))

    file = REPOSITORY / "examples/catalogue.jsonl"
    return Catalogue(file, embedded_documents(scratch, file))


def embedded_documents(scratch: Path, *files: Path) -> Documents:
    """What the embedded default makes of these files, loaded in order."""
    (scratch / "fonds.toml").write_text(CONFIG)
    for file in files:
        run_fonds(["--config", "fonds.toml", "load", file], scratch)
    documents = by_id(run_fonds(["export"], scratch))
    assert documents
    return documents


def finding_aid(series: str) -> str:
    """A finding aid whose components have no ids: a series with this title, and one file in it."""
    file = "<c><did><unittitle>Register</unittitle></did></c>"
    components = f"<dsc><c><did><unittitle>{series}</unittitle></did>{file}</c></dsc>"
    return f"<ead><eadheader><eadid>ms1</eadid></eadheader><archdesc>{components}</archdesc></ead>"
