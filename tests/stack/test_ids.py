"""The loader and the command give a finding aid's components the same ids."""

from pathlib import Path

from samples import finding_aid
from stack import Stack


def test_ids_are_carried_through_the_loader_and_the_command(stack: Stack, tmp_path: Path) -> None:
    stack.put_input("aids/first.xml", finding_aid("Case files"))
    stack.put_input("aids/second.xml", finding_aid("Patients"))
    stack.wait_until_idle()
    assert len(stack.export()) == 3

    third = tmp_path / "third.xml"
    third.write_text(finding_aid("Admissions"))
    stack.fonds("load", "--source", "aids", str(third))
    assert len(stack.export()) == 3
    assert "Admissions" in stack.fonds("tree", "aids/ms1")
