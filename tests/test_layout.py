"""What import-linter cannot see."""

import ast
import re

from tests.support.serving import ROOT

STATEMENT = re.compile(r"(SELECT .* FROM|INSERT .*INTO|UPDATE \w+ SET|DELETE FROM)\b")
QUERIES = {"rows", "row", "column", "value", "exists", "execute", "insert", "update"}


def is_sql(node):
    if isinstance(node, ast.Attribute):
        return node.attr in QUERIES and ast.unparse(node.value).endswith("workspace")
    return isinstance(node, ast.Constant) and STATEMENT.match(str(node.value))


def test_sql_is_in_a_store_or_in_the_workspace_package():
    paths = [
        path.relative_to(ROOT)
        for name in ("cxmind*", "evaluation", "training")
        for path in ROOT.glob(f"{name}/**/*.py")
    ]
    with_sql = {path for path in paths if any(map(is_sql, ast.walk(ast.parse((ROOT / path).read_text()))))}
    assert with_sql and [path for path in with_sql if not {"store.py", "store", "workspace"} & set(path.parts)] == []
