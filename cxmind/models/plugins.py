"""Models that other packages add, through the entry point group `cxmind.models`.

Users name a plug-in as NAME or NAME:ARGUMENT. Its entry point is a function that takes ARGUMENT, the `ModelOptions` and
the `Vocabulary`, and returns a `Model`.
"""

from functools import cache
from importlib.metadata import EntryPoint, entry_points

GROUP = "cxmind.models"
_BUILT_IN = EntryPoint("xrv", "cxmind.models.detectors.xrv:open_xrv", GROUP)


def find_plugin(reference: str) -> EntryPoint | None:
    return _installed().get(reference.partition(":")[0])


@cache
def _installed() -> dict[str, EntryPoint]:
    return {one.name: one for one in (_BUILT_IN, *entry_points(group=GROUP))}
