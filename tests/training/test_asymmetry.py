"""One-sided labels in a table, and the asymmetry columns that they train."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import TINY_SETTINGS, load_sample_table, save_table
from PIL import Image

import faceexpr
from faceexpr import FaceExprError
from faceexpr.data.sources import open_source


def read_asymmetries(**columns):
    table = load_sample_table(2)[["image"]][:4].assign(**columns)
    dataset = open_source(save_table(table))
    assert not dataset.skipped
    return dataset


@pytest.mark.parametrize(
    ("columns", "expected_levels", "expected_asymmetries"),
    [
        ({"AU12L": [4, 0, 2, None], "AU12R": [1, 3, 2, 0]}, [4, 3, 2, 0], [3, -3, 0, np.nan]),
        ({"L12": [1, 0, 1, 0], "R12": [0, 1, 1, 0]}, [1, 1, 1, 0], [3, -3, 0, 0]),
        (
            {"AU12": [4, 3, 2, 0], "AU12 left": [4, 0, 2, 0], "AU12 right": [2, 3, 2, 0]},
            [4, 3, 2, 0],
            [2, -3, 0, 0],
        ),
        (
            {"AU12": [4, 3, 2, 0], "AU12_asymmetry": [2.5, -3, None, 0]},
            [4, 3, 2, 0],
            [2.5, -3, np.nan, 0],
        ),
    ],
)
def test_a_table_gives_asymmetries_by_two_sides_or_by_their_difference(
    columns, expected_levels, expected_asymmetries
):
    dataset = read_asymmetries(**columns)
    np.testing.assert_array_equal(dataset.levels[:, 0], expected_levels)
    np.testing.assert_array_equal(dataset.asymmetries[12], expected_asymmetries)


def test_an_asymmetry_beyond_the_scale_is_refused():
    with pytest.raises(FaceExprError, match="is not a number from -5 to 5"):
        read_asymmetries(AU12=[4, 3, 2, 0], AU12_asymmetry=[40, 0, 0, 0])


def test_one_sided_labels_train_an_asymmetry_column(project):
    """A bright patch on a cheek stands for the AU. The person's left is the image's right."""
    rows = []
    for index, sample in enumerate(load_sample_table(16).itertuples()):
        image = np.array(Image.open(sample.image).convert("L"))
        left, right = 3 * (index % 3 == 1), 3 * (index % 3 == 2)
        for intensity, columns in ((left, slice(60, 74)), (right, slice(18, 32))):
            if intensity:
                image[64:76, columns] = 255
        Image.fromarray(image).save(path := Path(f"face{index}.png").absolute())
        rows.append({"image": str(path), "subject": sample.subject, "L14": left, "R14": right})
    table = pd.DataFrame(rows)
    overrides = {"maps": 8, "epochs": 1, "epoch_at_least": 4000, "crop.width": 32, "mirror": True}
    model = faceexpr.train(
        save_table(table), set=TINY_SETTINGS | overrides | {"augmentation": 0.5}
    ).model
    assert model.card.sided_aus == (14,)
    asymmetries = faceexpr.predict(table["image"].tolist(), model)["AU14_asymmetry"]
    assert asymmetries.corr(table["L14"] - table["R14"]) > 0.8


def test_aus_does_not_take_a_smile_on_a_turned_head_for_a_one_sided_one(shared_directory):
    directory = shared_directory / "data/genki4k-aus"
    smiles = pd.read_csv(directory / "labels.csv").query("fold == 'test' and AU12 >= 2")
    predictions = faceexpr.predict([directory / name for name in smiles["image"]])
    asymmetries = predictions.loc[predictions["yaw"].abs() > 20, "AU12_asymmetry"].dropna()
    assert len(asymmetries) > 20 and asymmetries.abs().median() < 0.5
