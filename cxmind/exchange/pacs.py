"""A DICOMweb server: its address and credentials, and requests to it whose failures name no patient."""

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

from cxmind.accounts.access import require_administrator, require_coordinator
from cxmind.accounts.users import User
from cxmind.errors import CxMindError, InvalidInput, NotFound
from cxmind.serial import from_json, to_json
from cxmind.workspace.private import PACS, note_private
from cxmind.workspace.workspace import Workspace

SECONDS = 60
_PAGE = 200
_CREDENTIALS = "Ask an administrator to check its user and password"

# It quotes addresses, and a search's address holds what was searched for.
logging.getLogger("dicomweb_client").setLevel(logging.CRITICAL + 1)


class PacsError(CxMindError):
    """The PACS could not be reached, or would not do what was asked."""


@dataclass(frozen=True)
class Access:
    """With a `user`, the `secret` is their password. Without, it is a bearer token."""

    url: str
    user: str = field(default="", repr=False)
    secret: str = field(default="", repr=False)

    def checked(self) -> "Access":
        """Credentials that are written in the address are taken out of it."""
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
    """It replaces all that was there, so that old credentials never go to a new address."""
    require_administrator(user, "set the PACS")
    file, text = workspace.private / PACS, to_json(access.checked()) if access else ""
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
    """The workspace's PACS, or for an administrator any other, with CXMIND_PACS_USER and CXMIND_PACS_SECRET."""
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

    def store(self, datasets: Sequence[Dataset]) -> None:
        with self._failures():
            answer = self._client.store_instances(datasets)
        if failed := answer.get("FailedSOPSequence"):
            raise PacsError(
                f"The PACS at {self.host} would not store a report (reason {failed[0].get('FailureReason')})."
            )

    def _paged(self, search: Callable[..., list[Any]], key: str, **arguments: object) -> Iterator[Dataset]:
        """A full page is asked for again with a higher limit, since Orthanc 1.10 gives nothing at a filter's offset.

        A short one may be all that the server gives at a time, so it goes on by offset while there are new ones.
        """
        seen, limit, offset = set[str](), _PAGE, 0
        while True:
            with self._failures():
                page = search(limit=limit, offset=offset or None, **arguments)
                new = {uid: one for one in map(Dataset.from_json, page) if (uid := str(one[key].value)) not in seen}
            yield from new.values()
            seen |= new.keys()
            if len(page) >= limit:
                limit *= 4
            elif page and (new or not offset):
                offset += len(page)
            else:
                return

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
