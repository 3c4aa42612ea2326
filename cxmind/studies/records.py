"""Studies as the workspace records them."""

from dataclasses import dataclass
from enum import StrEnum

from cxmind.accounts.users import User, require_coordinator
from cxmind.errors import Conflict, NotFound
from cxmind.processes import alive
from cxmind.reasoning.context import Context
from cxmind.serial import from_json, from_plain
from cxmind.studies.blinding import Output, Parts
from cxmind.studies.design import Design
from cxmind.workspace.workspace import Workspace, now


class State(StrEnum):
    DRAFT = "draft"
    RUNNING = "running"
    CLOSED = "closed"
    UNBLINDED = "unblinded"


class Standing(StrEnum):
    ACTIVE = "active"
    WITHDRAWN = "withdrawn"  # the ratings so far count
    EXCLUDED = "excluded"  # they do not


@dataclass(frozen=True)
class Job:
    """The process that generates a draft's outputs. `problem` is why it stopped early."""

    pid: int = 0
    started: float = 0
    problem: str = ""

    @property
    def is_running(self) -> bool:
        return bool(self.pid and alive(self.pid, self.started))


@dataclass(frozen=True)
class Study:
    id: int
    state: State
    design: Design
    is_joined: bool
    site: str
    cases_hash: str | None
    parts: Parts | None
    used_erased_patient: bool
    job: Job


@dataclass(frozen=True)
class StudyCase:
    case_id: int
    is_practice: bool
    context: Context
    truth: tuple[str, ...] | None


@dataclass(frozen=True)
class StudyReader:
    """From the launch on, the centre and the experience are those that the account had then."""

    id: int
    user_id: int
    name: str
    pseudonym: int | None
    centre: str
    experience: int | None
    standing: Standing
    consented_at: str | None
    is_usable: bool


@dataclass(frozen=True)
class Event:
    time: str
    user: str
    deed: str


def get_study(workspace: Workspace, user: User, study_id: int, *states: State) -> Study:
    """For a coordinator. With `states`, it must be in one of them."""
    require_coordinator(user, "manage a study")
    study = load_study(workspace, study_id)
    if states and study.state not in states:
        raise Conflict(f"This study is {study.state}. That can be done only while it is {' or '.join(states)}.")
    return study


def load_study(workspace: Workspace, study_id: int) -> Study:
    """For callers that have already checked access."""
    row = workspace.row("SELECT * FROM studies WHERE id = ?", study_id)
    if row is None:
        raise NotFound(f"There is no study {study_id}.")
    return Study(
        study_id,
        State(row["state"]),
        from_json(Design, row["design"]),
        bool(row["is_joined"]),
        row["site"],
        row["cases_hash"],
        row["parts"] and from_json(Parts, row["parts"]),
        bool(row["used_erased_patient"]),
        from_json(Job, row["job"]),
    )


def all_studies(workspace: Workspace, user: User) -> list[Study]:
    require_coordinator(user, "see every study")
    return [load_study(workspace, study_id) for study_id in workspace.column("SELECT id FROM studies ORDER BY id DESC")]


def cases_of(workspace: Workspace, study_id: int, case_id: int | None = None) -> list[StudyCase]:
    sql = (
        f"SELECT * FROM study_cases WHERE study_id = ? AND {'case_id = ?' if case_id else '? ISNULL'} ORDER BY case_id"
    )
    return [
        StudyCase(
            row["case_id"],
            bool(row["is_practice"]),
            from_json(Context, row["context"]),
            from_json(tuple[str, ...], row["truth"]) if row["truth"] else None,
        )
        for row in workspace.rows(sql, study_id, case_id)
    ]


def outputs_of(workspace: Workspace, study_id: int, case_id: int | None = None) -> dict[tuple[int, str], Output]:
    """By case and arm's key."""
    sql = f"SELECT * FROM study_outputs WHERE study_id = ? AND {'case_id = ?' if case_id else '? ISNULL'} ORDER BY 2, 3"
    rows = workspace.rows(sql, study_id, case_id)
    return {(row["case_id"], row["arm"]): from_json(Output, row["output"]) for row in rows}


def seen_in_training(workspace: Workspace, study: Study) -> dict[str, list[int]]:
    """By arm's name, the cases whose patients its model was trained on in this workspace. Other arms are left out."""
    sql = (
        "SELECT case_id FROM study_cases JOIN cases ON cases.id = case_id JOIN model_patients USING (patient_id) "
        "WHERE study_id = ? AND model_version = ?"
    )
    return {arm.name: seen for arm in study.design.arms if (seen := workspace.column(sql, study.id, arm.model))}


def readers_of(workspace: Workspace, study_id: int) -> list[StudyReader]:
    rows = workspace.rows(
        "SELECT own.id, user_id, name, pseudonym, coalesce(own.centre, users.centre) AS centre, "
        "iif(pseudonym, own.experience, users.experience) AS experience, standing, consented_at, "
        "is_active AND role = 'reader' AS is_usable "
        "FROM study_readers own JOIN users ON users.id = user_id WHERE study_id = ? ORDER BY centre, own.id",
        study_id,
    )
    return from_plain(list[StudyReader], rows)


def log(workspace: Workspace, user: User, study_id: int, deed: str) -> None:
    """A deed names a reader only by pseudonym, since the log is exported."""
    workspace.insert("study_log", study_id=study_id, user_id=user.id, deed=deed, created_at=now())


def log_of(workspace: Workspace, study_id: int) -> list[Event]:
    sql = (
        "SELECT created_at AS time, name AS user, deed FROM study_log JOIN users ON users.id = user_id "
        "WHERE study_id = ? ORDER BY study_log.id"
    )
    return [Event(**row) for row in workspace.rows(sql, study_id)]
