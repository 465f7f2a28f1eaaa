"""The data sets that are derived from the data directory, and the sources of each model."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path

from faceexpr.store.model_file import RecogniserModel, read_model
from faceexpr.support.errors import FaceExprError

from .au_tables import LABELLED_SETS, write_au_tables, write_render_table, write_unlabelled_table
from .eyes.photos import label_eye_photos
from .eyes.renders import render_eye_dataset
from .mined_tables import (
    predict_single_faces,
    write_edited_table,
    write_half_smile_table,
    write_raised_chin_table,
)
from .occlusion_table import write_occlusion_table
from .portraits import render_portraits
from .rendering.dataset import RenderConfig, render_dataset
from .workspace import DatasetBuilder, ModelBuild, Workspace

RENDER_CONFIGS = {
    "renders": RenderConfig(
        subject_count=84,
        scenes_per_subject=9,
        expressions_per_scene=3,
        image_size=160,
        max_yaw=35,
        uniform_pose_fraction=0.5,
        side_light_fraction=0.35,
        lateral_au_fraction=0.6,
        one_sided_fraction=0.6,
    ),
    "turned": RenderConfig(
        subject_count=84,
        scenes_per_subject=30,
        expressions_per_scene=1,
        max_yaw=85,
        excluded_fold=3,
        seed=1,
    ),
    "pairs": RenderConfig(
        subject_count=130,
        scenes_per_subject=2,
        expressions_per_scene=11,
        image_size=512,
        max_yaw=30,
        has_flow=True,
        seed=5,
    ),
}
_PORTRAIT_COUNT = 151
_EYE_SUBJECT_COUNT = 78
_EDITED_PHOTO_COUNT = 3400
_HALF_SMILE_COUNT = 3000
_AU_TABLE_SETS = (*LABELLED_SETS, "head-poses")
# The generators' recipes are also for users' own faces, so they do not hold this credit.
_SYNTHETIC_CREDITS = {
    "credits": [
        "Synthetic people. Shapes from ICT-FaceKit (USC ICT, MIT licence), and textures from the "
        "Face Research Lab London Set (DeBruine and Jones 2017, CC BY 4.0)."
    ]
}


def _build_renders(config: RenderConfig, workspace: Workspace, output_directory: Path) -> None:
    config = replace(config, subject_count=workspace.limit_subject_count(config.subject_count))
    render_dataset(config, workspace.get_source("face-rig"), output_directory)


def _build_portraits(workspace: Workspace, output_directory: Path) -> None:
    render_portraits(
        workspace.get_source("face-rig"),
        workspace.get_source("facs-rendered"),
        workspace.limit_subject_count(_PORTRAIT_COUNT),
        output_directory,
    )


def _build_au_tables(workspace: Workspace, output_directory: Path) -> None:
    for name in _AU_TABLE_SETS:
        workspace.get_source(name)  # This raises if the data set is missing.
    write_au_tables(workspace.data_directory, output_directory)


def _build_occlusion_table(workspace: Workspace, output_directory: Path) -> None:
    image_directory = workspace.get_source("fairface/train")
    teacher = read_model(workspace.get_model("aus-teacher"), "aus-teacher")
    table_path = output_directory / "labels.csv"
    write_occlusion_table(teacher.require_kind(RecogniserModel), image_directory, table_path)


def _build_eye_renders(workspace: Workspace, output_directory: Path) -> None:
    subject_count = workspace.limit_subject_count(_EYE_SUBJECT_COUNT)
    render_eye_dataset(workspace.get_source("face-rig"), output_directory, subject_count)


def _build_eye_tables(workspace: Workspace, output_directory: Path) -> None:
    if not (mediapipe_python := os.environ.get("MEDIAPIPE_PYTHON")):
        raise FaceExprError("Set MEDIAPIPE_PYTHON to a Python 3.12 that has mediapipe==0.10.21.")
    label_eye_photos(
        [workspace.get_source("fairface-aus"), workspace.get_source("fer-aus")],
        workspace.get_source("fairface/train"),
        workspace.get_source("eye-renders"),
        output_directory,
        Path(mediapipe_python),
    )


def _build_student_tables(workspace: Workspace, output_directory: Path) -> None:
    write_render_table(workspace.get_source("renders"), output_directory)
    write_unlabelled_table(workspace.get_source("fairface/train"), output_directory)


def _build_mined_tables(workspace: Workspace, output_directory: Path) -> None:
    image_directory = workspace.get_source("fairface/train")
    predictions = predict_single_faces(image_directory, workspace.get_model("aus-student"))
    write_raised_chin_table(predictions, image_directory, output_directory)
    write_edited_table(predictions, image_directory, output_directory, _EDITED_PHOTO_COUNT)
    write_half_smile_table(predictions, image_directory, output_directory, _HALF_SMILE_COUNT)


DATASET_BUILDERS: dict[str, DatasetBuilder] = {
    **{name: partial(_build_renders, config) for name, config in RENDER_CONFIGS.items()},
    "au-tables": _build_au_tables,
    "eye-renders": _build_eye_renders,
    "eye-tables": _build_eye_tables,
    "fairface-occlusion": _build_occlusion_table,
    "mined-tables": _build_mined_tables,
    "portraits": _build_portraits,
    "student-tables": _build_student_tables,
}
_AU_TABLES = tuple(f"au-tables/{name}.csv" for name in _AU_TABLE_SETS)
_STUDENT_TABLES = (
    *_AU_TABLES,
    "student-tables/renders.csv",
    "student-tables/fairface-unlabelled.csv",
)
_REFINING_TABLES = (*_STUDENT_TABLES, "mined-tables/raised-chins.csv", "mined-tables/edited.csv")
MODEL_BUILDS = {
    "aus": ModelBuild(
        (*_REFINING_TABLES, "mined-tables/half-smiles.csv"), base_model="aus-refined"
    ),
    "aus-refined": ModelBuild(_REFINING_TABLES, base_model="aus-student"),
    "aus-student": ModelBuild(_STUDENT_TABLES, prerequisites=("aus-teacher",)),
    "aus-teacher": ModelBuild(_AU_TABLES),
    "dbn": ModelBuild(("facs-rendered",), overrides=_SYNTHETIC_CREDITS),
    "editor": ModelBuild(("pairs", "lfw-aus")),
    "eyes": ModelBuild(("eye-tables/eye-photos.csv", "eye-tables/eye-warps.csv", "eye-renders")),
    "faces": ModelBuild(("facs-rendered",), overrides=_SYNTHETIC_CREDITS),
    "landmarks": ModelBuild(("face-points/lfw.csv", "face-points/genki4k.csv", "turned")),
    "landmarks-occlusion": ModelBuild(
        ("au-tables/fairface-aus.csv", "au-tables/fer-aus.csv", "fairface-occlusion")
    ),
    "photo-judge": ModelBuild(("lfw-aus", "genki4k-aus")),
    "portraits": ModelBuild(("portraits", "pairs", "facs-rendered")),
    "smile": ModelBuild(("genki4k", "facs-rendered")),
}
