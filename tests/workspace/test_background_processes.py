import subprocess
import sys

import pytest

from cxmind.models.options import ModelOptions
from cxmind.processes import python_environment
from cxmind.serial import to_json

ARGUMENTS = {
    "cxmind.models.worker_process": [],
    "cxmind.studies.generating": ["1", "1"],
    "training.jobs": ["1", "run", ""],
}


@pytest.mark.parametrize("module", ARGUMENTS)
def test_none_makes_a_wiped_workspace_anew(module, tmp_path, capfd):
    command = [sys.executable, "-m", module, tmp_path / "wiped", *ARGUMENTS[module]]
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=python_environment(), text=True) as process:
        print(to_json(ModelOptions(model="/no/model")), file=process.stdin, flush=True)
        process.wait(120)
    assert "no workspace" in capfd.readouterr().err and not (tmp_path / "wiped").exists()
