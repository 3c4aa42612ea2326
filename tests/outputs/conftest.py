import json

import numpy as np
import pytest

from tests.support.films import noise, picture, write


@pytest.fixture
def films(cxmind, tmp_path):
    """a.png, b.png and c.png are cases 1 to 3. Each is 200 wide and 100 high."""
    for seed, name in enumerate("abc"):
        write(tmp_path / "films" / f"{name}.png", picture(noise(seed, (100, 200), 250).astype(np.uint8)))
    table = "image,id,split,centre,age,sex,view,scanner\n" + "".join(
        f"{name}.png,ID-{name},train,Leeds,6{seed},F,PA,GE\n" for seed, name in enumerate("abc")
    )
    write(tmp_path / "films" / "cases.csv", table)
    assert not cxmind("import", tmp_path / "films", "--keep-id", "--keep-columns").failed


@pytest.fixture
def bring(cxmind, films, tmp_path):
    """Imports a text, or rows as JSON lines."""

    def run(content, *flags, model="mine"):
        text = content if isinstance(content, str) else "".join(f"{json.dumps(row)}\n" for row in content)
        write(tmp_path / "results", text)
        return cxmind("outputs", "import", tmp_path / "results", "--model", model, *flags)

    return run
