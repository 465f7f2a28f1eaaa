"""The tables of raised chins and edited photos, on which `aus` is fine-tuned."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
from helpers import load_sample_table
from PIL import Image

import faceexpr
from faceexpr.data.sources import open_source
from faceexpr.media.images import read_image
from scripts.mined_tables import (
    predict_single_faces,
    write_edited_table,
    write_half_smile_table,
    write_raised_chin_table,
)


def copy_sample_photos(subject_count):
    (image_directory := Path("photos").absolute()).mkdir()
    for index, path in enumerate(
        load_sample_table(subject_count).groupby("subject")["image"].first()
    ):
        shutil.copy(path, image_directory / f"{index}{Path(path).suffix}")
    return image_directory


def get_edited_sides(dataset, image_directory):
    """Return 1 where the person's left, which is the image's right, changed more, and else -1."""
    sides = []
    for path in map(Path, dataset.samples["path"]):
        changes = np.abs(read_image(path).astype(int) - read_image(image_directory / path.name))
        image_left, image_right = (half.sum() for half in np.array_split(changes, 2, axis=1))
        sides.append(np.sign(image_right - image_left))
    return np.array(sides)


def test_only_raised_chins_that_could_pass_for_au15_are_labelled_as_absent(tmp_path):
    image_directory = copy_sample_photos(4)
    names = sorted(path.name for path in image_directory.iterdir())
    predictions = pd.DataFrame(
        {"image": names, "pitch": [-15, -15, 0, -15], "AU15": [0.7, 0.01, 0.7, np.nan]}
    )
    dataset = open_source(write_raised_chin_table(predictions, image_directory, tmp_path / "out"))
    assert [Path(path).name for path in dataset.samples["path"]] == names[:1]
    assert dataset.get_intensities([15]).tolist() == [[0]]


def test_an_edited_photo_changes_on_the_side_that_its_label_names(tmp_path):
    image_directory = copy_sample_photos(24)
    expected_names = {path.name for path in image_directory.iterdir()}
    Image.new("L", (92, 112)).save(image_directory / "no-face.png")
    predictions = predict_single_faces(image_directory, faceexpr.load_model("aus").path)
    assert set(predictions["image"]) == expected_names
    table_path = write_edited_table(predictions, image_directory, tmp_path / "out", 24)
    dataset = open_source(table_path)
    asymmetries = np.nansum(list(dataset.asymmetries.values()), axis=0)
    assert min((asymmetries > 0).sum(), (asymmetries < 0).sum()) >= 2
    sides = get_edited_sides(dataset, image_directory)
    np.testing.assert_array_equal(sides[asymmetries != 0], np.sign(asymmetries[asymmetries != 0]))


def test_a_half_smile_is_unchanged_on_the_side_that_its_label_names(tmp_path):
    image_directory = copy_sample_photos(24)
    predictions = predict_single_faces(image_directory, faceexpr.load_model("aus").path)
    dataset = open_source(write_half_smile_table(predictions, image_directory, tmp_path / "out", 6))
    asymmetries = dataset.asymmetries[12]
    names = [Path(path).name for path in dataset.samples["path"]]
    intensities = predictions.set_index("image")["AU12_intensity"][names]
    assert len(names) >= 3
    np.testing.assert_allclose(np.abs(asymmetries), intensities, atol=0.051)
    np.testing.assert_array_equal(get_edited_sides(dataset, image_directory), -np.sign(asymmetries))
