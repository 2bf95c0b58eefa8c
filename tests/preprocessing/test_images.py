import numpy as np
import pytest
from PIL import Image

from jaxdl import preprocessing
from tests.arrays import assert_close, assert_equal

PHOTO = np.random.default_rng(0).integers(0, 256, (20, 31, 3), np.uint8)
PREPARE = preprocessing.ImagePreprocessor(8, 0.8)


def test_it_crops_the_centre_and_standardizes():
    got = preprocessing.ImagePreprocessor(10, 0.5, mean=(0, 0.5, 1), std=0.25).transform([PHOTO])
    assert_close(got[0], np.float32((PHOTO[5:15, 10:20] / 255 - [0, 0.5, 1]) * 4))


def test_images_as_people_hold_them_give_the_same_result(tmp_path):
    turned = Image.fromarray(np.rot90(PHOTO))
    turned.getexif()[0x0112] = 6  # A camera held upright.
    rgba = np.dstack([PHOTO, np.full(PHOTO.shape[:2], 255, np.uint8)])
    forms = [PHOTO / 255, PHOTO.astype(int), PHOTO.tolist(), rgba, Image.fromarray(PHOTO), turned]
    assert_equal(PREPARE.transform(forms), PREPARE.transform(np.stack([PHOTO] * 6)))
    grey = PHOTO[..., :1]
    assert_equal(
        PREPARE.transform([grey, grey[..., 0]]), PREPARE.transform([grey.repeat(3, 2)] * 2)
    )
    PREPARE.save(tmp_path / "prepare.json")
    assert preprocessing.load(tmp_path / "prepare.json") == PREPARE


@pytest.mark.parametrize(
    ("images", "message"),
    [
        (PHOTO, r"pass \[image\]"),
        ([PHOTO * 1.0], "image 0 is float64, so its values must be from 0 to 1"),
        ([PHOTO, PHOTO * np.nan], "image 1 is float64"),
        ([PHOTO.transpose(2, 0, 1)], "1, 3 or 4 channels"),
        ([Image.fromarray(PHOTO[..., 0].astype(np.uint16) * 256)], "is uint16"),
        (["cat.jpg"], "must be .height, width."),
    ],
)
def test_what_would_be_misread_is_refused(images, message):
    with pytest.raises(ValueError, match=message):
        PREPARE.transform(images)
