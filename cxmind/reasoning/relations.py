"""The findings that bear on each other, so that correcting one has the model look at the other again."""

_PAIRS = (
    ("Atelectasis", "Consolidation"),
    ("Atelectasis", "Effusion"),
    ("Cardiomegaly", "Edema"),
    ("Cardiomegaly", "Effusion"),
    ("Consolidation", "Effusion"),
    ("Consolidation", "Infiltration"),
    ("Consolidation", "Pneumonia"),
    ("Edema", "Effusion"),
    ("Edema", "Infiltration"),
    ("Effusion", "Pleural Thickening"),
    ("Emphysema", "Pneumothorax"),
    ("Infiltration", "Pneumonia"),
    ("Chest Tube", "Pneumothorax"),
    ("Fracture", "Pneumothorax"),
)


def related(finding: str) -> list[str]:
    """
    >>> related("Cardiomegaly")
    ['Edema', 'Effusion']
    """
    return [other for pair in _PAIRS for one, other in (pair, pair[::-1]) if one == finding]
