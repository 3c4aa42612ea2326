import io

import openpyxl
import pytest

from cxmind.cases.table import CaseTable, read_case_columns
from cxmind.errors import InvalidInput
from cxmind.reasoning.vocabulary import load_vocabulary
from cxmind.tables import MAX_ROWS

CELLS = [
    ["image", "patient", "split", "centre", "history", "findings"],
    ["a.png", "007", "train", "Zürich", "Toux fébrile, dyspnée après l’opération", "Effusion|Mass"],
    ["b.png", "8", "test", "Genève", "", "No Finding"],
]


def text(rows=CELLS, delimiter=",", end="\n"):
    return end.join(delimiter.join(f'"{cell}"' if "," in cell else cell for cell in row) for row in rows) + end


def workbook(rows):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet()
    for row in rows:
        sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def rows(data):
    return CaseTable(read_case_columns(data.encode() if isinstance(data, str) else data), load_vocabulary()).rows


def test_a_plain_table_is_read():
    first, second = rows(text())
    assert (first.patient, first.centre, first.reference.findings) == ("007", "Zürich", ("Effusion", "Mass"))
    assert (second.split, second.reference.findings) == ("test", ())


@pytest.mark.parametrize(
    "data",
    [
        text(delimiter=";", end="\r\n").encode("cp1252"),
        text().encode("utf-8-sig"),
        text(delimiter="\t").encode("utf-16"),
        "sep=;\n" + text(delimiter=";"),
        text([["Images, March"], [""], CELLS[0], [""] * 6, *CELLS[1:], [""]]),
        text([[" IMAGE", "Patient ID", "Split ", "Center", "History", "Reference findings"], *CELLS[1:]]),
        workbook([["Title"], [], *CELLS[:2], ["b.png", 8.0, "test", "Genève", None, "No Finding"]]),
    ],
    ids=["windows", "bom", "unicode text", "sep line", "title and empty rows", "headings", "xlsx"],
)
def test_a_table_as_people_save_it_reads_the_same(data):
    assert rows(data) == rows(text())


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("name,age\na,1", "no column headed “image”"),
        ("image,Patient\na.png,1.23E+11", "Row 2, column “Patient”"),
        ("image,age\n\na.png,old", "Row 3, column “age”"),
        ("image,patient,split\na.png,1,train\nb.png,1,test", "Rows 2 and 3, column “split”"),
        ("image,patient\na.png,1\na.png,2", "Rows 2 and 3, column “image”"),
        ("image,history\na.png,cough, fever", "Row 2 has more cells"),
        ("image,sex,gender\na.png,M,F", "“sex” and “gender”"),
    ],
)
def test_what_is_ambiguous_names_its_row_and_column(data, message):
    with pytest.raises(InvalidInput, match=message):
        rows(data)


def test_a_table_may_have_exactly_the_stated_number_of_rows():
    data = b"image\n" + b"a.png\n" * MAX_ROWS
    assert len(read_case_columns(data).rows) == MAX_ROWS
    with pytest.raises(InvalidInput, match="250,000 rows"):
        read_case_columns(data + b"b.png")
