"""Holding a diagnosis's summary to its verdicts. A small model may sum up what it expected, and not what stands."""

from cxmind.reasoning.checkpoints import Verdict
from cxmind.reasoning.findings import Vocabulary
from cxmind.reasoning.mentions import find_mentions
from cxmind.reasoning.steps import StepKind, Written
from cxmind.reasoning.writer import as_text
from cxmind.words import in_series

_OPENINGS = {Verdict.PRESENT: "The checks leave", Verdict.UNSURE: "Still open:"}


def held_to_verdicts(think: str, written: Written, vocabulary: Vocabulary) -> str:
    """`think` if it names every finding that stands and affirms no other, and else a plain statement of them."""
    standing = {
        step.subject: checkpoint.verdict
        for step, checkpoint in written.items()
        if step.kind is StepKind.FINDING and checkpoint.verdict in _OPENINGS
    }
    affirmed = {name for name, mention in find_mentions(think, vocabulary).items() if mention.is_present}
    if affirmed <= set(standing) and all(name.lower() in think.lower() for name in standing):
        return think
    groups = {words: [n.lower() for n in standing if standing[n] is verdict] for verdict, words in _OPENINGS.items()}
    said = "".join(f" {words} {in_series(names)}." for words, names in groups.items() if names)
    return as_text(said) or " No candidate holds."
