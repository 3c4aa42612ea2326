"""What keeps a film out of studies and exports: text in its pixels that nobody has decided on, or damage."""

from collections.abc import Iterable

from cxmind.cases.records import FoundText
from cxmind.reasoning.boxes import Box
from cxmind.serial import from_json, to_json
from cxmind.workspace.workspace import Workspace


def is_held(workspace: Workspace, case_id: int) -> bool:
    sql = "SELECT 1 FROM held_images WHERE image_id IN (SELECT id FROM images WHERE case_id = ?)"
    return workspace.exists(sql, case_id)


def cause_of_hold(workspace: Workspace, image_ids: Iterable[int]) -> str | None:
    """A film that is plainly lost or cut off counts before any check has marked it."""
    sql = (
        "SELECT *, (SELECT cause FROM held_images WHERE image_id = id) FROM (SELECT id, content, width * height "
        "FROM images WHERE id = ?)"
    )
    for image_id in image_ids:
        for _, content, pixels, cause in workspace.db.execute(sql, (image_id,)).fetchall():
            if cause or workspace.films.plain_fault(content, pixels):
                return str(cause or "a damaged film")
    return None


def black_outs_of(workspace: Workspace, image_id: int) -> list[Box]:
    return [
        from_json(Box, one) for one in workspace.column("SELECT region FROM black_outs WHERE image_id = ?", image_id)
    ]


def insert_black_out(workspace: Workspace, content: str, region: Box) -> None:
    """For every image that has these pixels. Text that lies under it needs no decision any more."""
    workspace.execute("INSERT INTO black_outs SELECT id, ? FROM images WHERE content = ?", to_json(region), content)
    for row in workspace.rows(
        "SELECT burned_text.* FROM images JOIN burned_text ON image_id = images.id WHERE content = ?", content
    ):
        if (text := from_json(Box, row["region"])).shared_area(region) >= 0.999 * text.area:
            delete_text(workspace, row["id"])


def insert_text(workspace: Workspace, image_id: int, regions: Iterable[Box]) -> None:
    for region in regions:
        workspace.insert("burned_text", image_id=image_id, region=to_json(region))


def delete_text(workspace: Workspace, text_id: int) -> None:
    workspace.execute("DELETE FROM burned_text WHERE id = ?", text_id)


def text_in(workspace: Workspace, case_id: int) -> list[FoundText]:
    sql = "SELECT burned_text.* FROM images JOIN burned_text ON image_id = images.id WHERE case_id = ? ORDER BY 1"
    return [
        FoundText(row["id"], row["image_id"], from_json(Box, row["region"])) for row in workspace.rows(sql, case_id)
    ]


def cases_with_text(workspace: Workspace, most: int = -1) -> list[int]:
    sql = "SELECT DISTINCT case_id FROM burned_text CROSS JOIN images ON images.id = image_id LIMIT ?"
    return workspace.column(sql, most)
