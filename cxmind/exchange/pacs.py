"""The client of a PACS's DICOMweb server, and its stored address and credentials. Errors name no patient."""

import io
import logging
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import unquote, urlsplit

import requests
import retrying
from dicomweb_client.api import DICOMwebClient
from pydicom import Dataset
from pydicom.uid import generate_uid

from cxmind.accounts.access import require_administrator, require_coordinator
from cxmind.accounts.users import User
from cxmind.errors import CxMindError, InvalidInput, NotFound
from cxmind.serial import from_json, to_json
from cxmind.workspace.private import PACS, note_private
from cxmind.workspace.workspace import Workspace

SECONDS = 60
_PAGE = 200
_REFUSALS = (400, 409, 413, 415)  # of what was sent, so that the next review may still be taken
_ALREADY_STORED = (0x0111, 45070)  # DICOM's failure reason for a duplicate, and Azure's
_CREDENTIALS = "Ask an administrator to check its user and password"

# It quotes addresses, and a search's address holds what was searched for.
logging.getLogger("dicomweb_client").setLevel(logging.CRITICAL + 1)


class PacsError(CxMindError):
    """The PACS could not be reached, or would not do what was asked."""


@dataclass(frozen=True)
class Access:
    """A PACS's address and credentials. `secret` is the password of `user`, or with no user a bearer token."""

    url: str
    user: str = field(default="", repr=False)
    secret: str = field(default="", repr=False)

    def checked(self) -> "Access":
        """Return a validated copy, with any credentials in the address moved to `user` and `secret`."""
        try:
            parts = urlsplit(self.url.strip())
            if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or parts.query:
                raise ValueError
        except ValueError:
            raise InvalidInput("The PACS's address must look like https://host/dicom-web.") from None
        url = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl().rstrip("/")
        found = Access(url, self.user or unquote(parts.username or ""), self.secret or unquote(parts.password or ""))
        if not (found.user + found.secret).isprintable():
            raise InvalidInput("The PACS's user or password holds a line break. Copy it again.")
        return found


def set_access(workspace: Workspace, user: User, access: Access | None) -> None:
    """Store the PACS's address and credentials after testing them, or with None remove them.

    All that was set is replaced, so that old credentials never go to a new address.
    """
    require_administrator(user, "set the PACS")
    if access:
        Pacs(access := access.checked()).check()
    file, text = workspace.private / PACS, to_json(access) if access else ""
    file.unlink(missing_ok=True)
    if text:
        workspace.private.mkdir(mode=0o700, exist_ok=True)
        file.touch(0o600)
        file.write_text(text, encoding="utf-8")
    note_private(workspace, removed="" if text else PACS)


def stored_access(workspace: Workspace) -> Access | None:
    file = workspace.private / PACS
    return from_json(Access, file.read_bytes()) if file.exists() else None


def connect(workspace: Workspace, user: User, url: str | None = None) -> "Pacs":
    """Return a client for the workspace's PACS, or for the one at `url`.

    Only an administrator may give a `url`. Its credentials come from CXMIND_PACS_USER and CXMIND_PACS_SECRET.
    """
    require_coordinator(user, "use the PACS")
    access = stored_access(workspace)
    if url:
        require_administrator(user, "name a PACS")
        named = Access(url, os.environ.get("CXMIND_PACS_USER", ""), os.environ.get("CXMIND_PACS_SECRET", "")).checked()
        access = access if access and named == replace(access, user="", secret="") else named
    if access is None:
        raise NotFound("No PACS is set. An administrator can set one on the System page, or with `cxmind pacs set`.")
    return Pacs(access)


class Pacs:
    def __init__(self, access: Access) -> None:
        session, self.host = requests.Session(), urlsplit(access.url).netloc
        if access.user:
            session.auth = requests.auth.HTTPBasicAuth(access.user.encode(), access.secret.encode())
        elif access.secret:
            session.headers["Authorization"] = f"Bearer {access.secret}"
        session.hooks["response"].append(_drop_charset)
        self._client = DICOMwebClient(access.url, session, permissive_uid=True, timeout=SECONDS)
        self._client.set_http_retry_params(max_attempts=3, wait_exponential_multiplier=250)

    def studies(self, filters: dict[str, str], fields: Sequence[str]) -> Iterator[Dataset]:
        return self._paged(self._client.search_for_studies, "StudyInstanceUID", search_filters=filters, fields=fields)

    def series(self, study: str, fields: Sequence[str]) -> Iterator[Dataset]:
        return self._paged(self._client.search_for_series, "SeriesInstanceUID", study_instance_uid=study, fields=fields)

    def instances(self, study: str, series: str) -> Iterator[Dataset]:
        search = self._client.search_for_instances
        return self._paged(search, "SOPInstanceUID", study_instance_uid=study, series_instance_uid=series)

    def header(self, study: str, series: str, instance: str) -> Dataset:
        with self._failures():
            plain = self._client.retrieve_instance_metadata(study, series, instance)
            return Dataset.from_json(plain, bulk_data_uri_handler=lambda _: None)

    def fetch(self, study: str, series: str, instance: str) -> bytes:
        with self._failures():
            self._client.retrieve_instance(study, series, instance).save_as(file := io.BytesIO())
        return file.getvalue()

    def has_study(self, study: str) -> bool:
        with self._failures():
            found = self._client.search_for_studies(search_filters={"StudyInstanceUID": study}, limit=1)
            return any(Dataset.from_json(one).get("StudyInstanceUID") == study for one in found)

    def check(self) -> None:
        """Raises `PacsError` unless the server answers a search."""
        self.has_study(generate_uid())

    def store(self, datasets: Sequence[Dataset]) -> str:
        """Send DICOM objects to the PACS, and return its reason for refusing, or "" if it now has them all."""
        with self._failures():
            try:
                answer = self._client.store_instances(datasets)
            except requests.HTTPError as error:
                if error.response is None or error.response.status_code not in _REFUSALS:
                    raise
                is_json = "dicom+json" in error.response.headers.get("Content-Type", "")
                answer = Dataset.from_json(error.response.json()) if is_json else Dataset()
                if not answer.get("FailedSOPSequence"):
                    return f"status {error.response.status_code}"
        reasons = (one.get("FailureReason") for one in answer.get("FailedSOPSequence") or ())
        return next((f"reason {reason}" for reason in reasons if reason not in _ALREADY_STORED), "")

    def _paged(self, search: Callable[..., list[Any]], key: str, **arguments: object) -> Iterator[Dataset]:
        """Yield every result of a search once, paging by offset, since servers cap the limit: Azure's at 200.

        A server that cannot page, such as Orthanc 1.10 under a filter, is asked again with a higher limit.
        """
        seen = set[str]()

        def ask(limit: int, offset: int) -> tuple[int, list[Dataset]]:
            with self._failures():
                page = search(limit=limit, offset=offset or None, **arguments)
                new = {uid: one for one in map(Dataset.from_json, page) if (uid := str(one[key].value)) not in seen}
            seen.update(new)
            return len(page), list(new.values())

        offset, was_full, (count, new) = 0, False, ask(_PAGE, 0)
        while new:
            yield from new
            offset, was_full = offset + count, count >= _PAGE
            count, new = ask(_PAGE, offset)
        if was_full and (count or not ask(1, offset - 1)[0]):
            limit = count = _PAGE
            while count >= limit:
                count, new = ask(limit := limit * 4, 0)
                yield from new

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except requests.HTTPError as error:
            status = error.response.status_code if error.response is not None else 0
            advice = {401: _CREDENTIALS, 403: _CREDENTIALS, 404: "Check its address, which often ends in /dicom-web"}
            raise PacsError(
                f"The PACS at {self.host} answered {status}. {advice.get(status, 'Try again later')}."
            ) from None
        except requests.exceptions.SSLError:
            raise PacsError(
                f"The certificate of {self.host} is not trusted. Name its issuer's in REQUESTS_CA_BUNDLE."
            ) from None
        except (requests.Timeout, retrying.RetryError):
            raise PacsError(f"The PACS at {self.host} is busy, or did not answer in time. Try again later.") from None
        except (requests.ConnectionError, requests.exceptions.ChunkedEncodingError):
            raise PacsError(
                f"The PACS at {self.host} cannot be reached, or broke off. Check it, and try again."
            ) from None
        except Exception:  # the client and pydicom raise all kinds on an answer that is cut off, or is not DICOM
            raise PacsError(
                f"The answer of {self.host} is incomplete, or is not DICOMweb. Check its address."
            ) from None


def _drop_charset(response: requests.Response, **_: object) -> None:
    """Strip the charset from a JSON or XML response's Content-Type.

    dicomweb-client compares the whole header, and would treat a response with a charset as empty.
    """
    kind = response.headers.get("Content-Type", "").partition(";")[0].strip().lower()
    if kind.endswith(("json", "xml")):
        response.headers["Content-Type"] = kind
