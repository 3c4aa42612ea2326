"""What a model is told about a case, besides the question."""

from dataclasses import dataclass, replace

from cxmind.errors import InvalidInput

MAX_NOTE = 4000


@dataclass(frozen=True)
class Notes:
    indication: str = ""
    history: str = ""
    labs: str = ""

    def __post_init__(self) -> None:
        for name, text in vars(self).items():
            if len(text) > MAX_NOTE:
                raise InvalidInput(f"The {name} may have {MAX_NOTE} characters, but has {len(text)}. Shorten it.")


@dataclass(frozen=True)
class Shown:
    """One image that a model is shown in a reading.

    `content` is the hash of its pixels, which changes when part of the image is blacked out.
    """

    image_id: int
    content: str
    caption: str
    prior: bool = False


@dataclass(frozen=True)
class Context:
    images: tuple[Shown, ...]
    age: int | None = None
    sex: str | None = None
    notes: Notes = Notes()

    def without_notes(self) -> "Context":
        return replace(self, notes=Notes())

    @property
    def patient(self) -> str:
        """
        >>> Context((), 64, "F").patient
        'age 64, female'
        """
        age = "" if self.age is None else f"age {self.age}"
        return ", ".join(filter(None, (age, {"M": "male", "F": "female"}.get(self.sex or ""))))
