import json
import sys
from types import SimpleNamespace

import pytest

# These import what only a POSIX terminal has.
collect_ignore = (
    ["terminal.py", "gftui/app/test_terminals.py", "gftui/app/test_gestures.py"]
    if sys.platform == "win32"
    else []
)


@pytest.fixture(autouse=True)
def private_surroundings(tmp_path_factory, monkeypatch):
    """Journals go to a scratch folder, and the developer's own settings have no say."""
    state = str(tmp_path_factory.mktemp("state"))
    for name in ("XDG_STATE_HOME", "WIN_PD_OVERRIDE_LOCAL_APPDATA"):
        monkeypatch.setenv(name, state)
    monkeypatch.setenv("TERM", "xterm-256color")
    for name in ("NO_COLOR", "FORCE_COLOR", "GFTUI_THEME", "GFTUI_MARKERS"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs the command line in this process, in an empty folder."""
    from gftui.cli import main

    monkeypatch.chdir(tmp_path)

    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    def run(*words):
        code = main([str(word) for word in words])
        out, err = capsys.readouterr()
        parsed = json.loads(out, parse_constant=refuse) if "--json" in words and out else None
        return SimpleNamespace(code=code, out=out, err=err, json=parsed)

    return run
