"""Push films and a model's outputs to a server, make a batch, and keep a copy of the signed reviews in step.

    export CXMIND_URL=http://localhost:7860 CXMIND_TOKEN=cxm_...
    python sync.py push films/ outputs.jsonl my-model "Dr Ada"
    python sync.py pull reviews.json

It needs only httpx. Both commands can be run again at any time, and after any failure.
"""

import json
import os
import sys
import time
from pathlib import Path
from typing import Any
from urllib.parse import quote

import httpx

server = httpx.Client(
    base_url=f"{os.environ['CXMIND_URL'].rstrip('/')}/api/v1",
    headers={"Authorization": f"Bearer {os.environ['CXMIND_TOKEN']}"},
    timeout=300,
)


def call(method: str, path: str, **options: Any) -> Any:
    answer = server.request(method, path, **options)
    return answer.json() if answer.is_success else sys.exit(f"{path}: {answer.text}")


def push(films: str, outputs: str, model: str, *readers: str) -> None:
    cases = []
    for film in sorted(filter(Path.is_file, Path(films).iterdir())):
        for outcome in call("POST", "/films", content=film.read_bytes(), headers={"X-File-Name": quote(film.name)}):
            print(film.name, outcome["result"], outcome["reason"])
            cases += [int(outcome["case"])] if outcome["case"] else []

    job = call("POST", "/outputs", params={"model": model}, content=Path(outputs).read_bytes())
    while job["state"] == "running":
        time.sleep(1)
        job = call("GET", f"/jobs/{job['id']}")
    print(job["result"]["summary"] if job["state"] == "done" else sys.exit(job["detail"]))

    batch = call("PUT", f"/batches/{model}", json={"cases": cases, "readers": readers, "rules": {"model": model}})
    for share in batch["shares"]:
        print(f"{share['name']} has signed {share['signed']} of {share['assigned']}.")


def pull(file: str) -> None:
    path = Path(file)
    copy = json.loads(path.read_bytes()) if path.exists() else {"cursor": "", "cases": {}}
    feed: dict[str, Any] = {"has_more": True}
    while feed["has_more"]:
        feed = call("GET", "/changes", params={"cursor": copy["cursor"]})
        copy["cases"] |= {str(change["case_id"]): change["case"] for change in feed["changes"]}
        copy["cursor"] = feed["cursor"]
    # An erased case is null, and a case whose reviews were all reopened has none.
    copy["cases"] = {number: case for number, case in copy["cases"].items() if case and case["reviews"]}
    (new := path.with_suffix(".new")).write_text(json.dumps(copy, indent=1), encoding="utf-8")
    new.replace(path)
    print(f"Cases in the copy: {len(copy['cases'])}.")


if __name__ == "__main__":
    {"push": push, "pull": pull}[sys.argv[1]](*sys.argv[2:])  # type: ignore[operator]
