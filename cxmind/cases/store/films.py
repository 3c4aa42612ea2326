"""What is known of a film beyond its pixels: its damage, its black-outs, and the text that is burned into it."""

from collections.abc import Iterable

from cxmind.cases.records import FoundText
from cxmind.imaging.covering import Text
from cxmind.reasoning.boxes import Box
from cxmind.serial import from_json, to_json
from cxmind.workspace.workspace import Workspace


def has_damaged_film(workspace: Workspace, image_ids: Iterable[int]) -> bool:
    """Return whether any of the images is marked as damaged, or has a file that is missing or truncated."""
    sql = "SELECT content, width * height, id IN (SELECT image_id FROM damaged_images) FROM images WHERE id = ?"
    return any(
        is_marked or workspace.films.plain_fault(content, pixels)
        for image_id in image_ids
        for content, pixels, is_marked in workspace.db.execute(sql, (image_id,)).fetchall()
    )


def black_outs_of(workspace: Workspace, image_id: int) -> list[Box]:
    return [
        from_json(Box, one) for one in workspace.column("SELECT region FROM black_outs WHERE image_id = ?", image_id)
    ]


def insert_black_out(workspace: Workspace, content: str, region: Box) -> None:
    """Record a black-out for every image with this pixel hash, and delete the records of text that it hides."""
    workspace.execute("INSERT INTO black_outs SELECT id, ? FROM images WHERE content = ?", to_json(region), content)
    for row in workspace.rows(
        "SELECT burned_text.* FROM images JOIN burned_text ON image_id = images.id WHERE content = ?", content
    ):
        if (text := from_json(Box, row["region"])).shared_area(region) >= 0.999 * text.area:
            workspace.execute("DELETE FROM burned_text WHERE id = ?", row["id"])


def is_searched(workspace: Workspace, image_id: int) -> bool:
    return workspace.exists("SELECT 1 FROM searched_images WHERE image_id = ?", image_id)


def put_text(workspace: Workspace, image_id: int, texts: Iterable[Text]) -> None:
    """Store the burned-in text found in the image, replacing any earlier results, and mark it as searched."""
    workspace.execute("DELETE FROM burned_text WHERE image_id = ?", image_id)
    workspace.insert("searched_images", image_id=image_id)
    for text in texts:
        workspace.insert("burned_text", image_id=image_id, region=to_json(text.region), in_overlay=text.in_overlay)


def set_cleared(workspace: Workspace, text_id: int, *, is_cleared: bool) -> None:
    workspace.update("burned_text", text_id, is_cleared=is_cleared)


def text_in(workspace: Workspace, image_id: int) -> list[FoundText]:
    return [
        FoundText(
            row["id"], image_id, Text(from_json(Box, row["region"]), bool(row["in_overlay"])), bool(row["is_cleared"])
        )
        for row in workspace.rows("SELECT * FROM burned_text WHERE image_id = ? ORDER BY id", image_id)
    ]


def unsearched_images(workspace: Workspace) -> list[int]:
    return workspace.column("SELECT id FROM images WHERE id NOT IN (SELECT image_id FROM searched_images)")


def cases_with_covered_text(workspace: Workspace, most: int = -1) -> list[int]:
    sql = "SELECT DISTINCT case_id FROM burned_text CROSS JOIN images ON images.id = image_id WHERE NOT is_cleared"
    return workspace.column(f"{sql} LIMIT ?", most)
