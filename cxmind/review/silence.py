"""What a diagnosis says of the findings that it has no step for."""

from collections.abc import Mapping

from cxmind.reasoning.checkpoints import Verdict
from cxmind.reasoning.vocabulary import Vocabulary


def implied_by(verdicts: Mapping[str, Verdict | None], vocabulary: Vocabulary) -> dict[str, Verdict | None]:
    """Return the verdicts that tested findings imply for their untested parents and kinds.

    "Nothing else" does not deny these: each is present where a kind of it is, and else unknown. A verdict of None is a
    step that nobody has decided. To call an opacity is not to deny that it is a consolidation.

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
