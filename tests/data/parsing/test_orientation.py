import numpy as np
import pandas as pd
import pytest

from fsmeta.data.build import build_dataset
from fsmeta.data.parsing.orientation import TRANSPOSITION_WARNING
from fsmeta.io.options import ReadOptions


def make_gene_table(convert):
    rng = np.random.default_rng(0)
    values = convert(rng.normal(5, 2, (300, 1)) + rng.normal(0, 0.4, (300, 12)))
    return pd.DataFrame(values, [f"G{index}" for index in range(300)]).add_prefix("S").reset_index(names="gene")


@pytest.mark.parametrize("convert", [np.asarray, lambda values: np.exp(values).round()], ids=["logs", "counts"])
def test_table_with_samples_in_columns_gets_a_warning_unless_the_target_is_named(convert):
    table = make_gene_table(convert)
    assert build_dataset(table, "genes").warnings == [TRANSPOSITION_WARNING]
    assert not build_dataset(table, "genes", ReadOptions(target="S11")).warnings


def test_ordinary_table_with_a_key_gets_no_warning():
    table = make_gene_table(np.asarray)
    assert not build_dataset(table.assign(price=1000 * table["S0"]), "prices").warnings
    assert not build_dataset(table.drop(columns="gene"), "sensors").warnings
