"""Boxes as annotation programs and public sets write them."""

import json

import numpy as np
import pytest
from PIL import Image

from cxmind.cases.store.cases import image_boxes, load_case, reference_boxes
from cxmind.reasoning.boxes import Box
from cxmind.studies.store import outputs_of
from tests.support.films import noise, picture, write
from tests.support.studies import Trial

MASS = [("Mass", 32, 64, 64, 96)]
RECTANGLE = {"x": 25, "y": 50, "width": 25, "height": 25, "rectanglelabels": ["Mass"]}
SIZE = {"original_width": 256, "original_height": 256}
UPLOAD = "/data/upload/1/3c7e51ab-film_a.png"


def coco(name="film_a.png", side=128, bbox=(32, 64, 32, 32), **more):
    return json.dumps(
        {
            "images": [{"id": 0, "file_name": name, "width": side, "height": side}],
            "categories": [{"id": 0, "name": "Mass"}],
            "annotations": [{"image_id": 0, "category_id": 0, "bbox": bbox, **more}],
        }
    )


@pytest.fixture
def bring(cxmind, workspace, tmp_path):
    """Imports a box file, and gives what was said and the first film's boxes in its pixels. Case 1 has a lateral."""
    for seed, name in enumerate(("film_a", "film_b", "lateral")):
        write(tmp_path / f"in/{name}.png", picture(noise(seed, (128, 128), 256).astype(np.uint8)))
    write(
        tmp_path / "in/cases.csv", "image,patient,study,view\nfilm_a.png,1,1,PA\nfilm_b.png,2,1,PA\nlateral.png,1,1,LL"
    )
    cxmind("import", tmp_path / "in")

    def run(text, *flags):
        ran = cxmind("boxes", write(tmp_path / "boxes.txt", text), *flags)
        return ran.err, [
            (box.label, *(round(128 * at) for at in (box.x1, box.y1, box.x2, box.y2)))
            for box in image_boxes(workspace, 1)
        ]

    return run


@pytest.mark.parametrize(
    "text",
    [
        "Boxes\n\nImage;Finding;X;Y;W;H\nFILM_A.png;lung mass;32;64;32,0;32",
        "case,label,x_min,y_min,x_max,y_max\n1,Mass,0.25,0.5,0.5,0.75",
        "filename,width,height,class,xmin,ymin,xmax,ymax\nfilm_a_png.rf.0a1b2c.jpg,64,64,Mass,16,32,32,48",
        "dicom_id,category_name,label_text,path,x,y,w,h,image_width,image_height\nfilm_a,Mass,A "
        "mass,files/p1/film_a.jpg,64,128,64,64,256,256",
        "Image Index,Finding Label,Bbox [x,y,w,h],,,\nfilm_a.png,Mass,32,64,32,32,,,",
        coco("images\\3c7e51ab-film_a.png", 256, (64, 128, 64, 64)),
        '<annotations><image name="film_a.png" width="128" height="128"><box label="Mass" xtl="32" ytl="64" '
        'xbr="64" ybr="96"/></image></annotations>',
        json.dumps([{"data": {"image": UPLOAD}, "annotations": [{"result": [{"value": RECTANGLE, **SIZE}]}]}]),
        json.dumps([{"image": UPLOAD, "label": [RECTANGLE | SIZE | {"x": 50, "rotation": 90}]}]),
        f'image,label\n{UPLOAD},"' + json.dumps([RECTANGLE | SIZE]).replace('"', '""') + '"',
    ],
)
def test_one_box_is_read_alike_from_every_layout(bring, workspace, text):
    assert bring(text)[1] == MASS and load_case(workspace, 1).reference.verdicts == {"Mass": True}


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (
            "image,finding,x,y,width,height\nfilm_a,Mass,10,48,200,36",
            "Row 2: the box is empty, or does not lie on the 128×128",
        ),
        ("image,finding,x,y,width,height\n1.png,Mass,10,48,20,36", "No image in this file"),
        ("image,finding,x,y\nfilm_a,Mass,10,48", "needs the columns"),
        ("image,finding,x,y,w,h,score\nfilm_a,Mass,1,1,9,9,0.03", "never a reference"),
        (coco(score=0.03), "never a reference"),
        ("image,finding,x,y,w,h" + "".join(f"\nfilm_a,Mass,{n / 9},1,9,9" for n in range(300)), "limit of 200"),
        ("[1, 2]", "not a box file"),
        ("image,finding,reader verdict,boxes\nfilm_a,Mass,present,1 1 9", "Row 2 needs a finding, and four numbers"),
    ],
    ids=range(8),
)
def test_what_cannot_be_placed_is_refused_whole(bring, text, said):
    err, boxes = bring(text)
    assert said in err and boxes == []


def test_a_rotated_box_becomes_the_one_around_it(bring):
    said, boxes = bring(coco(bbox=(24, 60, 80, 8), attributes={"rotation": 90}))
    assert "rotated" in said and boxes == [("Mass", 60, 24, 68, 104)]


def test_rsna_names_no_finding_and_denies_it_by_its_target(bring, workspace):
    assert bring("patientId,x,y,width,height,Target\nfilm_b,,,,,0\nfilm_a,32,64,32,32,1")[1] == [
        ("Lung Opacity", *MASS[0][1:])
    ]
    assert load_case(workspace, 2).reference.verdicts == {"Lung Opacity": False}


def test_several_radiologists_boxes_are_pooled(bring, workspace):
    rows = ["Mass,R1,30,62,62,94", "Mass,R2,34,66,66,98", "Nodule/Mass,R2,1,1,9,9", "No finding,R3,0,0,1,1"]
    said, boxes = bring(
        "image_id,class_name,rad_id,x_min,y_min,x_max,y_max" + "".join(f"\nfilm_a,{row}" for row in rows)
    )
    assert boxes == MASS and "pooled" in said and "“Nodule/Mass”" in said
    assert load_case(workspace, 1).reference.uncertain == ("Nodule/Mass",)


def test_replacing_is_asked_about_and_a_preview_stores_nothing(bring, tmp_path):
    other = coco(bbox=(0, 0, 8, 8))
    assert (
        bring(coco(), "--preview", tmp_path / "sheet.jpg")[1] == [] and Image.open(tmp_path / "sheet.jpg").height == 360
    )
    assert bring(coco()) == bring(coco()) == ("", MASS)
    said, boxes = bring(other)
    assert "This replaces" in said and boxes == MASS and bring(other, "--yes")[1] == [("Mass", 0, 0, 8, 8)]


@pytest.mark.parametrize(
    ("kind", "file"), [("coco", "annotations.json"), ("csv", "findings.csv"), ("xlsx", "reviews.xlsx")]
)
def test_our_exports_import_again_with_a_laterals_box_on_the_lateral(
    bring, desk, workspace, cxmind, tmp_path, kind, file
):
    boxes = (Box(0.5, 0.5, 0.75, 0.75, "Effusion"), Box(0.25, 0.25, 0.5, 0.5, "Effusion", 1))
    desk.open(1).do("correct", "Effusion", boxes=boxes)
    desk.accept_rest().do("sign")
    cxmind("results", tmp_path / "out", "--format", kind)
    assert not cxmind("boxes", tmp_path / "out" / file).failed
    assert reference_boxes(workspace, load_case(workspace, 1)) == boxes


def test_boxes_become_a_studys_arm(workspace, user, cxmind, tmp_path):
    trial = Trial(workspace, user, cases=2)
    table = write(tmp_path / "boxes.csv", "case,finding,x,y,width,height\n1,Mass,4,4,8,8\n2,,,,,")
    assert "Stored 2 outputs" in cxmind("boxes", table, "--study", trial.id, "--arm", "Quokka").out
    assert [outputs_of(workspace, trial.id)[case, "Quokka"].final for case in (1, 2)] == ["Mass", "No Finding"]
