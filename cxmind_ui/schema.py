"""`python -m cxmind_ui.schema` prints the page's routes, from their OpenAPI document, as one JSON Schema.

`npm run check` turns that into the types that the page's modules, and each of their requests, are checked against.
"""

import json
from typing import Any

from fastapi.openapi.utils import get_openapi

from cxmind_ui.routes.common import PREFIX
from cxmind_ui.server import page_routes


def _record(fields: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": fields}


def _json_of(message: dict[str, Any]) -> dict[str, Any]:
    return next((one.get("schema", {}) for one in message.get("content", {}).values()), {})


def _pattern(path: str, operation: dict[str, Any]) -> str:
    """Return a route's path without its prefix, with `{number}` or `{string}` for each parameter."""
    for one in operation.get("parameters", ()):
        path = path.replace(f"{{{one['name']}}}", "{number}" if one["schema"].get("type") == "integer" else "{string}")
    return path.removeprefix(f"{PREFIX}/")


def _as_sent(schema: Any, *, are_names: bool = False) -> Any:
    """Return a JSON Schema with every property required, and without titles or defaults.

    The server writes every field, and a title or a default beside a `$ref` would generate a type of its own.
    `are_names` says that the keys of `schema` are property names, not keywords.
    """
    if isinstance(schema, list):
        return list(map(_as_sent, schema))
    if not isinstance(schema, dict):
        return schema
    kept = (key for key in schema if are_names or key not in ("title", "default"))
    own = {key: _as_sent(schema[key], are_names=key == "properties" and not are_names) for key in kept}
    return own | {"required": list(own["properties"])} if "properties" in own and not are_names else own


def page_schema() -> dict[str, Any]:
    document = get_openapi(title="Page", version="1", routes=page_routes(), separate_input_output_schemas=False)
    routes: dict[str, dict[str, Any]] = {"get": {}, "post": {}}
    for path, methods in document["paths"].items():
        for method, one in methods.items():
            sent = {"body": _json_of(one.get("requestBody", {})), "answer": _json_of(one["responses"]["200"])}
            sent["answer"] = sent["answer"] or {"type": "null"}
            routes[method][_pattern(path, one)] = _record(sent)
    schema = _record({method: _record(own) for method, own in routes.items()})
    whole = _as_sent(schema | {"$defs": document["components"]["schemas"]}) | {"title": "Routes"}
    plain: dict[str, Any] = json.loads(json.dumps(whole).replace("#/components/schemas/", "#/$defs/"))
    return plain


if __name__ == "__main__":
    print(json.dumps(page_schema()))
