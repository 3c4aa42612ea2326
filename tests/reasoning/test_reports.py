import csv

import pytest

from cxmind.reasoning.mentions import affirmed, find_mentions
from cxmind.reasoning.sections import report_sections
from cxmind.reasoning.vocabulary import load_vocabulary
from tests.support.films import write

VOCABULARY = load_vocabulary()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Edema - none. Nodule: no. Mass: no change.", "-Edema -Nodule +Mass"),
        ("No edema and a tiny left effusion.", "-Edema +Effusion"),
        ("No edema, small effusion.", "-Edema +Effusion"),
        ("No edema, small effusion or pneumothorax.", "-Edema -Effusion -Pneumothorax"),
        ("Effusion without pneumothorax.", "+Effusion -Pneumothorax"),
        ("Edema, effusion or mass is not seen.", "-Edema -Effusion -Mass"),
        (
            "Edema is resolving. Partial resolution of the effusion. Pneumonia has resolved.",
            "+Edema +Effusion -Pneumonia",
        ),
        ("Evaluate for pneumonia. H/o edema. R/O mass.", ""),
        ("Pneumonia cannot be ruled out.", "?Pneumonia"),
        ("Opacity consistent with pneumonia.", "+Lung_Opacity +Pneumonia"),
        ("Joint effusion. Thyroid nodule. Soft tissue edema.", ""),
        ("NO CONSOLIDATION OR\nEFFUSION.", "-Consolidation -Effusion"),
        ("No pneumothorax\nLeft effusion", "-Pneumothorax +Effusion"),
        ("clinical history: edema\r\nfindings: mass", "+Mass"),
        ("Indication: pneumonia. There is a nodule.", "+Nodule"),
        ("The heart is at the upper limits of normal to mildly enlarged.", "+Cardiomegaly"),
        ("The heart is normal in size.", "-Cardiomegaly"),
    ],
)
def test_each_mention_is_affirmed_denied_doubted_or_passed_over(text, expected):
    signs = {"present": "+", "absent": "-", "uncertain": "?"}
    found = find_mentions(text, VOCABULARY)
    assert " ".join(signs[one.status] + name.replace(" ", "_") for name, one in found.items()) == expected


def test_the_listed_misreadings_are_right(shared):
    with (shared / "faults/reports.csv").open(encoding="utf-8") as table:
        for row in csv.DictReader(table):
            found = affirmed(row["text"], VOCABULARY)
            assert set(row["present"].split("|")) - {""} <= found and not found & set(row["not_present"].split("|")), (
                row
            )


@pytest.mark.parametrize(
    "report",
    [
        "FINDINGS: Lungs: clear. IMPRESSION: Normal.",
        "Technique: PA\n**Findings:**\nLungs: clear.\n\nConclusion\nNormal.\n",
    ],
)
def test_sections_are_found_under_any_heading_and_keep_their_organs(report):
    assert report_sections(report) == ("Lungs: clear.", "Normal.")


def test_the_command_gives_a_row_for_each_report(cxmind, tmp_path):
    table = write(tmp_path / "reports.csv", 'Id;Report\n1;"Possible edema; no mass. Effusion."\n2;\n')
    assert cxmind("findings", table, "--text", "report", "--json").json == [
        {"row": 2, "present": ["Effusion"], "absent": ["Mass"], "uncertain": ["Edema"]},
        {"row": 3, "present": [], "absent": [], "uncertain": []},
    ]
    assert "no column headed “text”" in cxmind("findings", table, "--text", "text").err


@pytest.mark.parametrize(
    "text",
    [
        "Pneumonia can’t be ruled out.",
        "Pneumonia can't be excluded.",
        "Pneumonia cannot be completely or confidently excluded.",
        "Pneumonia should be excluded with a CT.",
        "Pneumonia needs to be ruled out.",
        "Pneumonia to be excluded.",
        "Pneumonia is not ruled out.",
        "Pneumonia has not been excluded.",
        "Unable to exclude pneumonia.",
        "It is not possible to rule out pneumonia.",
    ],
)
def test_an_exclusion_that_has_not_been_made_is_uncertain(text):
    assert find_mentions(text, load_vocabulary())["Pneumonia"].status == "uncertain"


def test_what_has_resolved_does_not_deny_what_persists():
    found = find_mentions("Effusion has resolved and atelectasis persists.", load_vocabulary())
    assert {name: one.status for name, one in found.items()} == {"Effusion": "absent", "Atelectasis": "present"}
