"""A workspace's record of its damage: the last check's result, and the images that are marked as damaged."""

from collections.abc import Sequence
from dataclasses import dataclass

from cxmind.serial import from_json, to_json
from cxmind.words import case_number
from cxmind.workspace.checking import Damage
from cxmind.workspace.films import film_file
from cxmind.workspace.workspace import Workspace, now

_MOST_SHOWN = 200


@dataclass(frozen=True)
class Health:
    """When the workspace was last checked, and the damage that is known.

    `damaged` has what that check found in files other than images, and then up to `_MOST_SHOWN` of the images that are
    now marked as damaged.
    """

    checked_at: str | None = None
    damaged: tuple[Damage, ...] = ()


def record_damage(workspace: Workspace, found: Sequence[Damage]) -> None:
    """Store the damage that a full check has found, in place of all that was recorded before."""
    others = tuple(damage for damage in found if damage.image is None)[:_MOST_SHOWN]
    with workspace.writing():
        workspace.execute("DELETE FROM damaged_images")
        for damage in (damage for damage in found if damage.image is not None):
            sql = "INSERT OR REPLACE INTO damaged_images SELECT id, ? FROM images WHERE id = ?"
            workspace.execute(sql, damage.reason, damage.image)
        workspace.store_setting("last_check", to_json(Health(now(), others)))
        workspace.count_a_change()


def mark_film(workspace: Workspace, content: str, reason: str | None) -> None:
    """Mark every image that has this film as damaged or, without a reason, clear their marks."""
    with workspace.writing():
        workspace.execute(
            "DELETE FROM damaged_images WHERE image_id IN (SELECT id FROM images WHERE content = ?)", content
        )
        if reason:
            workspace.execute("INSERT INTO damaged_images SELECT id, ? FROM images WHERE content = ?", reason, content)


def health(workspace: Workspace) -> Health:
    last = from_json(Health, workspace.setting("last_check") or "{}")
    rows = workspace.rows("SELECT * FROM damaged_images JOIN images ON id = image_id LIMIT ?", _MOST_SHOWN)
    marked = (Damage(row["reason"], film_file(row["content"]), case_number(row["case_id"]), row["id"]) for row in rows)
    return Health(last.checked_at, (*last.damaged, *marked))
