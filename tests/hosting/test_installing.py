import json
import os
import subprocess
import sys

import pytest

from cxmind.cases.importing import SAMPLE
from tests.support.films import write
from tests.support.serving import ROOT, App


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_works_outside_the_checkout_and_offline(starter, tmp_path, source):
    """The dependencies are this environment's; the project is the installed copy, which comes first on the path."""
    pip, site = [sys.executable, "-m", "pip", "-q"], tmp_path / "site"
    if source == "wheel":
        subprocess.run([*pip, "wheel", "--no-deps", "-w", tmp_path, ROOT], check=True)
    wanted = next(tmp_path.glob("*.whl"), f"git+{ROOT.as_uri()}")
    subprocess.run([*pip, "install", "--no-deps", "--target", site, wanted], check=True)
    write(tmp_path / "work/training/__init__.py", "raise SystemExit('the folder of the user was imported')")
    command, environment = site / "bin/cxmind", os.environ | {"PYTHONPATH": str(site), "HF_HUB_OFFLINE": "1"}
    assert (site / "cxmind/_assets/starter/adapter_model.safetensors").is_file()

    read = subprocess.run(
        [command, "read", SAMPLE, "--json"], cwd=tmp_path / "work", env=environment, capture_output=True, check=True
    )
    (trace,) = json.loads(read.stdout)
    assert trace["model"] == "starter-4" and trace["checkpoints"][1]["boxes"]
    with App(tmp_path / "work/workspace", environment=environment, start=[command, "serve"]) as app:
        assert (
            app.ready().model()["name"] == "starter-4" and "class Viewer" in app.api.get("static/viewer/viewer.js").text
        )
