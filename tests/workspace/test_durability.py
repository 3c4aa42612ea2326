"""Saves, imports and erasures, among kills, takeovers and a mount that comes and goes at any moment."""

import gzip
import random
import shutil

import pytest

from cxmind.accounts.store import local_user
from cxmind.cases.editing import black_out, erase_patient
from cxmind.cases.table import CaseRow
from cxmind.errors import NotDurable
from cxmind.reasoning.boxes import Box
from cxmind.team.discussion import NewComment, add_comment
from cxmind.workspace import claim, states
from cxmind.workspace.checking import file_damage
from cxmind.workspace.mirror import Mirror
from tests.support.scripted import add_case


class Killed(BaseException):
    pass


class World:
    """It remembers what was acknowledged. A fault may strike before or after any look at the claim or any state."""

    def __init__(self, folder, seed, monkeypatch):
        self.folder, self.rng, self.count = folder, random.Random(seed), 0
        self.bucket, self.away = folder / "bucket", folder / "away"
        self.bucket.mkdir()
        self.comments, self.cases, self.erased, self.fuse = {}, set(), set(), None
        self.server, self.stale = Mirror(self.new_home(), self.bucket), []
        self.server.copy()
        for module, name in ((claim, "require"), (states, "write_state")):
            monkeypatch.setattr(module, name, self.interrupted(getattr(module, name)))

    def new_home(self):
        self.count += 1
        return self.folder / f"home-{self.count}"

    def interrupted(self, function):
        def call(*arguments):
            self.tick()
            function(*arguments)
            self.tick()

        return call

    def tick(self):
        if self.fuse and self.rng.random() < 0.15:
            fault, self.fuse = self.fuse, None
            fault()

    def unmount(self):
        if not self.away.exists():
            self.bucket.rename(self.away)
            if self.rng.random() < 0.5:
                self.bucket.mkdir()  # the mount point stays

    def mount(self):
        if self.away.exists():
            if self.bucket.exists():
                assert not [one for one in self.bucket.rglob("*") if one.is_file()]
                shutil.rmtree(self.bucket)
            self.away.rename(self.bucket)

    def take_over(self):
        self.mount()
        self.stale.append(self.server)
        self.server = Mirror(self.new_home(), self.bucket)
        self.check()

    def kill(self):
        raise Killed

    def restart(self):
        """On the same disk, or on a wiped one."""
        self.mount()
        self.server.close()
        self.server = Mirror(self.server.workspace.folder if self.rng.random() < 0.5 else self.new_home(), self.bucket)
        self.check()

    def act(self):
        server = self.rng.choice([*self.stale[-1:], *[self.server] * 4])
        workspace, user = server.workspace, local_user(server.workspace)
        own = workspace.rows(
            "SELECT cases.id, label, patient_id, images.id AS image FROM cases JOIN images ON case_id = cases.id"
        )
        case, name = own and self.rng.choice(own), f"name-{self.rng.getrandbits(64):x}"
        kind = self.rng.choice(["import"] * 2 + (["save"] * 5 + ["erase", "black out"] if own else []))
        if kind == "import":
            add_case(workspace, user, CaseRow(label=name))
        elif kind == "save":
            add_comment(workspace, user, case["id"], NewComment(name, name))
        elif kind == "black out":
            black_out(workspace, user, case["image"], Box(0, 0, self.rng.uniform(0.1, 1), 0.5))
        else:
            erase_patient(workspace, user, case["patient_id"])
            self.cases.discard(case["label"])  # it may or may not have reached the copy
        self.fuse = self.rng.choice([None] * 3 + [self.unmount, self.take_over, self.kill])
        try:
            server.copy()
            if kind == "import":
                self.cases.add(name)
            elif kind == "save":
                self.comments[name] = case["label"]
            elif kind == "erase":
                self.erased.add(case["label"])
            server.prune(self.rng.choice([0, 120]))
        except (NotDurable, OSError):
            pass
        except Killed:
            self.fuse = None
            self.restart()
        self.fuse = None

    def check(self):
        workspace = self.server.workspace
        labels, texts = (set(workspace.column(sql)) for sql in ("SELECT label FROM cases", "SELECT text FROM comments"))
        assert self.cases <= labels and not self.erased & labels
        assert {text for text, label in self.comments.items() if label in self.cases} <= texts
        assert not self.server.gap and not file_damage(workspace.folder / "cxmind.db", workspace.folder)


@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 30))])
def test_nothing_that_was_acknowledged_is_lost(tmp_path, monkeypatch, seed):
    world = World(tmp_path, seed, monkeypatch)
    for _ in range(70):
        world.rng.choice([world.act] * 14 + [world.mount] * 4 + [world.unmount, world.restart])()
    world.take_over()
    world.server.copy()
    world.server.prune(grace=0)
    stored = b"".join(gzip.decompress(state.read_bytes()) for state in world.bucket.glob("states/*"))
    assert world.comments and not [label for label in world.erased if label.encode() in stored]
    assert len(list(world.bucket.glob("images/*/*"))) == world.server.workspace.value("SELECT count(*) FROM images")
