"""The interface of each kind of plugin. A layer plugin is any serialisable `keras.Layer`."""

from faceexpr.contracts.base import ModelPlugin, Session, Settings
from faceexpr.contracts.detectors import Detector, Face
from faceexpr.contracts.editors import (
    Editor,
    EditorExamples,
    EditorFields,
    MeshFaces,
    OutlinedFaces,
)
from faceexpr.contracts.generators import (
    FaceStates,
    Generator,
    PortraitGenerator,
    RunnableSteps,
    Sampler,
    Step,
    SteppingSampler,
)
from faceexpr.contracts.landmarkers import (
    EyeExamples,
    GazeEstimator,
    Landmarker,
    MarkedFaces,
    OccludedFaces,
    OcclusionBranch,
)
from faceexpr.contracts.readers import DatasetReader, RawTable, ScoreReader
from faceexpr.contracts.recognisers import Examples, FaceModel, Recogniser, Task, TeacherOutputs
from faceexpr.contracts.searches import SearchPlan, SearchStrategy

__all__ = [
    "DatasetReader",
    "Detector",
    "Editor",
    "EditorExamples",
    "EditorFields",
    "Examples",
    "EyeExamples",
    "Face",
    "FaceModel",
    "FaceStates",
    "GazeEstimator",
    "Generator",
    "Landmarker",
    "MarkedFaces",
    "MeshFaces",
    "ModelPlugin",
    "OccludedFaces",
    "OcclusionBranch",
    "OutlinedFaces",
    "PortraitGenerator",
    "RawTable",
    "Recogniser",
    "RunnableSteps",
    "Sampler",
    "ScoreReader",
    "SearchPlan",
    "SearchStrategy",
    "Session",
    "Settings",
    "Step",
    "SteppingSampler",
    "Task",
    "TeacherOutputs",
]
