import pytest

from cxmind.errors import InvalidInput
from cxmind.reasoning.questions import QuestionKind, parse_question


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("", "diagnosis"),
        ("Is there a pneumothorax?", "yes_no"),
        ("Is the tube in the left or the right bronchus?", "free"),
        ("Which view? A) PA B) AP C) Lateral", "single_choice"),
        ("Select all that apply: (a) mass (b) nodule", "multiple_choice"),
        ("Locate the nodule", "locate"),
        ("Compare the effusion with the prior", "compare"),
        ("Write a report", "report"),
        ("What is behind the heart?", "free"),
    ],
)
def test_the_wording_decides_the_kind(text, kind):
    assert parse_question(text).kind == kind


@pytest.mark.parametrize(
    ("text", "kind", "message"),
    [
        ("", "yes_no", "Type the question"),
        ("", "locate", "the finding to locate"),
        ("Which view?", "single_choice", "lists its options"),
        ("x" * 1001, "free", "1000 characters"),
    ],
)
def test_an_unusable_question_says_what_is_missing(text, kind, message):
    with pytest.raises(InvalidInput, match=message):
        parse_question(text, QuestionKind(kind))
