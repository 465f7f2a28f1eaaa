"""Every video, person, column and span is in the results, or is listed with the reason."""

from datetime import time
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pympi
import pytest
from helpers import compose_scene, run_cli, write_conversation, write_file, write_video

import faceexpr
from faceexpr import FaceExprError

TIMES = np.arange(200) / 25
CODES_HEADER = "video,person,au,onset,offset"


def build_scores(source="talk.mp4"):
    """A smiles at 2-4 s and blinks twice. B smiles at 3-7 s."""
    frames = pd.DataFrame({"source": source, "frame": range(200), "time": TIMES})
    people = []
    for face, (person, start, stop) in enumerate([("A", 50, 100), ("B", 75, 175)]):
        smile = frames["frame"].between(start, stop - 1) * 0.9
        closed = frames["frame"].isin([20, 21, 120, 121] if person == "A" else []) * 1.0
        people.append(
            frames.assign(
                face=face, person=person, AU12=smile, AU43=closed, AU12_intensity=4 * smile
            )
        )
    return pd.concat(people).sort_values("frame", kind="stable")


def get_column(summary, column, au="AU12", keys=("person",)):
    return summary.results.query("au == @au").set_index(list(keys))[column].to_dict()


def write_study(*names):
    Path("scores").mkdir()
    for name in names:
        build_scores(f"{name}.mp4").to_csv(f"scores/{name}.csv", index=False)


@pytest.mark.parametrize("heading", ["person", "Participant ID", "subject"])
def test_each_person_has_their_own_conditions(heading):
    rows = "A,speaking,0,4\nA,listening,4,8\nb,listening,0,4\nb,speaking,4,8\nNA,all,NA,NA"
    conditions = write_file("conditions.csv", f"{heading},condition,onset,offset\n{rows}")
    summary = faceexpr.summarize(build_scores(), conditions=conditions, smooth=0)
    assert get_column(summary, "share_present", keys=["person", "condition"]) == {
        ("A", "speaking"): 0.5,
        ("A", "listening"): 0,
        ("A", "all"): 0.25,
        ("B", "listening"): 0.25,
        ("B", "speaking"): 0.75,
        ("B", "all"): 0.5,
    }
    together = summary.together.query("au == 'AU12' and condition == 'speaking'")
    assert together[["person", "seconds_together"]].to_numpy().tolist() == [["A", 1], ["B", 0]]


def test_other_columns_of_the_conditions_come_last_and_keep_trials_apart():
    text = "video,condition,onset,offset,trial\ntalk,joke,0,4,1\ntalk,joke,4,8,2"
    summary = faceexpr.summarize(build_scores(), conditions=write_file("c.csv", text), smooth=0)
    assert summary.results.columns[-1] == "trial"
    assert get_column(summary, "share_present", keys=["person", "trial"])["B", "2"] == 0.75


def test_rows_of_units_and_totals_are_not_conditions():
    rows = ",,(s),sec\ntalk,joke,0,4\ntalk,total,0,8\nTotal:,,0,12"
    conditions = write_file("c.csv", f"video,condition,onset,offset\n{rows}")
    summary = faceexpr.summarize(build_scores(), conditions=conditions, smooth=0)
    shares = get_column(summary, "share_present", keys=["person", "condition"])
    assert shares == {
        ("A", "joke"): 0.5,
        ("A", "total"): 0.25,
        ("B", "joke"): 0.25,
        ("B", "total"): 0.5,
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "video,person,condition\ntalk,C,joke",
            "row 2: talk.mp4 has no such person. Its people are A, B",
        ),
        ("person,condition\nC,joke", "row 2: no video has this person"),
        ("video,condition,start,end\ntalk,joke,0,4", "lacks the column onset. If 'start'"),
        ("file,condition,onset,offset\ntalk,joke,0,4", "lacks the column video. If 'file'"),
        ("video,condition,onset,offset\ntalk,joke,0,", "row 2, column offset"),
        ("video,condition,onset,offset\n,,min,min\ntalk,joke,0,4", "row 2, column condition"),
        ("video,condition,onset,offset\n,,s,s", "does not say where a condition applies"),
        ("video,condition,onset,offset", "does not say where a condition applies"),
    ],
)
def test_conditions_that_cannot_be_applied_are_refused(text, message):
    with pytest.raises(FaceExprError, match=message):
        faceexpr.summarize(build_scores(), conditions=write_file("c.csv", text))


@pytest.mark.parametrize("is_renumbered", [False, True])
def test_time_without_a_frame_was_not_seen(is_renumbered):
    table = build_scores().query("time < 3.2 or time >= 7.5")
    if is_renumbered:
        table["frame"] = pd.factorize(table["frame"])[0]
    summary = faceexpr.summarize(table, smooth=0)
    assert get_column(summary, "seconds_seen")["A"] == 3.68
    assert summary.episodes.query("au == 12")["duration"].tolist() == [1.2, 0.2]
    assert summary.excluded[["item", "reason"]].to_numpy().tolist() == [
        ["00:03.200 to 00:07.520", "has no frames"]
    ]


def test_blinks_are_blank_where_frames_are_too_far_apart():
    assert get_column(faceexpr.summarize(build_scores()), "episodes", "blink") == {"A": 2, "B": 0}
    summary = faceexpr.summarize(build_scores().query("frame % 5 == 0"))
    assert summary.results.query("au == 'blink'")["episodes"].isna().all()
    assert summary.faces["blinks"].isna().all()
    assert get_column(summary, "seconds_seen") == {"A": 8, "B": 8}
    assert set(summary.excluded["item"]) == {"blink"}


def test_a_named_person_who_is_never_seen_has_a_row():
    write_conversation("talk.mp4", [], [], np.arange(5) / 25)
    people = {"A": "0,0.2,0.5,0.8", "C": "0,0,1,0.1"}
    faceexpr.predict("talk.mp4", person=people, output="scores.csv")
    summary = faceexpr.summarize("scores.csv")
    assert get_column(summary, "seconds_seen") == {"A": 0.2, "C": 0}
    assert (
        summary.results.query("person == 'C'")[["share_present", "episodes"]].isna().all(axis=None)
    )
    reasons = summary.excluded.query("item != 'gaze_away'").set_index("person")["reason"].to_dict()
    assert reasons == {"C": "never seen", "face 1": "the face has no name"}


def test_a_table_of_photos_is_refused_alone_and_listed_beside_videos():
    write_study("talk")
    photos = build_scores().head(2).assign(source=["1.jpg", "2.jpg"], frame=0, time=0.0)
    photos.to_csv("scores/photos.csv", index=False)
    assert "predict --fps" in run_cli("summarize", "scores/photos.csv", "--fps", 30).stderr
    assert faceexpr.summarize("scores").excluded["video"].tolist() == ["1.jpg", "2.jpg"]


def test_no_output_holds_an_absolute_path():
    table = build_scores(str(Path.cwd() / "study" / "talk.mp4"))
    faceexpr.summarize(table, output="results/")
    assert set(pd.read_csv("results/results.csv")["video"]) == {"study/talk.mp4"}
    assert not [path for path in Path("results").glob("*.*") if str(Path.cwd()) in path.read_text()]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (r"C:\Users\kim\study\p1.mp4", "study/p1.mp4"),
        (r"C:\Users\kim\p1.mp4", "p1.mp4"),
        ("D:/p1.mp4", "p1.mp4"),
        (r"\\server\share\lab\study\p1.mp4", "study/p1.mp4"),
    ],
)
def test_a_windows_path_is_shortened(source, expected):
    assert set(faceexpr.summarize(build_scores(source)).results["video"]) == {expected}


@pytest.mark.parametrize("inputs", [["drafts"], ["scores", "drafts"], ["drafts", "scores"]])
def test_a_correction_replaces_only_what_the_coder_changed(inputs):
    write_study("a", "b")
    original = faceexpr.summarize("scores", output="drafts/x.eaf")
    eaf = pympi.Eaf("drafts/x-a.eaf")
    eaf.remove_all_annotations_from_tier("B AU12")
    eaf.add_annotation("B AU12", 3000, 5000, "AU12")
    eaf.to_file("drafts/x-a.eaf")
    summary = faceexpr.summarize(inputs)
    results, before = (
        table.set_index(["video", "person", "au"]) for table in (summary.results, original.results)
    )
    changed = "a.mp4", "B", "AU12"
    pd.testing.assert_frame_equal(results.drop(changed).drop(columns="coder"), before.drop(changed))
    assert results.loc[changed, ["share_present", "mean_intensity"]].tolist() == [0.25, 0.9]
    assert results["coder"].notna().groupby("video").all().to_dict() == {
        "a.mp4": True,
        "b.mp4": False,
    }
    assert summary.episodes.query("au == 12")["peak"].tolist() == [0.9] * 4


def test_a_coders_table_corrects_only_the_time_that_it_codes():
    codes = write_file("codes.csv", f"{CODES_HEADER}\ntalk,,coded,0,4\ntalk,b,12,0,1")
    summary = faceexpr.summarize([build_scores(), codes], smooth=0)
    assert get_column(summary, "share_present") == {"A": 0.25, "B": 0.5}
    assert set(summary.results["video"]) == {"talk.mp4"}


@pytest.fixture
def talk_video():
    return write_video("talk.mp4", [compose_scene(size=(32, 32))] * 200)


def test_without_a_coded_row_the_video_gives_the_time(talk_video):
    codes = write_file("codes.csv", f"{CODES_HEADER}\ntalk.mp4,A,12,2,4\ntalk,B,12,3,7")
    summary = faceexpr.summarize(codes)
    assert get_column(summary, "share_present", keys=["video", "person"]) == {
        ("talk.mp4", "A"): 0.25,
        ("talk.mp4", "B"): 0.5,
    }
    talk_video.unlink()
    with pytest.raises(FaceExprError, match=r"which part of talk\.mp4 the coder watched"):
        faceexpr.summarize(codes)


def test_marks_in_a_small_part_of_a_long_video_do_not_code_all_of_it():
    codes = write_file("codes.csv", f"{CODES_HEADER}\ntalk,A,12,2,4")
    with pytest.raises(FaceExprError, match=r"cover only 00:02\.000 to 00:04\.000 of 13:20"):
        faceexpr.summarize([build_scores().eval("time = 100 * time"), codes])


@pytest.mark.parametrize("has_video", [True, False])
def test_an_interval_past_the_end_is_refused(talk_video, has_video):
    if not has_video:
        talk_video.unlink()
    codes = write_file("codes.csv", f"{CODES_HEADER}\ntalk.mp4,,coded,0,8\ntalk.mp4,A,12,5,70")
    with pytest.raises(FaceExprError, match="row 3: the offset is 70 s"):
        faceexpr.summarize(codes)


def test_a_file_for_each_video_equals_one_table():
    rows = {"a": "a,A,coded,0,8\na,A,12,2,4\na,A,6,2,3", "b": "b,A,coded,0,8"}
    rows["c"] = "c,A,coded,0,8\nc,A,6,0,4"
    for name, text in rows.items():
        write_file(f"codes/{name}.csv", f"{CODES_HEADER}\n{text}")
    write_file("codes/d.csv", CODES_HEADER)
    joined = faceexpr.summarize(write_file("all.csv", "\n".join([CODES_HEADER, *rows.values()])))
    summary = faceexpr.summarize("codes")
    pd.testing.assert_frame_equal(summary.results, joined.results)
    assert get_column(summary, "share_present", keys=["video"]) == {"a": 0.25, "b": 0, "c": 0}
    assert summary.excluded["item"].tolist() == ["d.csv"]


def test_minutes_and_seconds_that_a_spreadsheet_took_for_hours():
    rows = [
        ["talk", "A", "coded", time(0, 0), time(0, 8)],
        ["talk", "A", 12, time(0, 2), time(0, 4)],
    ]
    book = openpyxl.Workbook()
    for row in [CODES_HEADER.split(","), *rows]:
        book.active.append(row)
    for cell in (*book.active["D"], *book.active["E"]):
        cell.number_format = "h:mm"
    book.save("codes.xlsx")
    assert get_column(faceexpr.summarize("codes.xlsx"), "seconds_seen") == {"A": 8}
    pd.DataFrame(rows, columns=CODES_HEADER.split(",")).to_csv("codes.csv")
    with pytest.raises(FaceExprError, match="every time is a whole minute"):
        faceexpr.summarize("codes.csv")


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ('"A",12,2,4,NA,NA', ["A"]),
        ("NA,12,2,4,NA,NA", [""]),
        ('"A",12,2,4,NA,NA\n"3","talk","NA",12,2,4,NA,NA', ["A", "NA"]),
    ],
)
def test_a_blank_that_r_wrote_is_no_person(rows, expected):
    header = f'"",{CODES_HEADER},intensity,coder'
    coded = "\n".join(
        f'"1","talk",{name or "NA"},"coded",0,8,NA,NA' for name in ["", *expected[:1]]
    )
    summary = faceexpr.summarize(write_file("codes.csv", f'{header}\n{coded}\n"2","talk",{rows}'))
    assert sorted(summary.results["person"]) == expected and set(summary.results["coder"]) == {""}
