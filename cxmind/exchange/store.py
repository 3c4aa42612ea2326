"""The SQL of what has been fetched from a PACS. Callers hold the transaction."""

from cxmind.cases.records import StoredImage
from cxmind.cases.store.cases import load_image
from cxmind.workspace.workspace import Workspace


def fetched_image(workspace: Workspace, instance: str) -> StoredImage | None:
    """Return the image already fetched for this DICOM instance, unless it is marked as damaged."""
    sql = "SELECT image_id FROM fetched WHERE instance = ? AND image_id NOT IN (SELECT image_id FROM damaged_images)"
    return load_image(workspace, image_id) if (image_id := workspace.value(sql, instance)) else None


def put_fetched(workspace: Workspace, instance: str, image_id: int) -> None:
    workspace.execute("INSERT OR REPLACE INTO fetched SELECT ?, id FROM images WHERE id = ?", instance, image_id)
