"""Which build of torch a first run asks for."""

import os
import shutil
import subprocess
import zipfile

import pytest

from tests.support.serving import ROOT


@pytest.mark.skipif(bool(shutil.which("nvidia-smi")) or os.uname().sysname != "Linux", reason="It is for Linux CPUs.")
@pytest.mark.parametrize(
    ("offered", "asked"), [(["0.99.0+cpu", "0.23.1", "0.23.0+cpu"], "torchvision==0.23.0+cpu"), (["0.23.1"], "")]
)
def test_the_cpu_build_is_taken_where_the_index_offers_one(tmp_path, offered, asked):
    for version in offered:
        with zipfile.ZipFile(tmp_path / f"torchvision-{version}-py3-none-any.whl", "w") as wheel:
            info = f"torchvision-{version}.dist-info"
            wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: torchvision\nVersion: {version}\n")
            wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
    settings = os.environ | {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(tmp_path)}
    command = ["bash", "-c", "set -euo pipefail; . scripts/set-up; echo $(cpu_build)"]
    assert subprocess.check_output(command, cwd=ROOT, env=settings, text=True).strip() == asked
