"""Each tool's score tables, as the tool writes them and as R and spreadsheets save them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import write_file, write_video

from faceexpr import FaceExprError
from faceexpr.data.score_tables import is_score_table, read_score_tables
from faceexpr.data.sources import open_source
from faceexpr.media.frame_timing import decode_frame_times, read_frame_times
from faceexpr.tables.text_tables import write_csv

FRAMES = np.arange(100)
TIMES = FRAMES / 25
IS_SMILING = (TIMES >= 1) & (TIMES < 3)
HAS_FACE = FRAMES < 90
EXPECTED_PRESENCE = np.where(HAS_FACE, IS_SMILING, np.nan)
VARIABLE_TIMES = np.round(np.r_[np.arange(50) / 50, 1 + np.arange(50) / 10], 3)


def mask_faceless(values, blank=np.nan):
    return pd.Series(values, FRAMES).where(HAS_FACE, blank)


def make_native():
    columns = {"face": 0, "AU12": 0.1 + 0.8 * IS_SMILING, "AU12_intensity": 3.0 * IS_SMILING}
    faces = {name: mask_faceless(values) for name, values in columns.items()}
    return pd.DataFrame({"source": "Jörg.mp4", "frame": FRAMES, "time": TIMES, **faces})


def make_openface(**overrides):
    columns = {"frame": FRAMES + 1, "face_id": 0, "timestamp": TIMES, "confidence": 0.98}
    landmarks = {"x_0": 100.0, "x_16": 200.0, "y_8": 250.0, "y_19": 150.0, "X_0": -60.0}
    scores = {"AU12_r": 2.5 * IS_SMILING, "AU12_c": 1.0 * IS_SMILING}
    return pd.DataFrame(columns | {"success": 1 * HAS_FACE} | landmarks | scores | overrides)


def make_pyfeat(frames=FRAMES, x=100.0, score=0.9, size=100.0, **overrides):
    box = {"FaceRectX": x, "FaceRectY": 50.0, "FaceRectWidth": size, "FaceRectHeight": size}
    stamps = [f"00:{frame // 25:02d}" for frame in frames]
    columns = {"AU12": score, "input": "talk.mp4", "frame": frames, "approx_time": stamps}
    return pd.DataFrame(box | columns | overrides)


def make_facereader():
    letters = mask_faceless(np.where(IS_SMILING, "C", "NotActive"), "FIND_FAILED")
    stamps = [f"00:00:{time:06.3f}" for time in TIMES]
    return pd.DataFrame({"Video Time": stamps, "Action Unit 12 - Lip Corner Puller": letters})


def make_imotions():
    columns = {"Name": "p1", "StimulusName": "film", "Timestamp": 40 * FRAMES}
    evidence = mask_faceless(4.0 * IS_SMILING - 2)
    return pd.DataFrame(columns | {"NoOfFaces": 1 * HAS_FACE, "AU12 Evidence": evidence})


TOOLS = {
    "faceexpr": make_native,
    "OpenFace": make_openface,
    "py-feat": lambda: make_pyfeat(x=mask_faceless(100.0), score=mask_faceless(0.9 * IS_SMILING)),
    "FaceReader": make_facereader,
    "iMotions": make_imotions,
}


def save_like_r(table, path, **options):
    """`write.csv` adds row names, quotes text, replaces symbols in headings, and writes NA."""
    cells = table.map(lambda value: f'"{value}"' if isinstance(value, str) else value)
    cells = cells.infer_objects().set_axis([f'"{number + 1}"' for number in range(len(table))])
    cells.columns = '"' + table.columns.str.replace(r"\W", ".", regex=True) + '"'
    cells.to_csv(path, na_rep="NA", index_label='""', quotechar="'", **options)


WRITERS = {
    "plain.csv": lambda table, path: table.to_csv(path, index=False),
    "r.csv": save_like_r,
    "r2.csv": lambda table, path: save_like_r(table, path, sep=";", decimal=","),
    "excel.csv": lambda table, path: table.to_csv(path, sep=";", decimal=",", encoding="cp1252"),
    "unicode.txt": lambda table, path: table.to_csv(path, sep="\t", encoding="utf-16"),
    "mac.txt": lambda table, path: table.to_csv(path, sep="\t", lineterminator="\r"),
    "reversed.csv": lambda table, path: table[::-1].to_csv(path, encoding="utf-8-sig"),
    "book.xlsx": lambda table, path: table.to_excel(path, index=False, startrow=2),
    "table.parquet": lambda table, path: table.to_parquet(path),
}


def read_one(source, fps=None):
    (table,) = read_score_tables(Path(source) if isinstance(source, str) else source, fps)
    return table


def get_presence(table, au=12):
    return np.where(np.isnan(table.scores[au]), np.nan, table.scores[au] >= 0.5)


def write_blank_video(path, times):
    return write_video(path, [np.zeros((16, 16, 3), np.uint8)] * len(times), times)


@pytest.mark.parametrize("tool", TOOLS)
def test_every_saved_form_gives_the_same_scores(tool):
    for name, save in WRITERS.items():
        save(TOOLS[tool](), name)
        assert is_score_table(Path(name))
    for source in (*WRITERS, TOOLS[tool]()):
        table = read_one(source)
        assert table.tool.startswith(tool) and not table.is_still and not table.ignored_columns
        np.testing.assert_allclose(table.times, TIMES)
        np.testing.assert_array_equal(get_presence(table), EXPECTED_PRESENCE)
        np.testing.assert_array_equal(np.isnan(table.face_ids), ~HAS_FACE)


def test_a_table_that_openface_wrote_keeps_its_times_and_aus(shared_directory):
    path = shared_directory / "data/faults/openface-real.csv"
    expected = pd.read_csv(path)
    for table in (read_one(path), read_one(expected)):
        np.testing.assert_array_equal(table.frames, expected["frame"] - 1)
        np.testing.assert_allclose(table.times, expected["timestamp"])
        for au in (1, 12, 25):
            np.testing.assert_array_equal(get_presence(table, au), expected[f"AU{au:02d}_c"])
            np.testing.assert_allclose(table.intensities[au], expected[f"AU{au:02d}_r"], atol=1e-6)


@pytest.mark.parametrize("tool", TOOLS)
def test_training_uses_the_same_readers(tool):
    video = write_blank_video("study/talk.mp4", TIMES)
    TOOLS[tool]().to_csv("study/talk.csv")
    dataset = open_source("study/talk.csv")
    assert dataset.layout == "scored_videos" and tool in dataset.credit
    assert dataset.files == {str(video.absolute())}
    np.testing.assert_array_equal(dataset.samples["frame"], FRAMES)
    np.testing.assert_array_equal(dataset.labels(2)[:, 0], EXPECTED_PRESENCE)
    # The output of `predict` beside a video is not taken for its labels.
    assert (open_source("study").layout == "scored_videos") == (tool != "faceexpr")


def test_other_files_are_not_score_tables():
    write_file("labels.csv", "video,frame,source,AU12\na.mp4,0,disfa,1")
    write_file("state.txt", "Video Time\tDominant Expression\n00:00:00.000\tNeutral")
    for name in ("empty.csv", "broken.xlsx", "broken.parquet", "video.mp4"):
        write_file(name, "" if name == "empty.csv" else "\0\1")
    assert not any(map(is_score_table, [*Path().iterdir(), Path("absent.csv")]))
    with pytest.raises(FaceExprError, match=r"OpenFace \(frame, success"):
        read_one("labels.csv")


def test_na_is_no_person_unless_the_file_shows_that_it_is_a_name():
    def read_names(person, save):
        save(make_native()[:2].assign(person=person), Path("a.csv"))
        return read_one("a.csv").person_names.tolist()

    assert read_names(["A", None], save_like_r) == ["A", ""]
    assert read_names(["NA", None], save_like_r) == ["NA", ""]
    save_like_r(make_native()[88:91].assign(person=["NA", None, None]), "a.csv")
    assert read_one("a.csv").person_names.tolist() == ["NA", "", ""]
    assert read_names(["NA", None], WRITERS["plain.csv"]) == ["NA", ""]
    assert read_names(["NA", "B"], lambda table, path: write_csv(path, table)) == ["NA", "B"]
    assert read_names(["NA", "B"], WRITERS["plain.csv"]) == ["", "B"]
    assert "put it in quotes" in read_one("a.csv").ignored_columns[0].reason


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("a.mp4,1,0.04,0,high", "row 4, column AU12: 'high' is not a number"),
        ("a.mp4,1,0.04,0,3", "row 4, column AU12: '3.0' is not a probability"),
        ("a.mp4,1.5,0.04,0,1", "row 4, column frame: '1.5' is not a frame number"),
        ("a.mp4,1,,0,1", "row 4, column time: '' is not a time"),
        ("a.mp4,1,0.04,,1", "row 4, column AU12: '1.0' is a score in a row with no face"),
        (",1,0.04,0,1", "row 4, column source: '' names no video"),
        ("a.mp4,1,0,04,0,0,9", "row 4: there are 7 cells and 5 headings. Decimal commas"),
    ],
)
def test_an_invalid_cell_is_reported_with_its_row(row, message):
    write_file("a.csv", f"source,frame,time,face,AU12\na.mp4,0,0,0,1\n\n{row}\n")
    with pytest.raises(FaceExprError, match=message):
        read_one("a.csv")


def test_unread_au_columns_and_a_truncated_row_are_listed():
    header = "source,frame,time,face,AU12,AU12 smoothed"
    write_file("a.csv", f"{header}\na.mp4,0,0,0,1,1\na.mp4,1,0.04,0,1,1\na.mp4,2,0.08,0,0.")
    table = read_one("a.csv")
    assert table.frames.tolist() == [0, 1]
    assert [skip.item for skip in table.ignored_columns] == ["the last row", "column AU12 smoothed"]


def test_openface_with_decimal_commas():
    text = make_openface().to_csv(index=False, sep=";", decimal=",").replace(";", ", ")
    table = read_one(write_file("a.csv", text))
    np.testing.assert_allclose(table.times, TIMES)
    assert table.intensities[12][30] == 2.5


@pytest.mark.parametrize("timestamps", [0.0, FRAMES / 1000, TIMES.round()])
def test_openface_without_usable_times_needs_fps(timestamps):
    table = make_openface(timestamp=timestamps)
    with pytest.raises(FaceExprError, match="Add --fps"):
        read_one(table)
    np.testing.assert_allclose(read_one(table, 50).times, FRAMES / 50)


def test_times_come_from_a_variable_rate_video(capfd):
    video = write_blank_video("study/videos/talk.mp4", VARIABLE_TIMES).absolute()
    write_blank_video("study/processed/talk.avi", TIMES)
    details = "Input:videos\\talk.mp4\nInput full path:D:\\videos\\talk.mp4\nOutput video:talk.avi"
    write_file("study/processed/talk_of_details.txt", details)
    make_openface().to_csv("study/processed/talk.csv")
    make_pyfeat().to_csv("study/videos/pyfeat.csv")
    for path in ("study/processed/talk.csv", "study/videos/pyfeat.csv"):
        table = read_one(path)
        assert table.video_path == video
        np.testing.assert_allclose(table.times, VARIABLE_TIMES, atol=1e-6)
    write_blank_video(video, TIMES[:10])
    np.testing.assert_allclose(read_one("study/processed/talk.csv").times, TIMES)
    assert "it has 10 frames, but the table has 100" in capfd.readouterr().err


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_packet_times_equal_decoded_times(name, monkeypatch):
    video = write_blank_video(name, VARIABLE_TIMES + 0.5)
    expected = decode_frame_times(video)
    monkeypatch.delattr("faceexpr.media.frame_timing.decode_frame_times")
    np.testing.assert_allclose(read_frame_times(video), expected, atol=1e-6)


def test_openfaces_reused_face_id_is_another_face():
    left = np.where(FRAMES < 50, 100.0, 600.0)
    table = read_one(make_openface(x_0=left, x_16=left + 100))
    assert table.face_ids[[0, 49, 50, 89]].tolist() == [0, 0, 1, 1]


def test_tables_of_images_are_marked():
    openface = write_file(
        "a.csv", "face, confidence, AU12_r, AU12_c\n0, 0.9, 2.0, 1\n1, 0.9, 0.0, 0"
    )
    pyfeat = make_pyfeat(np.arange(2), input=["a.jpg", "b.PNG"]).drop(columns="approx_time")
    tables = [read_one(openface), *read_score_tables(pyfeat), read_one(make_native()[:1])]
    assert [table.is_still for table in tables] == [True, True, True, False]
    assert tables[0].face_ids.tolist() == [0, 1]


def test_pyfeats_frame_rate():
    with pytest.raises(FaceExprError, match="Add --fps"):
        read_one(make_pyfeat().drop(columns="approx_time"))
    with pytest.raises(FaceExprError, match="Add --fps"):
        read_one(make_pyfeat(FRAMES[:20]))
    assert read_one(make_pyfeat(FRAMES[:20]), 50).times[10] == 0.2
    with pytest.raises(FaceExprError, match="one face twice"):
        read_one(pd.concat([make_pyfeat()] * 2))


def get_track_scores(*parts):
    """Return the distinct AU12 scores of each track."""
    table = read_one(pd.concat(parts), 25)
    return [sorted(set(table.scores[12][table.face_ids == n])) for n in np.unique(table.face_ids)]


def test_pyfeat_faces_are_tracked_by_their_boxes():
    ghost = make_pyfeat(np.r_[20:25, 60:65], 10.0, 0.1, size=30.0)
    assert get_track_scores(make_pyfeat(), ghost) == [[0.9], [0.1]]
    leaving = make_pyfeat(np.r_[0:30, 70:100], 100.0, 0.1)
    assert get_track_scores(make_pyfeat(x=400.0), leaving) == [[0.1], [0.9]]
    in_turn = make_pyfeat(FRAMES[:50]), make_pyfeat(FRAMES[50:], 500.0, 0.1)
    assert get_track_scores(*in_turn) == [[0.9], [0.1]]
    sampled = FRAMES[::10]
    assert get_track_scores(make_pyfeat(sampled, 12.0 * sampled)) == [[0.9]]


def test_pyfeat_identities_split_and_join_tracks():
    first = make_pyfeat(FRAMES[:50], Identity="Person_0")
    second = make_pyfeat(FRAMES[50:], score=0.1, Identity="Person_1")
    assert get_track_scores(first, second) == [[0.9], [0.1]]
    moved = second.assign(FaceRectX=700.0, Identity="Person_0")
    assert get_track_scores(first, moved) == [[0.1, 0.9]]
    flickering = np.where(FRAMES % 7 == 0, "Person_1", "Person_0")
    assert get_track_scores(make_pyfeat(Identity=flickering)) == [[0.9]]


def test_facereader_log_after_excel_has_rounded_its_times():
    log = make_facereader().assign(**{"Video Time": [f"00:{time:04.1f}" for time in TIMES]})
    preamble = "Video analysis detailed log\n\nFilename:\tC:\\study\\p1.mp4\nFrame rate:\t25\n"
    table = read_one(write_file("a.txt", preamble + log.to_csv(sep="\t", index=False)))
    assert table.source == "C:\\study\\p1.mp4" and table.intensities[12][30] == 3
    np.testing.assert_allclose(table.times, TIMES)
    with pytest.raises(FaceExprError, match=r"rounded the times\. Add --fps"):
        read_one(log)


def test_facereaders_continuous_values_sides_and_participants():
    columns = {
        "Video Time": ["00:00:00.000", "00:00:00.000", "00:00:00.040"],
        "Participant Name": ["Ann", "Bo", "Ann"],
        "Action Unit 12 - Left - Lip Corner Puller": [0.05, 0.5, 0.0],
        "Action Unit 12 - Right - Lip Corner Puller": [0.0, 0.15, 0.95],
        "Action Unit 03 + 04 - Brow Knitting and Knotting": 0.5,
    }
    table = read_one(pd.DataFrame(columns))
    assert table.intensities[12].tolist() == [0, 3, 5] and table.scores.keys() == {12}
    assert table.face_ids.tolist() == [0, 1, 0] and table.person_names[1] == "Bo"
    assert "03 + 04" in table.ignored_columns[0].item


def test_imotions_facet_rows_between_other_sensors_rows():
    rows = [
        "Name,StimulusName,EventSource,Timestamp,FrameNo,FrameTime,NoOfFaces,AU12 Evidence",
        "p1,rest,ET,7,,,,",
        "p1,rest,Emotient FACET,36,-1,0,1,1",
        "p1,rest,Emotient FACET,71,0,0,1,0",
        "p1,rest,ET,89,0,0,1,0",
        "p1,rest,Emotient FACET,211,1,33,-1,",
        "p1,film,ET,900,1,33,-1,",
        "p1,film,Emotient FACET,910,0,0,1,1",
    ]
    rest, film = read_score_tables(write_file("a.txt", "#Study : Pilot\n\n" + "\n".join(rows)))
    assert (rest.source, film.source, rest.times.tolist()) == ("a/rest", "a/film", [0, 0.033])
    np.testing.assert_allclose([*rest.scores[12], *film.scores[12]], [0.5, np.nan, 10 / 11])


def test_imotions_affdex_below_a_long_preamble():
    preamble = ["#INFO", "#Respondent Name,p1", *["#Sensor info,x"] * 40, "#DATA"]
    rows = [
        "Row,Timestamp,SlideEvent,SourceStimuliName,SampleNumber,GSR,SampleNumber,Smile,Smile",
        "1,500,StartMedia,film,,,,,",
        "2,500,,film,,,1,80,1",
        "3,510,,film,1,3.2,,,",
        "4,540,,film,,,2,,",
        "5,580,,film,,,3,20,0",
    ]
    table = read_one(write_file("a.csv", "\n".join(preamble + rows)))
    assert table.times.tolist() == [0, 0.04, 0.08] and set(table.person_names) == {"p1"}
    np.testing.assert_array_equal(table.scores[12], [0.8, np.nan, 0.2])


def test_imotions_with_a_spreadsheets_minus_signs_and_thousands_separators():
    text = make_imotions().to_csv(sep="\t").replace("-", "\N{MINUS SIGN}")
    np.testing.assert_array_equal(
        get_presence(read_one(write_file("a.txt", text))), EXPECTED_PRESENCE
    )
    make_imotions().assign(Timestamp=[f"{40 * n:,}" for n in FRAMES]).to_csv("a.txt", sep="\t")
    with pytest.raises(FaceExprError, match="without thousands separators"):
        read_one("a.txt")


def test_an_export_without_action_units_is_refused():
    for text in ("Video Time,Happy\n0:00.0,1", "Timestamp,NoOfFaces,Joy Evidence\n0,1,2"):
        with pytest.raises(FaceExprError, match="without action units"):
            read_one(write_file("a.txt", text))
