import time

import pytest

from cxmind.accounts import logins, people
from cxmind.accounts.store import has_accounts, local_user
from cxmind.accounts.users import Details, Role
from cxmind.cases import triage
from cxmind.cases.store.cases import get_case
from cxmind.cases.worklist import get_worklist
from cxmind.errors import Conflict, Forbidden, InvalidInput, NotSignedIn, TooManyTries
from cxmind.team.batches import hand_out
from cxmind.workspace.workspace import Workspace
from tests.support.scripted import add_case
from tests.support.studies import PASSWORD, add_reader


def joined(workspace, user, name="Ada", role=Role.READER):
    login = logins.join(workspace, people.invite(workspace, user, Details(name, role)), PASSWORD)
    return logins.signed_in(workspace, login), login


def later(monkeypatch, seconds):
    then = time.time() + seconds
    monkeypatch.setattr(time, "time", lambda: then)


def test_a_link_works_once_and_neither_it_nor_the_password_is_stored(workspace, user):
    assert not has_accounts(workspace)
    link = people.invite(workspace, user, Details("Ada"))
    with pytest.raises(InvalidInput, match="10 to 256"):
        logins.join(workspace, link, "short")
    login = logins.join(workspace, link, PASSWORD)
    with pytest.raises(InvalidInput, match="has been used"):
        logins.join(workspace, link, PASSWORD)
    stored = b"".join(path.read_bytes() for path in workspace.folder.glob("cxmind.db*"))
    assert b"$argon2id$" in stored and not any(secret.encode() in stored for secret in (link, login, PASSWORD))
    assert has_accounts(workspace)


def test_logins_outlast_a_restart_and_logins_and_links_expire(workspace, user, monkeypatch):
    ada, login = joined(workspace, user)
    assert logins.signed_in(Workspace(workspace.folder), login) == ada
    later(monkeypatch, logins.LOGIN_SECONDS + 1)
    assert logins.signed_in(workspace, login) is None
    link = people.reset(workspace, user, ada.id)
    assert logins.link_holder(workspace, link).id == ada.id
    later(monkeypatch, logins.LINK_SECONDS + 1)
    with pytest.raises(InvalidInput, match="expired"):
        logins.link_holder(workspace, link)


def test_five_wrong_tries_lock_a_name_for_a_while_whether_or_not_it_exists(workspace, user, monkeypatch):
    joined(workspace, user)
    for name in ("ada", "nobody"):
        for _ in range(5):
            with pytest.raises(NotSignedIn, match="name or the password"):
                logins.sign_in(workspace, name, "not the password", "here")
        with pytest.raises(TooManyTries, match="15 minute"):
            logins.sign_in(workspace, name.upper(), PASSWORD, "elsewhere")
    later(monkeypatch, 901)
    assert logins.signed_in(workspace, logins.sign_in(workspace, "ADA", PASSWORD, "here")).name == "Ada"


def test_a_reset_or_a_deactivation_ends_the_logins(workspace, user):
    ada, old = joined(workspace, user)
    new = logins.join(workspace, people.reset(workspace, user, ada.id), "some other words")
    assert (logins.signed_in(workspace, old), logins.signed_in(workspace, new)) == (None, ada)
    people.set_active(workspace, user, ada.id, is_active=False)
    assert logins.signed_in(workspace, new) is None
    with pytest.raises(NotSignedIn):
        logins.sign_in(workspace, "Ada", "some other words", "here")


def test_the_first_administrator_takes_over_the_local_work_and_cannot_be_removed(workspace, user):
    logins.join(workspace, logins.first_link(workspace), PASSWORD, "Grace")
    assert logins.first_link(workspace) is None and local_user(workspace).id == user.id
    with pytest.raises(Conflict, match="only administrator"):
        people.set_active(workspace, user, user.id, is_active=False)
    with pytest.raises(Conflict, match="only administrator"):
        people.change(workspace, user, user.id, Details("Grace", Role.READER))


def test_a_coordinator_manages_readers_alone(workspace, user):
    coordinator, _ = joined(workspace, user, "Cora", Role.COORDINATOR)
    reader = add_reader(workspace, coordinator, "Rita", "North")
    add_reader(workspace, coordinator, "Remy", "NORTH")
    assert {one.centre for one in people.people(workspace, coordinator)} == {"", "North"}
    for action in (
        lambda: people.invite(workspace, coordinator, Details("Eve", Role.ADMINISTRATOR)),
        lambda: people.reset(workspace, coordinator, user.id),
        lambda: people.change(workspace, coordinator, reader.id, Details("Rita", Role.COORDINATOR)),
        lambda: people.people(workspace, reader),
    ):
        with pytest.raises(Forbidden):
            action()
    with pytest.raises(Conflict, match="taken"):
        add_reader(workspace, coordinator, "rita")


def test_a_hub_account_never_becomes_the_local_account_of_the_same_name(workspace, user):
    ada, _ = joined(workspace, user, role=Role.ADMINISTRATOR)
    first, second = (
        logins.signed_in(workspace, logins.sign_in_from_hub(workspace, "1234", "ada", role))
        for role in (Role.READER, Role.COORDINATOR)
    )
    assert first.id == second.id != ada.id and second.role is Role.COORDINATOR


def test_cases_are_handed_out_and_an_urgent_one_reaches_the_coordinator(workspace, user):
    cases, readers = [add_case(workspace, user) for _ in range(3)], [add_reader(workspace, user, n) for n in "AB"]
    hand_out(workspace, user, cases, [reader.id for reader in readers], share=True)
    assert [get_worklist(workspace, reader, None).total for reader in readers] == [2, 1]
    for action in (get_case, lambda *where: triage.flag_case(*where, "Tension")):
        with pytest.raises(Forbidden):
            action(workspace, readers[1], cases[0])
    triage.flag_case(workspace, readers[0], cases[0], "Tension")
    (flag,) = triage.open_flags(workspace, user)
    triage.close_flag(workspace, user, flag.id)
    assert (flag.reader, flag.note, triage.open_flags(workspace, user)) == ("A", "Tension", [])


def test_a_reset_ends_the_password_and_the_logins_at_once(workspace, user):
    login = logins.join(workspace, people.invite(workspace, user, Details("Ørsted")), PASSWORD)
    assert logins.sign_in(workspace, "ørsted", PASSWORD, "here")
    link = people.reset(workspace, user, people.named(workspace, "ØRSTED").id)
    assert logins.signed_in(workspace, login) is None and has_accounts(workspace)
    with pytest.raises(NotSignedIn):
        logins.sign_in(workspace, "Ørsted", PASSWORD, "here")
    assert logins.signed_in(workspace, logins.join(workspace, link, PASSWORD)).name == "Ørsted"
