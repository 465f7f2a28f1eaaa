"""Print the figures on the card of `aus` as Markdown, measured through `predict`.

    python benchmarks/au_card.py DATA validation [--model aus] [--sections lfw london]

Choose on `validation`, and run `test` once, at the end. London has no folds: `validation` takes
12 % of its people, and `test` takes all. The sections `cameras` and `noise` run only when named.
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from half_smiles import add_side_light, compose_half_smile
from photo_sets import (
    FOLDS,
    RARE_LFW_AUS,
    compute_f1,
    count_outcomes,
    format_estimate,
    format_fraction,
    format_rate,
    list_au_columns,
    predict_largest_faces,
    print_table,
    read_labels,
    resample_f1,
)
from sklearn.metrics import roc_auc_score

import faceexpr
from faceexpr.faces.landmarks import POINT_COLUMNS

MIN_POSITIVE_COUNT = 8  # For an AU to count in FairFace's mean.
MIN_GROUP_SIZE = 20  # Photos, for a group to be named as the worst.
MIN_ASYMMETRY = 0.5
HEAD_POSE_SUBJECTS = {"validation": ["5"], "test": ["6", "7"]}
# Each turn with the level poses that differ from it in that one angle.
HEAD_TURNS = {
    "up": ("pitch == -30 and abs(yaw) <= 30", "pitch == 0 and abs(yaw) <= 30"),
    "down": ("pitch == 30 and abs(yaw) <= 30", "pitch == 0 and abs(yaw) <= 30"),
    "aside": ("abs(yaw) == 30 and abs(pitch) <= 15", "yaw == 0 and abs(pitch) <= 15"),
}
RNG = np.random.default_rng(0)
DEGRADATIONS = {
    "Shrunk to 48 pixels": lambda photo: shrink_photo(photo),
    "A third as bright, with noise of 2 grey levels": lambda photo: add_noise(photo / 3),
    "A Gaussian blur of 1.5 pixels": lambda photo: cv2.GaussianBlur(photo, (0, 0), 1.5),
    "JPEG quality 20": lambda photo: cv2.imdecode(
        cv2.imencode(".jpg", photo, [cv2.IMWRITE_JPEG_QUALITY, 20])[1], cv2.IMREAD_GRAYSCALE
    ),
    "Cut to the middle three quarters, at 48 pixels": lambda photo: shrink_photo(
        photo[30:150, 20:140]
    ),
}


def shrink_photo(photo):
    return cv2.resize(photo, (48, 48), interpolation=cv2.INTER_AREA)


def add_noise(photo):
    return np.rint(photo + RNG.normal(0, 2, photo.shape)).clip(0, 255).astype(np.uint8)


def measure_intensities(labels, intensities):
    """Return Pearson's r, ICC(3,1) and the mean absolute error, where both have a value."""
    pairs = pd.DataFrame({"label": labels, "intensity": intensities}).dropna()
    (label_variance, covariance), (_, variance) = pairs.cov().to_numpy()
    return [
        pairs.corr().iloc[0, 1],
        2 * covariance / (label_variance + variance),
        (pairs["label"] - pairs["intensity"]).abs().mean(),
    ]


def print_au_table(title, labels, predictions, mean_aus):
    """Print each AU's figures, and their mean over those of `mean_aus` that have a positive."""
    aus = list_au_columns(labels, predictions)
    outcomes = count_outcomes(labels[aus], predictions[aus])
    counts = pd.DataFrame({name: flags.sum() for name, flags in outcomes.items()})
    mean_aus = [au for au in aus if au in mean_aus and counts["present"][au]]
    f1 = compute_f1(outcomes)
    resamples = resample_f1(outcomes, labels.get("subject", labels["image"]))
    figures = pd.DataFrame(
        {"Precision": counts["hit"] / counts["called"], "Recall": counts["hit"] / counts["present"]}
    )
    for au in aus:
        is_scored = labels[au].notna() & predictions[au].notna()
        if (is_present := outcomes["present"][au][is_scored]).nunique() == 2:
            figures.loc[au, "AUC"] = roc_auc_score(is_present, predictions[au][is_scored])
        if (intensities := predictions.get(f"{au}_intensity")) is not None:
            names = ["Pearson's r", "ICC(3,1)", "Mean absolute error"]
            figures.loc[au, names] = measure_intensities(labels[au], intensities)
    rows = [
        [
            au if au in mean_aus else f"{au} (not in the mean)",
            counts["present"][au],
            format_estimate(f1[au], resamples[au]),
            *figures.loc[au].map("{:.2f}".format),
        ]
        for au in aus
    ]
    mean_f1 = format_estimate(f1[mean_aus].mean(), resamples[mean_aus].mean(axis=1), 3)
    mean_figures = figures.loc[mean_aus].mean().map("{:.3f}".format)
    rows.append([f"Mean of {len(mean_aus)}", "", mean_f1, *mean_figures])
    counts = counts.loc[mean_aus]
    totals = counts["present"] + counts["called"]
    print_table(
        f"{title}: {len(labels)} photos",
        ["AU", "Present", "F1", *figures.columns],
        rows,
        f"The lowest F1 is {f1[mean_aus].min():.3f}, of {f1[mean_aus].idxmin()}. No face was found "
        f"in {predictions['face'].isna().sum()} photos. A blank score counts as not present. The "
        f"mean F1 is {(2 * counts['hit'] / (totals + counts['blank absent'])).mean():.3f} with "
        f"every blank as an error, and "
        f"{(2 * counts['hit'] / (totals - counts['blank present'])).mean():.3f} without blanks.",
    )


def report_lfw(data_directory, fold, model):
    labels = read_labels(data_directory / "lfw-aus/labels.csv", fold)
    predictions = predict_largest_faces(labels["image"], model)
    mean_aus = set(list_au_columns(labels)) - set(RARE_LFW_AUS)
    print_au_table("LFW, model-labelled", labels, predictions, mean_aus)
    is_tight = (labels[["AU06", "AU07", "AU09", "AU10", "AU20"]] >= 3).any(axis=1)
    is_wincing = is_tight & (labels["AU12"] <= 1) & (labels["AU04"] >= 3)
    rate = format_fraction(predictions["AU12"][is_wincing] >= 0.5)
    print(f"Frowning faces with tight eyes or lips that pass for a smile: {rate}.\n")


def report_fairface(data_directory, fold, model):
    labels = read_labels(data_directory / "fairface-aus/labels.csv", fold)
    predictions = predict_largest_faces(labels["image"], model)
    aus = list_au_columns(labels, predictions)
    positive_counts = count_outcomes(labels[aus], predictions[aus])["present"].sum()
    mean_aus = [au for au in aus if positive_counts[au] >= MIN_POSITIVE_COUNT]
    print_au_table("FairFace, model-labelled", labels, predictions, mean_aus)

    # Only the test fold has a random sample. The other photos were picked to be hard.
    is_sampled = (labels["sample"] == "random") | (fold != "test")
    is_clearly_absent = (labels[aus] == 0).mul(is_sampled, axis=0) & predictions[aus].notna()
    rows, f1_by_group = [], {}
    for name, index in iter_fairface_groups(labels):
        outcomes = count_outcomes(labels.loc[index, aus], predictions.loc[index, aus])
        counts = {outcome: int(flags.sum(axis=None)) for outcome, flags in outcomes.items()}
        pooled_f1 = 2 * counts["hit"] / max(counts["present"] + counts["called"], 1)
        resamples = resample_f1(outcomes, index, is_pooled=True)[0]
        has_positives = outcomes["present"].sum() >= MIN_POSITIVE_COUNT
        mean_f1 = compute_f1(outcomes)[has_positives].mean()
        absent_scores = predictions.loc[index, aus].to_numpy()[is_clearly_absent.loc[index]]
        blank_count = counts["blank present"] + counts["blank absent"]
        rows.append(
            [
                name,
                len(index),
                format_estimate(pooled_f1, resamples),
                f"{mean_f1:.2f} ({has_positives.sum()} AUs)" if has_positives.any() else "too few",
                format_rate(counts["hit"], counts["present"]),
                format_fraction(absent_scores >= 0.5),
                format_rate(blank_count, labels.loc[index, aus].count().sum()),
            ]
        )
        if len(index) >= MIN_GROUP_SIZE:
            f1_by_group[name] = pooled_f1
    worst_group = min(f1_by_group, key=f1_by_group.get)
    header = ["Group", "Photos", "Pooled F1", "Mean F1", "Present AUs found"]
    sample = "the random sample" if fold == "test" else "all photos, which were picked to be hard"
    print_table(
        "FairFace by group",
        [*header, "Absent AUs called present", "Blank scores"],
        rows,
        f"Pooled F1 counts all AUs together. Mean F1 is over the AUs with {MIN_POSITIVE_COUNT} or "
        f"more positives in the group. Absent AUs are scored cells with the label 0, in {sample}. "
        f"Among groups of {MIN_GROUP_SIZE} or more photos, the lowest pooled F1 is "
        f"{f1_by_group[worst_group]:.2f}, for {worst_group}.",
    )


def iter_fairface_groups(labels):
    """Yield each group's name and the index of its rows."""
    yield "All", labels.index
    glasses = labels["glasses"].map({0: "none", 1: "clear"})
    columns = {
        "Age": labels["age"],
        "Gender": labels["gender"],
        "Race": labels["race"],
        "Glasses": glasses.mask(labels["dark_glasses"] == 1, "dark"),
        "Beard": labels["beard"].map({0: "no", 1: "yes"}),
    }
    for title, values in columns.items():
        # Shorter names come first, so that the ages are in order.
        for value in sorted(values.dropna().unique(), key=lambda text: (len(text), text)):
            yield f"{title}: {value}", labels.index[values == value]


def report_smiles(data_directory, fold, model):
    labels = read_labels(data_directory / "genki4k-aus/labels.csv", fold)
    predictions = predict_largest_faces(labels["image"], model)
    scores = predictions["AU12"]
    is_smiling, is_scored = labels["AU12"] >= 2, scores.notna()
    is_correct = is_scored & ((scores >= 0.5) == is_smiling)
    auc = roc_auc_score(is_smiling[is_scored], scores[is_scored])
    print_table(
        "Smiles in GENKI-4K, against MPLab's labellers",
        ["Accuracy, with blanks as errors", "Accuracy without blanks", "AUC"],
        [[format_fraction(is_correct), format_fraction(is_correct[is_scored]), f"{auc:.3f}"]],
    )
    if "AU12_asymmetry" in predictions:
        smiles = predictions[is_smiling]
        photo_sets = {
            "Turned by under 10 degrees": smiles[smiles["yaw"].abs() < 10],
            "Turned by over 20 degrees": smiles[smiles["yaw"].abs() > 20],
        }
        print_asymmetry_table("Asymmetry in GENKI-4K's smiles", photo_sets)


def report_london(data_directory, fold, model):
    labels = read_labels(data_directory / "london/labels.csv", fold)
    predictions = predict_largest_faces(labels["image"], model, landmarks=True)
    predictions = predictions.assign(image=labels["image"]).set_index(labels["subject"])
    neutral, smiling = (predictions[(labels["AU12"] == value).to_numpy()] for value in (0, 1))
    people = labels.drop_duplicates("subject").set_index("subject")
    rig_subjects = [path.stem[:3] for path in (data_directory / "face-rig/photos").iterdir()]
    groups = {"All": people.index, "Not in the renders": people.index.difference(rig_subjects)}
    for column in ("gender", "ethnicity"):
        groups |= people.groupby(column).groups
    is_false = neutral[list_au_columns(neutral)] >= 0.5
    flags = {"AUs present when neutral": is_false, "AU12 when smiling": smiling["AU12"] >= 0.5}
    if "AU12_intensity" in predictions:
        rise = smiling["AU12_intensity"] - neutral["AU12_intensity"]
        flags["AU12's intensity rises"] = rise > 0
    if "AU12_asymmetry" in predictions:
        half_smiles, side_lit = score_london_composites(neutral, smiling, model)
        is_detected = half_smiles["AU12_asymmetry"] * half_smiles["side"] >= MIN_ASYMMETRY
        flags["Half smiles detected"] = is_detected
        is_clear = flags["AU12 when smiling"][is_detected.index].to_numpy()
        flags["The same, if the whole smile has AU12"] = is_detected[is_clear]
    rows = [
        [
            name,
            len(subjects),
            *(format_fraction(values[values.index.isin(subjects)]) for values in flags.values()),
        ]
        for name, subjects in groups.items()
    ]
    false_counts = is_false.sum()
    note = f"AUs present when neutral: {false_counts[false_counts > 0].to_dict()}."
    print_table("The London Set", ["Group", "People", *flags], rows, note)
    if "AU12_asymmetry" in predictions:
        photo_sets = {
            "Neutral": neutral,
            "Smiling": smiling,
            "Neutral, synthetic side light": side_lit,
        }
        print_asymmetry_table("Asymmetry in London's photos", photo_sets)


def score_london_composites(neutral, smiling, model):
    """Return the predictions for each person's two half smiles, and for a side-lit photo."""
    half_smiles, side_lit = [], []
    for index, subject in enumerate(neutral.index):
        neutral_face, smiling_face = (
            read_face(neutral.loc[subject]),
            read_face(smiling.loc[subject]),
        )
        half_smiles += [compose_half_smile(*neutral_face, *smiling_face, side) for side in (1, -1)]
        side_lit.append(add_side_light(*neutral_face, (-1) ** index))
    predictions = predict_largest_faces(half_smiles, model).set_index(neutral.index.repeat(2))
    return predictions.assign(side=[1, -1] * len(neutral)), predict_largest_faces(side_lit, model)


def read_face(row):
    landmarks = row[list(POINT_COLUMNS)].to_numpy(float).reshape(2, -1).T
    return cv2.imread(row["image"], cv2.IMREAD_COLOR_RGB), landmarks


def print_asymmetry_table(title, predictions_by_name):
    rows, columns = [], []
    for name, predictions in predictions_by_name.items():
        asymmetries = predictions.filter(like="_asymmetry").abs()
        columns = asymmetries.columns
        flags = (asymmetries[column].dropna() >= MIN_ASYMMETRY for column in columns)
        rows.append([name, *map(format_fraction, flags)])
    print_table(f"{title}: {MIN_ASYMMETRY} or more either way", ["Photos", *columns], rows)


def report_head_poses(data_directory, fold, model):
    labels = read_labels(data_directory / "head-poses/labels.csv")
    labels = labels[labels["subject"].isin(HEAD_POSE_SUBJECTS[fold])]
    labels = labels.query("abs(pitch) <= 30 and abs(yaw) <= 45").reset_index(drop=True)
    predictions = predict_largest_faces(labels["image"], model)
    scores = predictions[list_au_columns(predictions)]
    is_present = (scores >= 0.5).astype(float).where(scores.notna())
    rows = []
    for name, queries in HEAD_TURNS.items():
        turned, level = (is_present[labels.eval(query)] for query in queries)
        rises = (100 * (turned.mean() - level.mean())).sort_values(ascending=False)
        rise_texts = [f"{au} {rise:.0f}" for au, rise in rises[rises > 0].items()]
        blanks = format_fraction(turned.isna())
        rows.append([name, len(turned), len(level), ", ".join(rise_texts) or "none", blanks])
    print_table(
        f"Heads turned by 30 degrees: Pointing'04's people {', '.join(HEAD_POSE_SUBJECTS[fold])}",
        ["Turn", "Photos", "Level photos", "Rises of an AU's rate, in points", "Blank scores"],
        rows,
    )
    if "AU12_asymmetry" in predictions:
        by_yaw = predictions.groupby(labels["yaw"].abs())
        photo_sets = {f"{yaw} degrees aside": group for yaw, group in by_yaw}
        print_asymmetry_table("Asymmetry on resting faces", photo_sets)


def report_cameras(data_directory, fold, model):
    labels = read_labels(data_directory / "lfw-aus/labels.csv", fold).drop(columns=RARE_LFW_AUS)
    photos = [cv2.imread(path, cv2.IMREAD_GRAYSCALE) for path in labels["image"]]
    rows = []
    for name, degrade_photo in DEGRADATIONS.items():
        predictions = predict_largest_faces(list(map(degrade_photo, photos)), model)
        aus = list_au_columns(labels, predictions)
        f1 = compute_f1(count_outcomes(labels[aus], predictions[aus]))
        rows.append([name, f"{f1.mean():.3f}", predictions["face"].isna().sum()])
    print_table("Degraded LFW photos, model-labelled", ["Photos", "Mean F1", "Faces missed"], rows)


def report_noise(data_directory, fold, model):
    """Film every tenth London photo: 20 frames, each with a shift of a pixel and new noise."""
    deviations = []
    for path in read_labels(data_directory / "london/labels.csv", fold)["image"][::10]:
        photo = cv2.imread(path, cv2.IMREAD_COLOR_RGB)
        shifts = (np.column_stack([np.eye(2), RNG.uniform(-1, 1, 2)]) for _ in range(20))
        frames = [add_noise(cv2.warpAffine(photo, shift, photo.shape[1::-1])) for shift in shifts]
        deviations.append(faceexpr.predict(frames, model, fps=25).filter(like="AU").std())
    rows = []
    for name, pattern in {"Scores": r"\d$", "Intensities": "_intensity"}.items():
        values = pd.DataFrame(deviations).filter(regex=pattern)
        rows.append([name, f"{values.mean(axis=None):.3f}", f"{values.max(axis=None):.3f}"])
    print_table("Standard deviation on a still face", ["Columns", "Mean", "Largest"], rows)


def report_renders(labels_path, model):
    labels = read_labels(labels_path)
    predictions = predict_largest_faces(labels["image"], model)
    print_au_table("Renders, synthetic", labels, predictions, list_au_columns(labels))


DEFAULT_SECTIONS = {
    "lfw": report_lfw,
    "fairface": report_fairface,
    "smiles": report_smiles,
    "london": report_london,
    "poses": report_head_poses,
}
SECTIONS = DEFAULT_SECTIONS | {"cameras": report_cameras, "noise": report_noise}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("fold", choices=FOLDS)
    parser.add_argument("--model", default="aus")
    parser.add_argument("--sections", nargs="*", choices=SECTIONS, default=DEFAULT_SECTIONS)
    parser.add_argument("--renders", type=Path, help="The labels.csv of unseen synthetic people.")
    arguments = parser.parse_args()
    model = faceexpr.load_model(arguments.model)
    print(f"## {arguments.model}, on the {arguments.fold} fold\n")
    for name in arguments.sections:
        SECTIONS[name](arguments.data_directory, arguments.fold, model)
    if arguments.renders:
        report_renders(arguments.renders, model)


if __name__ == "__main__":
    main()
