import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from transformers.models.qwen2_vl.image_processing_qwen2_vl import smart_resize

from cxmind.errors import InvalidInput
from cxmind.models.profiles import load_profiles
from cxmind.reasoning.boxes import Box

PROFILES = load_profiles()
spans = st.lists(st.floats(0, 1), min_size=2, max_size=2, unique=True).map(sorted)
boxes = st.builds(lambda x, y: Box(x[0], y[0], x[1], y[1]), spans, spans)
sizes = st.tuples(st.integers(200, 5000), st.integers(200, 5000))
frames = st.builds(lambda profile, size: profile.frame_of(*size), st.sampled_from(list(PROFILES.values())), sizes)


@given(frames, boxes)
def test_a_box_survives_any_models_frame_to_within_its_grid(frame, box):
    back = frame.read(frame.write(box))
    assert max(abs(back.x1 - box.x1), abs(back.x2 - box.x2)) <= 1.51 / frame.width
    assert max(abs(back.y1 - box.y1), abs(back.y2 - box.y2)) <= 1.51 / frame.height


@given(frames, st.tuples(*[st.floats(-5000, 5000)] * 4))
def test_any_numbers_give_the_part_of_their_rectangle_that_lies_on_the_film(frame, numbers):
    box = frame.read(numbers)
    x1, y1, x2, y2 = (numbers[1], numbers[0], numbers[3], numbers[2]) if frame.y_first else numbers
    across = min(x2, frame.left + frame.width) - max(x1, frame.left)
    down = min(y2, frame.top + frame.height) - max(y1, frame.top)
    assert (box.area if box else 0) == pytest.approx(
        max(across, 0) * max(down, 0) / frame.width / frame.height, abs=1e-9
    )


@given(sizes, st.sampled_from(["qwen2_5-vl", "curv"]))
def test_qwens_frame_is_the_size_after_smart_resize(size, name):
    frame = PROFILES[name].frame_of(*size)
    assert (frame.height, frame.width) == smart_resize(size[1], size[0], 28, 3136, PROFILES[name].max_pixels)


@pytest.mark.parametrize("name", PROFILES)
@pytest.mark.parametrize("size", [(1500, 900), (700, 1200)])
def test_a_written_box_lies_on_the_same_pixels_in_the_picture_that_the_model_gets(name, size):
    profile, box = PROFILES[name], Box(0.1, 0.5, 0.4, 0.9)
    film = Image.new("L", size)
    film.paste(255, [round(value * size[index % 2]) for index, value in enumerate((0.1, 0.5, 0.4, 0.9))])
    picture = profile.prepare(film)
    a, b, c, d = profile.frame_of(*size).write(box)
    scale = np.tile(picture.size, 2) / profile.frame if profile.frame else 1
    written = np.array((b, a, d, c) if profile.y_first else (a, b, c, d)) * scale
    assert np.abs(written - picture.point(lambda grey: grey > 127).getbbox()).max() <= 2


@pytest.mark.parametrize("corners", [(0.5, 0, 0.5, 1), (0, 0, 1.1, 1), (-0.1, 0, 1, 1), (math.nan, 0, 1, 1)])
def test_an_invalid_box_cannot_exist(corners):
    with pytest.raises(InvalidInput, match="A box needs"):
        Box(*corners)
