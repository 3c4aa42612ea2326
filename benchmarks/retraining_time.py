"""Retraining's time against the first release's: python -m benchmarks.retraining_time CXR [CASES]

The release, which is taken from git, replays the five readers on some training films. Then each side runs its own
`corrections` recipe on a copy of that workspace, from the command line and the first starter.
"""

import os
import resource
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.common import checked_out_release, show
from tests.support.serving import ROOT

_REPLAY = """
import sys
from pathlib import Path
from benchmarks.flywheel import Flywheel
wheel = Flywheel(Path(sys.argv[1]), Path(sys.argv[2]))
del wheel.train[int(sys.argv[3]):]
wheel.replay()
"""


def processor_seconds(tree: Path, *arguments: object) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command, settings = [sys.executable, *map(str, arguments)], os.environ | {"PYTHONPATH": str(tree)}
    subprocess.run(command, cwd=tree, env=settings, check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main(cxr: str, cases: str = "237") -> None:
    with TemporaryDirectory() as name:
        scratch, seconds = Path(name), []
        release = checked_out_release(scratch)
        processor_seconds(release, "-c", _REPLAY, Path(cxr).resolve(), scratch, cases)
        for index, tree in enumerate((ROOT, release)):
            home = shutil.copytree(scratch / "replay", scratch / str(index))
            command = "-m", "cxmind_ui", "train", "corrections", "--model", "starter", "--workspace", home
            seconds.append(processor_seconds(tree, *command))
    ours, theirs = seconds
    show(f"retraining on {cases} cases", f"{ours / theirs:.2f} ({ours:.0f} s against {theirs:.0f} s)", "a third")


if __name__ == "__main__":
    main(*sys.argv[1:])
