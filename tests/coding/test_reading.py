"""Coders' files as they are."""

import numpy as np
import pandas as pd
import pytest
from helpers import compose_scene, run_cli, write_file, write_video

import faceexpr
from faceexpr import FaceExprError
from faceexpr.coding.labelled_frames import open_datasets

HEADER = "video,person,au,onset,offset"


def read_rows(file, codes=None, columns=("person", "au", "onset", "offset")):
    return faceexpr.read_codes(file, codes)[list(columns)].to_numpy().tolist()


def write_eaf(
    tiers, slots, header='<HEADER><MEDIA_DESCRIPTOR MEDIA_URL="file:///C:/x/a%20b.mp4"/></HEADER>'
):
    times = ("" if slot is None else f'TIME_VALUE="{slot}"' for slot in slots)
    order = "".join(f'<TIME_SLOT TIME_SLOT_ID="t{n}" {time}/>' for n, time in enumerate(times))
    body = f"{header}<TIME_ORDER>{order}</TIME_ORDER>{''.join(tiers)}"
    return write_file("a.eaf", f"<ANNOTATION_DOCUMENT>{body}</ANNOTATION_DOCUMENT>")


def format_tier(name, *annotations, attributes=""):
    """An annotation is its name, its value, and two slots or its parent."""
    parts = []
    for key, value, *references in annotations:
        kind, keys = "REF_ANNOTATION", f'ANNOTATION_REF="{references[0]}"'
        if len(references) == 2:
            kind = "ALIGNABLE_ANNOTATION"
            keys = f'TIME_SLOT_REF1="t{references[0]}" TIME_SLOT_REF2="t{references[1]}"'
        text = f"<ANNOTATION_VALUE>{value}</ANNOTATION_VALUE>"
        parts.append(
            f'<ANNOTATION><{kind} ANNOTATION_ID="{key}" {keys}>{text}</{kind}></ANNOTATION>'
        )
    return f'<TIER TIER_ID="{name}" {attributes}>{"".join(parts)}</TIER>'


def test_rows_of_units_and_totals_are_not_annotations():
    rows = ",,,mm:ss,mm:ss\na.mp4,A,12,1:01,1:03\nTOTAL,,,61,63"
    assert read_rows(write_file("a.csv", f"{HEADER}\n{rows}")) == [["A", 12, 61, 63]]


def test_an_interval_table_reads_alike_however_it_was_saved():
    clean = write_file("a.csv", f"{HEADER}\na.mp4,A,12,61.5,63\na.mp4,A,6,1,2\na.mp4,A,12,1,2")
    typed = (
        "Study 1\nVideo;Person;AU;Onset;Offset\na.mp4;A;AU 12;01:01,5;0:01:03\na.mp4;a ;6+12;1;2\n"
    )
    write_file("b.csv", "").write_text(typed, "utf-16")
    pd.read_csv(clean).to_excel("c.xlsx", index=False)
    assert read_rows(clean) == read_rows("b.csv") == read_rows("c.xlsx")
    assert read_rows(clean)[0] == ["A", 12, 61.5, 63]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("a.mp4,A,12,1.5,1", "row 3: the offset (1 s) is before the onset (1.5 s)"),
        ("a.mp4,A,12,0.5,9", "row 3: the offset is 9 s, but a.mp4 ends at 2.00"),
        ("b.mp4,A,12,0,1", "row 3: there is no video 'b.mp4'"),
        ("a.mp4,C,12,0,1", "row 3: the person 'C' has no region"),
        ("a.mp4,A,unseen moth,0,1", "row 3: unseen must stand alone or before an AU"),
        ("a.mp4,A,12,soon,1", "row 3, column onset: 'soon' is not a time"),
    ],
)
def test_a_wrong_interval_is_refused_with_its_row(row, message):
    write_video("a.mp4", [compose_scene()] * 50)
    table = write_file("codes.csv", f"{HEADER}\na.mp4,A,12,0,1\n{row}")
    assert message in run_cli("inspect", table, "--person", "A=left", "--person", "B=right").stderr


def test_time_that_nobody_coded_is_unknown():
    write_video("a.mp4", [compose_scene()] * 50)
    marks = f"{HEADER}\na.mp4,A,12,0.4,0.8\na.mp4,B,6,1,1.2"

    def count_frames(text):
        report = faceexpr.inspect(write_file("codes.csv", text)).as_json()
        return report["samples"], report["aus"]["12"]["present"], report["aus"]["12"]["absent"]

    assert count_frames(marks) == (100, 10, 90)
    assert count_frames(f"{marks}\na.mp4,,coded,0,2") == (100, 10, 90)
    assert count_frames(f"{marks}\na.mp4,,coded,0,2\na.mp4,A,unseen mouth,1,2") == (100, 10, 65)


def test_labels_go_by_each_frames_own_time():
    times = [0, 0.04, 0.08, 0.5, 0.54, 1.0, 1.04]
    write_video("a.mp4", [compose_scene()] * 7, times)
    (dataset,) = open_datasets(
        [write_file("c.csv", f"{HEADER},intensity\na,,coded,0,1.05\na,,12,0.5,1,C")]
    )
    assert dataset.get_intensities([12]).ravel().tolist() == [0, 0, 0, 3, 3, 0, 0]


def test_elans_tiers_values_and_children(capfd):
    file = write_eaf(
        [
            format_tier("A AU12", ("a", "", 0, 1), ("b", "absent", 1, 2)),
            format_tier("intensity", ("c", "D", "a"), attributes='PARENT_REF="A AU12"'),
            format_tier(
                "FACS", ("d", "6+R12C", 0, 3), ("e", "4", 3, 2), attributes='PARTICIPANT="B"'
            ),
            format_tier("Smiles", ("f", "big", 0, 2), attributes='PARTICIPANT="C"'),
            format_tier("trial", ("g", "12", 0, 2)),
            format_tier("AU12 comments", ("h", "unsure", 0, 2)),
        ],
        [1000, 2000, 5000, None],
    )
    table = faceexpr.read_codes(file, {"smiles": 12}).fillna(-1).sort_values(["person", "onset"])
    assert table.drop(columns=["video", "coder"]).to_numpy().tolist() == [
        ["A", 12, 1, 2, 4],
        ["A", 12, 2, 5, 0],
        ["B", 6, 1, 3, -1],
        ["B", 12, 1, 3, 3],
        ["B", 4, 3, 5, -1],
        ["C", 12, 1, 5, -1],
    ]
    assert set(table["video"]) == {"a b.mp4"}
    assert "trial (1), AU12 comments (1)" in capfd.readouterr().err
    with pytest.raises(FaceExprError, match="--code names 'frowns'"):
        faceexpr.read_codes(file, {"Frowns": 4})


def test_elans_time_origin_and_frames():
    media = '<MEDIA_DESCRIPTOR MEDIA_URL="a.mp4" TIME_ORIGIN="25"/>'
    header = f'<HEADER TIME_UNITS="PAL-frames">{media}</HEADER>'
    assert read_rows(write_eaf([format_tier("AU06", ("a", "AU06", 0, 1))], [25, 50], header)) == [
        ["", 6, 2, 3]
    ]
    assert (
        "not a well-formed ELAN"
        in run_cli("inspect", write_file("b.eaf", "<ANNOTATION_DOC")).stderr
    )


BORIS = {
    "old tabular": "Observation id\tone\n\nPlayer #1\tC:/a.mp4\nTime offset (s)\t10.0\n\n"
    "Time\tMedia file path\tSubject\tBehavior\tModifier 1\tComment\tStatus\n"
    "11.0\tC:/a.mp4\tP1\tAU12\tC\t\tSTART\n11.5\tC:/a.mp4\tP1\tnod\t\t\tPOINT\n"
    "12.5\tC:/a.mp4\tP1\tAU12\tC\t\tSTOP\n",
    "tabular": "Observation id,Source,Time offset (s),Subject,Behavior,Modifier #1,"
    "Behavior type,Time\n"
    "one,player #1:C:/a.mp4|player #2:b.mp4,0,P1,AU,12C,START,1.000\n"
    "one,player #1:C:/a.mp4|player #2:b.mp4,0,P1,AU,12C,STOP,2.500\n",
    "aggregated": "Observation id,Source,Time offset (s),Media duration (s),Subject,Behavior,"
    "Modifier #1,Behavior type,Start (s),Stop (s)\n"
    "one,player #1:first.mp4;C:/a.mp4,-1,60.0;30.0,P1,Smiles,None|3,STATE,60.0,61.5\n",
}


@pytest.mark.parametrize("layout", BORIS)
def test_boris_exports_give_the_same_interval(layout):
    codes = {"Smiles": 12} if layout == "aggregated" else None
    columns = "video", "person", "au", "onset", "offset", "intensity"
    assert read_rows(write_file("a.tsv", BORIS[layout]), codes, columns) == [
        ["C:/a.mp4", "P1", 12, 1, 2.5, 3]
    ]


def test_a_boris_start_without_its_stop_is_refused():
    cut = write_file("a.csv", "\n".join(BORIS["tabular"].splitlines()[:2]))
    with pytest.raises(FaceExprError, match="row 2: this START of AU has no matching STOP"):
        faceexpr.read_codes(cut)


def test_two_files_about_one_video_are_two_coders_and_train_only_where_they_agree():
    write_video("study/a.mp4", [compose_scene()] * 25)
    write_file("study/a_anna.csv", f"{HEADER}\na.mp4,,coded,0,1\na.mp4,,12,0,0.4")
    write_file("study/a_ben.csv", f"{HEADER}\na.mp4,,coded,0,1\na.mp4,,12,0.2,0.4")
    (dataset,) = open_datasets(["study"])
    assert list(dataset.coders) == ["anna", "ben"]
    np.testing.assert_array_equal(dataset.levels[:, 0], [np.nan] * 5 + [1] * 5 + [0] * 15)
