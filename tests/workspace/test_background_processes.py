import pytest

from cxmind.models.options import ModelOptions
from cxmind.processes import start_python
from cxmind.serial import to_json

ARGUMENTS = {"cxmind.worker.process": [], "cxmind.jobs.running": [1]}


@pytest.mark.parametrize("module", ARGUMENTS)
def test_none_makes_a_wiped_workspace_anew(module, tmp_path, capfd):
    with start_python(module, tmp_path / "wiped", *ARGUMENTS[module]) as process:
        process.stdin.write(f"{to_json(ModelOptions(model='/no/model'))}\n".encode())
        process.stdin.flush()
        process.wait(120)
    assert "no workspace" in capfd.readouterr().err and not (tmp_path / "wiped").exists()
