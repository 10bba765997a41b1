"""The guide's files are written and its commands run, in the order of the page."""

import shlex

import pytest

from tests.test_docs import ROOT, blocks


@pytest.mark.model
def test_the_guide_goes_from_red_to_green(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runs = []
    for block in blocks(ROOT / "docs/guides/rag.md"):
        if block.file:
            (tmp_path / block.file).write_text(block.content)
        elif block.prints:
            assert block.content.strip() in runs[-1].stdout
        else:
            command, _, code = block.content.partition("# exits")
            runs.append(cli(*shlex.split(command)[1:]))
            assert runs[-1].exit_code == int(code), runs[-1].output
    assert [run.exit_code for run in runs] == [1, 0]
    assert "FAIL  faithful" in runs[0].stdout
    assert "FAIL  context_recall" in runs[0].stdout
    assert "Win rate" in runs[1].stdout
    assert 'failures="0"' in (tmp_path / "junit.xml").read_text()
