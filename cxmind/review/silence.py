"""What a diagnosis implies about the findings that it did not test."""

from collections.abc import Mapping

from cxmind.reasoning.checkpoints import Verdict
from cxmind.reasoning.vocabulary import Vocabulary


def implied_by(verdicts: Mapping[str, Verdict | None], vocabulary: Vocabulary) -> dict[str, Verdict | None]:
    """Return the verdicts that tested findings imply for their untested ancestors and subtypes.

    An ancestor of a present finding is present. The other relatives of any finding that is not absent are unknown
    (None), and "nothing else" does not deny them: to call an opacity is not to deny that it is a consolidation. In
    `verdicts`, None is a step that nobody has decided.

    >>> from cxmind.reasoning.vocabulary import load_vocabulary
    >>> implied_by({"Lung Lesion": Verdict.PRESENT, "Chest Tube": Verdict.PRESENT}, load_vocabulary())
    {'Mass': None, 'Nodule': None, 'Support Devices': <Verdict.PRESENT: 'present'>}
    """
    implied: dict[str, Verdict | None] = {}
    for name, verdict in verdicts.items():
        if verdict is not Verdict.ABSENT:
            implied = dict.fromkeys((*vocabulary.descendants(name), *vocabulary.ancestors(name))) | implied
        if verdict is Verdict.PRESENT:
            implied |= dict.fromkeys(vocabulary.ancestors(name), verdict)
    return {name: implied[name] for name in sorted(implied) if name not in verdicts}
