import numpy as np
import openml
import pytest

from fsmeta import InputError
from fsmeta.data.sources import expand_source, load
from fsmeta.io.options import ReadOptions
from tests.openml import content
from tests.openml.api import build_xml
from tests.openml.content import BOOLEAN, DEACTIVATED, HOLDOUT, LEARNING_CURVE, MALFORMED, MIXED, REPEATED, ROWS, SPARSE


@pytest.mark.parametrize("task_id", [MIXED, REPEATED, HOLDOUT, BOOLEAN])
def test_task_matches_the_openml_client_and_shares_its_cache(server, task_id):
    dataset = load(f"openml-task:{task_id}")
    task = openml.tasks.get_task(task_id)
    X, y = task.get_X_and_y(dataset_format="dataframe")
    assert list(dataset.columns.names) == X.columns.tolist()
    assert [dataset.classes[code].lower() for code in dataset.y] == [str(label).lower() for label in y]
    numeric = X.select_dtypes("number")
    np.testing.assert_array_equal(dataset.columns.to_frame()[numeric.columns], numeric)
    repeats, folds, _ = task.get_split_dimensions()
    assert len(dataset.own_splits) == repeats * folds
    for (repeat, fold), split in dataset.own_splits.items():
        for actual, expected in zip(split, task.get_train_test_split_indices(fold, repeat), strict=True):
            assert actual.tolist() == expected.tolist()
    assert server.count_requests("arff") == 2


def test_label_spelling_and_header_order_are_preserved():
    assert load(f"openml-task:{BOOLEAN}").classes == ["FALSE", "TRUE"]
    dataset = load(f"openml-task:{MIXED}")
    assert dataset.classes == ["alpha", "mid one", "zeta"]
    assert dataset.origin["class_labels"] == content.LABELS
    assert set(dataset.excluded_columns) == {"id", "leak", "note"}


def test_omitted_sparse_label_is_the_first_class():
    dataset = load(f"openml-task:{SPARSE}")
    assert [dataset.classes[code] for code in dataset.y[:4]] == ["1", "-1", "1", "-1"]
    expected = np.maximum(content.make_numeric_columns(np.arange(ROWS) % 2, 6, 5)["x2"][1].round(), 0)
    assert dataset.columns.values[:, 2].tolist() == expected.tolist()


def test_unlabeled_rows_are_excluded_and_row_ids_preserved(server):
    labels = [None if row == 4 else "ab"[row % 2] for row in range(ROWS)]
    text = content.build_arff("holes", {"row": ("NUMERIC", np.arange(ROWS)), "class": (["a", "b"], labels)})
    content.add_task(server.api, 20, 20, content.add_dataset(server.api, 20, "holes", text))
    dataset = load("openml-task:20")
    assert dataset.source_rows.tolist() == dataset.columns.values[:, 0].tolist() == [*range(4), *range(5, ROWS)]
    assert sorted(np.concatenate([split.test for split in dataset.own_splits.values()])) == list(range(ROWS - 1))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (f"openml-task:{LEARNING_CURVE}", "Learning Curve"),
        (f"openml-task:{DEACTIVATED}", "deactivated"),
        (f"openml-task:{MALFORMED}", "dataset 17 cannot be read"),
        ("openml-task:404", "task/404.*code 151"),
        ("openml:404", "data/404.*code 111"),
        ("openml:iris", "a number"),
    ],
)
def test_unusable_source_raises_a_specific_error(source, message):
    with pytest.raises(InputError, match=message):
        load(source)


def test_read_options_apply_to_datasets_but_not_tasks():
    with pytest.raises(InputError, match="openml:12"):
        load(f"openml-task:{MIXED}", ReadOptions(target="grade"))
    dataset = load("openml:12", ReadOptions(target="grade", keep=["id"], drop=["x0"]))
    assert dataset.target == "grade"
    assert "id" in dataset.columns.names
    assert dataset.excluded_columns["leak"] == "ignored by OpenML"
    assert dataset.own_splits is None


def test_deactivated_dataset_loads_with_a_note():
    assert "deactivated" in load("openml:15").notes[0]


def test_suites_aliases_and_run_studies_expand(server):
    assert (
        expand_source("openml-suite:99")
        == expand_source("openml-suite:test-suite")
        == [f"openml-task:{n}" for n in range(1, 11)]
    )
    old = {"id": 15, "main_entity_type": "run", "data": {"data_id": 12}}
    server.api.pages["study/15"] = build_xml("study", old | {"tasks": {"task_id": 2}})
    assert expand_source("openml-suite:15") == ["openml-task:2"]
    server.api.pages["study/15"] = build_xml("study", old)
    assert expand_source("openml-suite:15") == ["openml:12"]
    for name in ("nothing", "../99"):
        with pytest.raises(InputError, match=name):
            expand_source(f"openml-suite:{name}")


def test_ignored_attribute_can_hold_the_weights():
    assert load("openml:12", ReadOptions(weight="id")).weight_column == "id"


def test_model_task_decides_for_an_ambiguous_target_as_in_a_file(server):
    y = np.arange(content.ROWS) % 5
    columns = content.make_numeric_columns(y, 3, 0) | {"y": ("NUMERIC", y)}
    content.add_dataset(server.api, 30, "grades", content.build_arff("grades", columns), target="y")
    for task in ("classification", "regression"):
        assert load("openml:30", model_task=task).task.name == task
