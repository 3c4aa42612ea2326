"""A small data set in which the image decides the answer: only a film with an effusion is bright."""

import numpy as np

from tests.support.films import noise, picture, write


def film(seed, is_ill):
    return picture((noise(seed, (64, 64), 40) + 200 * is_ill).astype(np.uint8))


def write_cxr(folder, train=8, test=6):
    cases, boxes, lungs = (
        ["image,patient,split,view,findings"],
        ["image,finding,x,y,width,height"],
        ["image,region,x,y,width,height"],
    )
    for number in range(train + test):
        name, is_ill = f"images/{number}.png", number % 2
        write(folder / name, film(number, is_ill))
        split, view = "train" if number < train else "test", "AP" if number % 3 else "PA"
        cases.append(f"{name},{number},{split},{view},{'Effusion' if is_ill else 'No Finding'}")
        boxes += [f"{name},Effusion,40,40,16,16"] * is_ill
        lungs += [f"{name},right lung,4,8,24,48", f"{name},left lung,36,8,24,48"]
    for name, rows in {"cases": cases, "boxes": boxes, "lungs": lungs}.items():
        write(folder / f"{name}.csv", "\n".join(rows))
    return folder
