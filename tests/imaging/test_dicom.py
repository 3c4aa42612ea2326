import io

import imagecodecs
import numpy as np
import pytest
from pydicom import Dataset, dcmwrite, uid
from pydicom.encaps import encapsulate
from pydicom.pixels import pack_bits

from cxmind.cases.importing import SAMPLE
from cxmind.errors import RefusedFile
from cxmind.imaging.reading import read_file, read_radiograph
from cxmind.imaging.rendering import equalised, render
from tests.support.films import dataset, dicom, encoded, noise, ramp

VALUES = ramp()[0].astype(float)
WINDOW = {"WindowCenter": 1500, "WindowWidth": 1001}
LINEAR = np.clip((VALUES - 1499.5) / 1000 + 0.5, 0, 1)


def opened(data):
    return read_radiograph(data)[0]


def row(data):
    return np.asarray(render(opened(data)))[0] / 255


def lut(entries, first, bits):
    item = Dataset()
    item.add_new("LUTDescriptor", "US", [len(entries), first, bits])
    item.add_new("LUTData", "OW", np.asarray(entries, "<u2").tobytes())
    return [item]


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ({}, VALUES / 4095),
        (WINDOW, LINEAR),
        (WINDOW | {"VOILUTFunction": "LINEAR_EXACT"}, np.clip((VALUES - 1500) / 1001 + 0.5, 0, 1)),
        (WINDOW | {"VOILUTFunction": "SIGMOID"}, 1 / (1 + np.exp(-4 * (VALUES - 1500) / 1001))),
        (WINDOW | {"PhotometricInterpretation": "MONOCHROME1"}, 1 - LINEAR),
        (WINDOW | {"PhotometricInterpretation": "MONOCHROME1", "PresentationLUTShape": "INVERSE"}, 1 - LINEAR),
        (WINDOW | {"PresentationLUTShape": "INVERSE"}, 1 - LINEAR),
        (WINDOW | {"RescaleSlope": -1, "RescaleIntercept": 4095}, LINEAR[::-1]),
        ({"WindowCenter": 100, "WindowWidth": 0}, VALUES / 4095),
        (WINDOW | {"VOILUTSequence": lut(np.arange(4096)[::-1] // 16, 0, 8)}, 1 - VALUES / 4095),
        ({"ModalityLUTSequence": lut(np.arange(4096) ** 2 // 4096, 0, 16)}, (VALUES / 4095) ** 2),
    ],
)
def test_the_grey_scale_pipeline_follows_the_standard(header, expected):
    assert np.abs(row(dicom(ramp(), **header)) - expected).max() < 1.5 / 255


def test_signed_pixels_keep_their_order_and_unused_bits_are_ignored():
    signed = (ramp().astype(np.int16) - 2048).view(np.uint16) & 0x0FFF | 0x5000
    assert np.abs(row(dicom(signed, PixelRepresentation=1)) - VALUES / 4095).max() < 1 / 255


def test_the_reader_can_always_leave_a_lut_and_windows_are_offered_by_name():
    only_lut = opened(dicom(VOILUTSequence=lut(np.arange(4096), 0, 12))).display
    assert [window.curve for window in only_lut.windows] == ["table", "linear"]
    several = dicom(WindowCenter=[900, 800], WindowWidth=[500, 600], WindowCenterWidthExplanation=["NORMAL", "SOFTER"])
    assert [window.name.upper() for window in opened(several).display.windows[:2]] == ["NORMAL", "SOFTER"]


def compressed(syntax, stream, pixels, **header):
    film = dataset(pixels, PixelData=encapsulate([bytes(stream)]), **header)
    film.file_meta.TransferSyntaxUID = syntax
    return encoded(film)


@pytest.mark.parametrize(
    ("syntax", "encode", "tolerance"),
    [
        (uid.JPEGLosslessSV1, lambda pixels: imagecodecs.ljpeg_encode(pixels, bitspersample=12), 0),
        (uid.JPEGLSLossless, imagecodecs.jpegls_encode, 0),
        (
            uid.JPEG2000Lossless,
            lambda pixels: imagecodecs.jpeg2k_encode(pixels, 0, codecformat="j2k", bitspersample=12),
            0,
        ),
        (uid.JPEGExtended12Bit, lambda pixels: imagecodecs.jpeg8_encode(pixels, 100, bitspersample=12), 1),
    ],
)
def test_compressed_pixels_are_decoded(syntax, encode, tolerance):
    assert np.abs(row(compressed(syntax, encode(ramp()), ramp())) - row(dicom(ramp()))).max() <= tolerance / 254


def test_rle_deflated_big_endian_and_bare_files_give_the_same_pixels():
    rle, deflated, big, bare = dataset(), dataset(), dataset(noise().byteswap()), dataset()
    rle.compress(uid.RLELossless)
    deflated.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    big.file_meta.TransferSyntaxUID = uid.ExplicitVRBigEndian
    del bare.file_meta
    dcmwrite(file := io.BytesIO(), bare, implicit_vr=True, little_endian=True)
    for data in (encoded(rle), encoded(deflated), encoded(big), file.getvalue()):
        assert np.array_equal(opened(data).pixels, opened(dicom()).pixels)


def test_a_shutter_is_black_even_on_an_inverted_film():
    edges = {"LeftVertical": 11, "RightVertical": 30, "UpperHorizontal": 5, "LowerHorizontal": 20}
    shutter = {f"Shutter{name}Edge": value for name, value in edges.items()}
    film = dicom(noise(top=9), ShutterShape="RECTANGULAR", PhotometricInterpretation="MONOCHROME1", **shutter, **WINDOW)
    assert render(opened(film)).getbbox() == (10, 4, 30, 20)


def test_an_overlay_is_shown_but_kept_from_the_model():
    film = dataset(noise(top=1), **WINDOW)
    elements = {0x10: ("US", 4), 0x11: ("US", 8), 0x40: ("CS", "G"), 0x50: ("SS", [3, 6]), 0x100: ("US", 1)}
    elements |= {0x102: ("US", 0), 0x3000: ("OW", pack_bits(np.ones((4, 8), np.uint8)))}
    for element, (kind, value) in elements.items():
        film.add_new((0x6000, element), kind, value)
    assert render(opened(encoded(film))).getbbox() == (5, 2, 13, 6)
    assert render(opened(encoded(film)), overlays=False).getbbox() is None


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ({}, None),
        ({"PixelSpacing": [0, 0]}, None),
        ({"ImagerPixelSpacing": [8, 8]}, (8, "at detector")),
        ({"ImagerPixelSpacing": [8, 8], "PixelSpacing": [8, 8]}, (8, "at detector")),
        (
            {"ImagerPixelSpacing": [8, 8], "PixelSpacing": [7, 7], "PixelSpacingCalibrationType": "FIDUCIAL"},
            (7, "calibrated"),
        ),
    ],
)
def test_millimetres_need_a_real_spacing(header, expected):
    spacing = opened(dicom(**header)).facts.spacing
    assert (spacing and (spacing.millimetres, spacing.kind)) == expected


def test_non_square_pixels_are_made_square():
    assert opened(dicom(PixelAspectRatio=[2, 1])).pixels.shape == (96, 40)


@pytest.mark.parametrize(
    ("orientation", "edge"), [(None, None), (["L", "F"], "R"), (["R", "F"], "L"), (["A", "F"], None)]
)
def test_sides_are_labelled_only_where_the_header_supports_them(orientation, edge):
    assert opened(dicom(PatientOrientation=orientation)).facts.left_edge == edge


@pytest.mark.parametrize(
    ("header", "words"), [({"BodyPartExamined": "KNEE"}, "chest"), ({"BurnedInAnnotation": "YES"}, "burned")]
)
def test_the_header_can_earn_a_warning(header, words):
    assert opened(dicom()).facts.warnings == ()
    assert words in opened(dicom(**header)).facts.warnings[0].lower()


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (dicom(Modality="CT", SOPClassUID=uid.CTImageStorage), "CT"),
        (dicom(Modality="MR", SOPClassUID=uid.SecondaryCaptureImageStorage), "MR"),
        (dicom(Modality="MG"), "mammogram"),
        (dicom(Modality="SR", SOPClassUID=uid.BasicTextSRStorage, PixelData=None), "report"),
        (dicom()[:-500], "incomplete"),
        (dicom(Rows=30000, Columns=30000), "limit"),
        (b"%PDF-1.7 ...", "PDF"),
        (b"", "empty"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_shown_is_refused_by_name(data, words):
    with pytest.raises(RefusedFile, match=words):
        opened(data)


def test_the_sample_is_a_positive_chest_and_clahe_keeps_it_so():
    film = read_file(SAMPLE)
    for grey in (np.asarray(render(film)), np.asarray(render(equalised(film)))):
        assert grey[1200:1400, 900:1100].mean() > grey[450:650, 450:650].mean() + 25  # the heart against a lung
        assert grey.max() > 240
