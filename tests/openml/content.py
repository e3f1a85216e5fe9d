"""Small synthetic datasets and tasks, each with one edge case of real ones."""

import hashlib

import arff
import numpy as np

from tests.openml.api import build_xml

# Task ids.
PLAIN, MIXED, REPEATED, REGRESSION, BOOLEAN, DEACTIVATED, SPARSE, HOLDOUT, MALFORMED, LEARNING_CURVE = range(1, 11)
SUITE, ROWS = 99, 60
LABELS = ["zeta", "alpha", "mid one", "never"]


def add_dataset(api, id, name, text, target="class", **overrides):
    path = f"data/v1/download/{id}/{name}.arff"
    api.pages[path] = text
    basics = {"id": id, "name": name, "version": 1, "description": "Test data.", "format": "ARFF", "licence": "CC0"}
    file = {"url": f"{api.host}/{path}", "file_id": id, "md5_checksum": hashlib.md5(text.encode()).hexdigest()}
    rest = {"upload_date": "2025-01-01T00:00:00", "default_target_attribute": target, "status": "active"}
    api.pages[f"data/{id}"] = build_xml("data_set_description", basics | file | rest | overrides)
    if "@ATTRIBUTE" in text and " date" not in text:
        features = [
            {"index": index, "name": column, "data_type": "nominal" if isinstance(kind, list) else "numeric"}
            | {"nominal_value": sorted(kind) if isinstance(kind, list) else [], "number_of_missing_values": 0}
            for index, (column, kind) in enumerate(arff.loads(text)["attributes"])
        ]
        api.pages[f"data/features/{id}"] = build_xml("data_features", {"feature": features})
        content = arff.loads(text)
        excluded_count = len(overrides.get("ignore_attribute", [])) + ("row_id_attribute" in overrides)
        (target_feature,) = (feature for feature in features if feature["name"] == target)
        labels = {row[target_feature["index"]] for row in content["data"]} & set(target_feature["nominal_value"])
        counts = {"Instances": len(content["data"]), "Features": len(features) - excluded_count, "Classes": len(labels)}
        qualities = [{"name": f"NumberOf{name}", "value": float(count)} for name, count in counts.items()]
        api.pages[f"data/qualities/{id}"] = build_xml("data_qualities", {"quality": qualities})
    return text


def add_task(api, id, dataset, text, *, kind=1, repeats=1, folds=3, rows=ROWS, target="class"):
    """Add a cross-validation task, or a holdout task if `folds` is 1."""
    lines = ["@relation splits", "@attribute type {TRAIN,TEST}"]
    lines += [*(f"@attribute {name} numeric" for name in ("rowid", "repeat", "fold")), "@data"]
    for repeat in range(repeats):
        order = np.random.default_rng([id, repeat]).permutation(rows)
        for fold in range(folds):
            is_test = np.arange(rows) % max(folds, 3) == fold if folds != 2 else np.arange(rows) % 2 == fold
            lines += [f"TRAIN,{row},{repeat},{fold}" for row in order[~is_test]]
            lines += [f"TEST,{row},{repeat},{fold}" for row in order[is_test]]
    path = f"api_splits/get/{id}/Task_{id}_splits.arff"
    api.pages[path] = "\n".join(lines) + "\n"
    api.tasks[id] = (dataset, text, api.pages[path], target)
    sizes = {"number_repeats": repeats, "number_folds": folds if folds > 1 else "", "percentage": ""}
    procedure = {
        "id": 1,
        "type": "crossvalidation" if folds > 1 else "holdout",
        "data_splits_url": f"{api.host}/{path}",
    }
    procedure["parameter"] = [{"@name": name, "#text": str(value)} for name, value in sizes.items()]
    inputs = [
        {"@name": "source_data", "data_set": {"data_set_id": dataset, "target_feature": target}},
        {"@name": "estimation_procedure", "estimation_procedure": procedure},
    ]
    name = {1: "Supervised Classification", 2: "Supervised Regression", 3: "Learning Curve"}[kind]
    api.pages[f"task/{id}"] = build_xml(
        "task", {"task_id": id, "task_type_id": kind, "task_type": name, "input": inputs}
    )


def build_arff(name, columns, sparse=False):
    """Build ARFF text from {name: (type, cells)}."""
    rows = [list(row) for row in zip(*(np.asarray(cells).tolist() for _, cells in columns.values()), strict=True)]
    if sparse:
        kinds = [kind for kind, _ in columns.values()]
        rows = [{index: cell for index, cell in enumerate(row) if cell not in (0, kinds[index][0])} for row in rows]
    return arff.dumps(
        {"relation": name, "attributes": [(key, kind) for key, (kind, _) in columns.items()], "data": rows}
    )


def make_numeric_columns(y, width, seed):
    rng = np.random.default_rng(seed)
    return {
        f"x{index}": ("NUMERIC", (rng.normal(size=len(y)) + y * 1.5 / (1 + index)).round(3)) for index in range(width)
    }


def make_mixed_columns():
    y = np.arange(ROWS) % 3
    rng = np.random.default_rng(1)
    colors = ["red", "dark green", "blue", "unused", "amber"]
    color = [None if row % 11 == 0 else colors[(code + (row % 5 == 0)) % 3] for row, code in enumerate(y)]
    color[7] = "amber"  # A level that one training split lacks.
    return {
        "id": ("NUMERIC", np.arange(ROWS) + 1000),
        **make_numeric_columns(y, 3, 2),
        "with gaps": ("REAL", [None if row % 7 == 0 else round(rng.normal(), 3) for row in range(ROWS)]),
        "count": ("INTEGER", rng.integers(100, 255, ROWS)),
        "colour": (colors, color),
        "flag": (["TRUE", "FALSE"], rng.choice(["TRUE", "FALSE"], ROWS)),
        "grade": (["3", "1", "2"], rng.choice(["1", "2", "3"], ROWS)),
        "leak": ("NUMERIC", y),
        "note": ("STRING", [f"note {row}" for row in range(ROWS)]),
        "class": (LABELS, np.array(LABELS)[y]),
    }


def populate_api(api):
    y = np.arange(ROWS) % 2
    binary_target = {"class": (["no", "yes"], np.array(["no", "yes"])[y])}
    plain = add_dataset(api, 11, "plain", build_arff("plain", make_numeric_columns(y, 6, 0) | binary_target))
    add_task(api, PLAIN, 11, plain)
    add_task(api, HOLDOUT, 11, plain, folds=1)
    text = add_dataset(
        api,
        12,
        "mixed",
        build_arff("mixed", make_mixed_columns()),
        row_id_attribute="id",
        ignore_attribute=["leak", "note"],
    )
    add_task(api, MIXED, 12, text)
    add_task(api, REPEATED, 12, text, repeats=2, folds=2)
    text = add_dataset(api, 13, "prices", build_arff("prices", make_numeric_columns(y, 3, 3)), target="x0")
    add_task(api, REGRESSION, 13, text, kind=2, target="x0")
    flags = {"class": (["TRUE", "FALSE"], np.array(["FALSE", "TRUE"])[y])}
    add_task(
        api, BOOLEAN, 14, add_dataset(api, 14, "flags", build_arff("flags", make_numeric_columns(y, 4, 4) | flags))
    )
    add_task(api, DEACTIVATED, 15, add_dataset(api, 15, "retired", plain, status="deactivated"))
    counts = {
        name: (kind, np.maximum(cells.round(), 0)) for name, (kind, cells) in make_numeric_columns(y, 6, 5).items()
    }
    text = build_arff("thin", counts | {"class": (["1", "-1"], np.array(["1", "-1"])[y])}, sparse=True)
    add_task(api, SPARSE, 16, add_dataset(api, 16, "thin", text, format="Sparse_ARFF"))
    add_task(api, MALFORMED, 17, add_dataset(api, 17, "broken", "This is no table.\n"))
    add_task(api, LEARNING_CURVE, 11, plain, kind=3)
    suite = {"id": SUITE, "alias": "test-suite", "main_entity_type": "task", "name": "Test suite"}
    api.pages[f"study/{SUITE}"] = api.pages["study/test-suite"] = build_xml(
        "study", suite | {"data": {"data_id": list(range(11, 18))}, "tasks": {"task_id": list(range(1, 11))}}
    )
