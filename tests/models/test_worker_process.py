import subprocess
import sys

from cxmind.models.options import ModelOptions
from cxmind.processes import python_environment
from cxmind.serial import to_json


def test_a_worker_never_makes_a_wiped_workspace_anew(tmp_path):
    command = [sys.executable, "-m", "cxmind.models.worker_process", tmp_path / "wiped"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=python_environment(), text=True) as worker:
        print(to_json(ModelOptions(model="/no/model")), file=worker.stdin, flush=True)
        worker.wait(30)
    assert not (tmp_path / "wiped").exists()
