"""`python -m cxmind_ui.schema` prints the JSON Schema of what the page and the server send each other.

`npm run check` turns it into the types that the page's modules are checked against.
"""

import json
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from cxmind.cases.records import FoundText, Patient
from cxmind.exchange.fetching import PacsStudy
from cxmind.review.acts import Act
from cxmind.review.history import PastAct
from cxmind.studies.marks import Mark
from cxmind.studies.rating import Invitation
from cxmind_ui.routes import (
    cases,
    comparing,
    entrance,
    exchange,
    importing,
    models,
    outputs,
    people,
    rating,
    reading,
    studies,
    system,
    team,
)
from evaluation.mrmc.sizing import Size
from evaluation.studies.export import Results
from evaluation.team.agreement import FindingAgreement

# The types that these hold come with them.
_SENT = (
    *(Act, Invitation, Mark, PastAct, Patient, Results, cases.Found, entrance.Entrance, importing.Line, models.Models),
    *(people.People, rating.ItemView, reading.News, reading.Opened, reading.Opening, reading.Session),
    *(studies.Studies, studies.StudyView, team.Team, comparing.CaseReads, FindingAgreement),
    *(system.System, FoundText, PacsStudy, Size, exchange.BoxPreview, outputs.OutputsPreview, outputs.FindingLists),
)


class _AsSent(GenerateJsonSchema):
    """The server writes every field, and a field's title would become a type of its own."""

    def field_is_required(self, field: Any, total: bool) -> bool:
        return True

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def default_schema(self, schema: Any) -> dict[str, Any]:
        return self.generate_inner(schema["schema"])


if __name__ == "__main__":
    _, schema = TypeAdapter.json_schemas(
        [(kind, "serialization", TypeAdapter(kind)) for kind in _SENT], schema_generator=_AsSent
    )
    print(json.dumps(schema | {"title": "Schema", "type": "object"}))
