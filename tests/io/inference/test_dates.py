import pandas as pd
import pytest

from fsmeta.io.inference.dates import has_date_format, parse_dates


@pytest.mark.parametrize(
    ("cells", "first_date"),
    [
        (["9999-12-31", "2024-01-13"], (9999, 12, 31)),
        (["31.12.9999", "13.01.2024"], (9999, 12, 31)),
        (["12/31/4712", "01/13/2024"], (4712, 12, 31)),
        (["31 Dec 9999", "13 Jan 2024"], (9999, 12, 31)),
        (["9999-12-31 23:59:59.9999999", "2024-01-13 00:00:00.1234567"], (9999, 12, 31)),
        (["0001-01-01", "2024-01-13"], (1, 1, 1)),
    ],
)
def test_placeholder_of_an_open_interval_is_a_date(cells, first_date):
    dates = parse_dates(pd.Series(cells), None)
    assert has_date_format(cells)
    assert [(date.year, date.month, date.day) for date in dates] == [first_date, (2024, 1, 13)]
