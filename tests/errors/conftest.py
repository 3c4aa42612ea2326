import numpy as np
import pytest

from tests.support.films import noise, picture, write

# Each film's reference, and the probabilities of Effusion and Mass from the models "old" and "new".
FILMS = {
    "a": ("Effusion", (0.9, 0.1), (0.9, 0.1)),
    "b": ("Effusion", (0.2, 0.1), (0.8, 0.1)),
    "c": ("Effusion|Mass", (0.7, 0.3), (0.7, 0.4)),
    "d": ("No Finding", (0.6, 0.1), (0.1, 0.1)),
    "e": ("No Finding", (0.1, 0.1), (0.1, 0.7)),
    "f": ("Mass", (0.1, 0.9), (0.1, 0.9)),
    "g": ("", (0.49, 0.1), (0.9, 0.1)),
    "h": ("", (0.02, 0.02), (0.02, 0.02)),
}


@pytest.fixture
def two_models(cxmind, tmp_path):
    """Cases 1 to 8. The first three are from Leeds, and the last two have no reference."""
    rows = []
    for number, (name, (findings, *_)) in enumerate(FILMS.items()):
        write(tmp_path / "films" / f"{name}.png", picture(noise(number, (100, 100), 250).astype(np.uint8)))
        place = "Leeds" if number < 3 else "York"
        rows.append(f"{name}.png,{findings},train,{place},{30 + 6 * number},{'FM'[number % 2]},{number * 1.5}\n")
    write(tmp_path / "films/cases.csv", "image,findings,split,centre,age,sex,dose\n" + "".join(rows))
    assert not cxmind("import", tmp_path / "films", "--keep-columns").failed
    for place, model in enumerate(("old", "new"), 1):
        scores = "".join(f"{name}.png,{own[place][0]},{own[place][1]}\n" for name, own in FILMS.items())
        file = write(tmp_path / f"{model}.csv", f"image,Effusion,Mass\n{scores}")
        assert not cxmind("outputs", "import", file, "--model", model).failed
