from functools import cache
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pytest
from helpers import load_portrait, run_cli
from PIL import Image, ImageCms

import faceexpr
from faceexpr.faces.alignment import crop_face
from faceexpr.faces.detection import FaceDetectionPipeline
from faceexpr.media.images import read_image
from faceexpr.media.video import decode_video
from faceexpr.store.calibration import to_logits


@cache
def create_photo(au=None, id=4):
    """A face of 256 pixels, with a border of noise that no edit may touch."""
    face = faceexpr.generate(au, id, n=1, only=True, plain=True).pictures[0]
    image = np.random.default_rng(0).integers(256, size=(330, 300, 3), dtype=np.uint8)
    image[30:286, 20:276] = face
    return image


def save_image(image, name="me.png", **options):
    Path(name).parent.mkdir(exist_ok=True)
    Image.fromarray(image).save(name, **options)
    return name


def edit_image(image, au=None, **options):
    return faceexpr.edit(image, au, **options).pictures[0]


def predict_faces(*images):
    return faceexpr.predict(list(images), landmarks=True)


@pytest.mark.parametrize("au", faceexpr.load_model("editor").card.aus)
def test_each_au_raises_the_judges_logit_and_stays_on_the_face(au):
    before = create_photo()
    images = [before, edit_image(before, f"{au}:3"), edit_image(before, f"{au}:5")]
    # Logits, because rounded intensities are 0 for both edits of an AU that is rare in the data.
    judge = faceexpr.load_model("photo-judge").scorer
    (face,) = FaceDetectionPipeline().detect_primary_faces([before])
    crops = [crop_face(image, face.landmarks, judge.geometry) for image in images]
    logits = to_logits(judge.scores(np.array(crops)))[:, judge.aus.index(au)]
    assert (np.diff(logits) > 0.3).all()
    is_changed = (images[2] != before).any(axis=2)
    assert is_changed.sum() > 300 and not is_changed[:, :30].any() and not is_changed[:, 266:].any()
    if au in (1, 2, 4, 5, 43):
        assert not is_changed[190:].any()
    if au in (14, 15, 17, 20, 24, 25, 26):
        assert not is_changed[:120].any()


def test_intensities_are_targets():
    smile = create_photo("6+12:4+25:4")
    table = predict_faces(
        smile,
        edit_image(smile, "12:0"),
        edit_image(create_photo(), "12:4"),
        edit_image(create_photo("12:3"), "12:4"),
    )
    assert table["AU12"][0] > 0.5 > table["AU12"][1] and table["AU25"][0] > 0.5 > table["AU25"][1]
    assert abs(table["AU12_intensity"][2] - table["AU12_intensity"][3]) < 0.7
    assert predict_faces(edit_image(smile, "12:0+25:3"))["AU25"][0] > 0.5
    assert (
        predict_faces(edit_image(smile, emotion="sad"))["AU12"][0]
        < 0.5
        < predict_faces(edit_image(smile, 4))["AU12"][0]
    )


def test_a_dropped_jaw_parts_the_teeth_of_a_smile():
    open_smile = create_photo("12:4+25:4")
    images = open_smile, edit_image(open_smile, emotion="surprise")
    mouth_rows = predict_faces(*images).eval("y_62 * 0.4 + y_66 * 0.6").round().astype(int)
    brightness = [image[y, 138:158].mean() for image, y in zip(images, mouth_rows, strict=True)]
    assert brightness[1] < 0.5 * brightness[0]


def test_a_request_for_no_change_returns_the_photo():
    np.testing.assert_array_equal(edit_image(create_photo(), "12:0+4:0"), create_photo())
    smile = create_photo("12:3")
    measured = predict_faces(smile)["AU12_intensity"][0]
    np.testing.assert_array_equal(edit_image(smile, f"12:{measured}"), smile)
    np.testing.assert_array_equal(edit_image(smile), smile)


def test_a_tilted_face_moves_along_its_own_axes():
    rotation = cv2.getRotationMatrix2D((150, 160), 25, 1)
    tilted = edit_image(cv2.warpAffine(create_photo(), rotation, (300, 330)), "12:5+25")
    restored = cv2.warpAffine(
        tilted, rotation, (300, 330), flags=cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
    )
    mouth = np.s_[190:240, 110:190]
    differences = [
        np.abs(restored[mouth].astype(int) - image[mouth]).mean()
        for image in (edit_image(create_photo(), "12:5+25"), create_photo())
    ]
    assert differences[0] < 0.4 * differences[1]


def test_glasses_keep_their_shape():
    frames = np.zeros(create_photo().shape[:2], np.uint8)
    for x in (107, 189):
        cv2.rectangle(frames, (x - 33, 100), (x + 33, 146), 1, 4)
    cv2.line(frames, (140, 110), (156, 110), 1, 4)
    with_glasses = np.where(frames[..., None], 25, create_photo())
    for request in ("1:5+2:5", "4:5+9:5", "6:5+12:5"):
        after = edit_image(with_glasses, request)
        assert (np.abs(after.astype(int) - with_glasses).max(axis=2)[frames > 0] > 30).mean() < 0.02
        assert np.abs(after.astype(int) - with_glasses).max() > 40


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "L", "LA", "P"])
def test_a_png_keeps_its_pixels_outside_the_face(mode):
    image = Image.fromarray(create_photo()).convert(mode)
    if "A" in mode:
        image.putalpha(Image.fromarray(create_photo()[..., 0] | 128))
    image.save("me.png")
    assert run_cli("edit", "me.png", "--au", "12:4+25").exit_code == 0
    result = Image.open("me-edited.png")
    assert result.mode == mode.replace("P", "RGB")
    before, after = np.atleast_3d(image.convert(result.mode)), np.atleast_3d(result)
    is_changed = (before != after).any(axis=2)
    assert is_changed[190:240].any() and not is_changed[:90].any() and not is_changed[:, :30].any()
    assert "A" not in mode or (before[..., -1] == after[..., -1]).all()


@pytest.mark.parametrize("channels", [slice(None), 1])
def test_sixteen_bits_are_kept(channels):
    pixels_16_bit = create_photo()[..., ::-1][..., channels].astype(np.uint16) * 256 + 77
    cv2.imwrite("deep.png", pixels_16_bit)
    faceexpr.edit("deep.png", "12:4", "out.png")
    after = cv2.imread("out.png", cv2.IMREAD_UNCHANGED)
    assert (after[:90] == pixels_16_bit[:90]).all() and np.abs(
        after.astype(int) - pixels_16_bit
    ).max() > 20 * 256
    assert "edited by faceexpr" in Image.open("out.png").getexif()[270]


@pytest.mark.parametrize("name", ["out.png", "out.jpg"])
def test_the_output_is_upright_keeps_its_colours_and_drops_the_location(name):
    exif, profile = Image.Exif(), ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    exif[274], exif[315], exif[34853] = 6, "Some Body", {1: "N", 2: (51.0, 30.0, 0.0)}
    save_image(
        np.rot90(create_photo()), "private.jpg", exif=exif, icc_profile=profile, xmp=b"<x>51.5N</x>"
    )
    faceexpr.edit("private.jpg", "L12:3", name)
    result = Image.open(name)
    assert result.size == (300, 330) and result.info["icc_profile"] == profile
    assert set(result.getexif()) == {270, 305} and '"request": "L12:3"' in result.getexif()[270]
    assert not any(word in Path(name).read_bytes() for word in (b"51.5N", b"Some Body", b"private"))


def test_with_several_faces_it_asks_which():
    pair = np.hstack([create_photo(), create_photo(id=9)])
    result = run_cli("edit", save_image(pair), "--au", 12)
    assert (
        result.exit_code == 1
        and "has 2 faces: 0 at x=1" in result.stderr
        and "--face" in result.stderr
    )
    after = edit_image(pair, "12:4", face=1)
    assert (after[:, :300] == pair[:, :300]).all() and predict_faces(after)[
        "AU12"
    ].round().tolist() == [
        0,
        1,
    ]


def test_what_cannot_be_edited_is_refused_with_its_reason():
    covered = create_photo().copy()
    covered[175:260, 90:210] = load_portrait()[:1, :1]
    refusals = {
        "too small": (cv2.resize(create_photo(), None, None, 0.24, 0.24, cv2.INTER_AREA), 12),
        "covered": (covered, 12),
        "outside the image: the mouth": (create_photo()[:200], 12),
        "no face": (create_photo()[:30], 12),
        "eyes are shut": (create_photo("43:5"), "43:0"),
        "cannot draw AU45": (create_photo(), 45),
    }
    for reason, (image, au) in refusals.items():
        result = run_cli("edit", save_image(image), "--au", au)
        assert result.exit_code == 1 and reason in result.stderr
    assert [path.name for path in Path().iterdir()] == ["me.png"]


def test_a_head_that_is_turned_far_is_refused(shared_directory):
    directory = shared_directory / "data/face-points"
    table = pd.read_csv(directory / "genki4k.csv").query("38 < abs(yaw) < 45")
    with pytest.raises(faceexpr.FaceExprError, match="degrees aside"):
        faceexpr.edit(directory / table["image"].iloc[0], 12)


def test_dark_glasses_are_refused(shared_directory):
    with pytest.raises(faceexpr.FaceExprError) as error:
        faceexpr.edit(shared_directory / "data/faults/sunglasses", 12)
    assert str(error.value).count("Dark glasses") == 10


def test_a_face_whose_brows_are_under_a_fringe_is_edited(shared_directory):
    path = next((shared_directory / "data/london").rglob("003_neutral.jpg"))
    scores = faceexpr.predict([path, *faceexpr.edit(path, "12:4").pictures])
    assert scores["AU01"].isna().iloc[0]
    assert (scores["AU12"] >= 0.5).tolist() == [False, True]


def test_the_photo_is_never_overwritten():
    content = Path(save_image(create_photo())).read_bytes()
    for command in (
        ["edit", "me.png", "--au", 12, "-o", "./me.png", "--force"],
        ["edit", "me.png", "me.png", "--grid", "-o", "me.png"],
    ):
        assert "is also an input" in run_cli(*command).stderr
    assert Path("me.png").read_bytes() == content


def test_a_directory_accumulates_edits_and_their_conditions():
    (
        save_image(create_photo(), "a/1.png"),
        save_image(create_photo(id=9), "b/1.png"),
        save_image(create_photo()[:30], "b/wall.png"),
    )
    result = run_cli(
        "edit", "a", "b", "--grid", "--emotion", "happy", "--intensity", "1,4", "-o", "set/"
    )
    assert result.exit_code == 1 and "1 of 3 inputs could not be edited" in result.stderr
    faceexpr.edit(save_image(create_photo(), "[x]=.png"), "4:2+7:3", "set/")
    faceexpr.edit("a/1.png", 4, "set/")
    table = pd.read_csv("set/conditions.csv")
    assert [Path(path).name for path in table["image_file"]] == [
        *(f"{directory}-1-happy-{intensity}.png" for directory in "ab" for intensity in (1, 4)),
        "[x]=-AU4-2+AU7-3.png",
        "1-AU4-3.png",
    ]
    assert all(Path(path).exists() for path in table["image_file"]) and table["person"][4] == "(x)="
    assert (table["measured_AU12"][[1, 3]] > 2).all() and (table["measured_AU12"][[0, 2]] < 2).all()
    with pytest.raises(faceexpr.FaceExprError, match="an edit of another photo"):
        faceexpr.edit("b/1.png", 4, "set/")


def test_a_photo_is_animated_from_itself():
    result = run_cli(
        "animate",
        save_image(create_photo()),
        "--au",
        "12:5",
        "--onset",
        0.2,
        "--hold",
        0.2,
        "-o",
        "a.mp4",
    )
    frames = [frame.to_rgb() for frame in decode_video(Path("a.mp4"))]
    assert (
        result.exit_code == 0
        and len(frames) == 10
        and frames[0].shape == read_image(Path("me.png")).shape
    )
    assert predict_faces(frames[0], frames[-1])["AU12"].round().tolist() == [0, 1]


def test_evaluate_judges_an_editor_on_the_resting_faces(monkeypatch):
    names = [
        save_image(
            cv2.resize(create_photo(au, n), None, None, 0.5, 0.5, cv2.INTER_AREA), f"{n}.png"
        )
        for n, au in ((4, None), (9, None), (5, "12:5"))
    ]
    pd.DataFrame({"image": names, "AU12": [0, 0, 1], "site": list("abb")}).to_csv("labels.csv")
    result = faceexpr.evaluate("editor", "labels.csv", by="site", judge="smile", output="out/")
    metrics = result.as_json()
    assert metrics["photos"] == 2 and set(metrics["by"]) == {"a", "b"} and "smile" in str(result)
    assert metrics["aus"]["12"]["clear_rise"] == 1 and metrics["aus"]["12"]["rises"]
    monkeypatch.setattr("faceexpr.editing.editor.EditableFace.render", lambda face, _: face.image)
    unchanged_metrics = faceexpr.evaluate("editor", "labels.csv").as_json()
    assert (
        unchanged_metrics["clear_rise"] == unchanged_metrics["other_half"] == 0
        and not unchanged_metrics["aus"]["4"]["rises"]
    )


def test_photos_that_are_edited_together_equal_those_edited_alone():
    photos = [np.roll(create_photo(), shift, axis=1) for shift in range(14)]
    paths = [save_image(photo, f"in/{index}.png") for index, photo in enumerate(photos)]
    faces = faceexpr.edit(paths, emotion=["happy", "sad"], intensity=3, grid=True, output="out/")
    assert len(faces) == 28
    for row in (0, 13, 27):
        expected = edit_image(photos[row // 2], emotion=["happy", "sad"][row % 2])
        np.testing.assert_array_equal(
            read_image(Path("out", faces.stimuli[row].filename)), expected
        )
