import gc
import json
import os
from functools import cache
from pathlib import Path

import pytest
from hypothesis import settings

from cxmind.accounts.store import local_user
from cxmind.models.loading.files import find_model
from cxmind.models.versions import SMALL_MODEL, STARTER, resolve
from cxmind.workspace.workspace import Workspace
from cxmind_ui.cli import main
from tests.support.scripted import Desk

# The app, its worker and a browser share the cores, and torch's threads would spin while they wait for each other.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")

# With torch, transformers and Gradio loaded, each full collection walks millions of objects.
gc.set_threshold(50_000)

settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
settings.load_profile("repeatable")

SHARED = Path(os.environ.get("CXMIND_TEST_DATA") or Path(__file__).parents[2] / "shared")


@pytest.fixture(scope="session", autouse=True)
def away_from_the_users_workspace(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("CXMIND_")]:
            patch.delenv(name)
        patch.setenv("CXMIND_HOME", str(tmp_path_factory.mktemp("home") / "unused"))
        yield


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path / "workspace")


@pytest.fixture
def user(workspace):
    return local_user(workspace)


@pytest.fixture
def desk(workspace, user):
    return Desk(workspace, user)


@pytest.fixture(scope="session")
def shared():
    if not (SHARED / "radiographs").is_dir():
        pytest.skip(f"The public test data is not in {SHARED}; set CXMIND_TEST_DATA.")
    return SHARED


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """The folder of a tiny model of a family."""
    from tests.support.tiny import save_tiny

    return cache(lambda family="smolvlm": save_tiny(family, tmp_path_factory.mktemp("models") / "tiny"))


@pytest.fixture(scope="session")
def real_model():
    find_model(SMALL_MODEL).fetch(lambda *_: None)
    return SMALL_MODEL


@pytest.fixture(scope="session")
def starter():
    """The default model. It is never skipped, so that a run without it fails."""
    version = resolve(STARTER)
    for name in (version.base, version.tower.encoder):
        find_model(name).fetch(lambda *_: None)
    return STARTER


class Ran:
    def __init__(self, code, out, err):
        self.failed, self.out, self.err = bool(code), out, err + (code if isinstance(code, str) else "")

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cxmind(workspace, capsys, monkeypatch):
    """Runs the command on the test's workspace."""
    monkeypatch.setenv("CXMIND_HOME", str(workspace.folder))
    monkeypatch.setattr("cxmind_ui.commands.training.lower_priority", lambda: None)  # it would slow every later test

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main([*map(str, arguments)])
        return Ran(ended.value.code, *capsys.readouterr())

    return run
