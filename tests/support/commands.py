import json
from dataclasses import dataclass

import pytest

from hdforge.scripts.cli import main


@dataclass
class Outcome:
    status: int
    out: str
    err: str
    report: dict | None

    def refused(self, cause):
        """Exit 2 and one line that names `cause`."""
        return self.status == 2 and self.err.count("\n") == 1 and cause in self.err


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs `hdforge` with `--json`, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        path = tmp_path / "outcome.json"
        path.unlink(missing_ok=True)
        status = main([str(words[0]), "--json", str(path), *map(str, words[1:])])
        report = json.loads(path.read_text()) if path.exists() else None
        return Outcome(status, *capsys.readouterr(), report)

    return run
