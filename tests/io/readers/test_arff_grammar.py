"""The parts of Weka's ARFF specification beyond comma-separated rows."""

import numpy as np
import pandas as pd
import pytest

from fsmeta.data.sources import load
from fsmeta.exceptions import InputError
from fsmeta.io.options import ReadOptions
from fsmeta.io.readers.arff import read_arff

HEADER = """@relation\tr % a comment
@attribute\t'it\\'s 5%'\tnumeric % a comment
@ATTRIBUTE "b\\tc" { café , 'cafè', '?'} % a comment
@attribute class {no yes}
@data % a comment
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "latin-1", "utf-16"])
@pytest.mark.parametrize(
    "body",
    [
        "1.5,café,no\n?,cafè,yes\n0,'?',yes\n",
        '1.5\tcafé\tno % it\'s a comment\n% a line\n\n? "cafè" yes\r\n0 , "?",yes',
        "1.5,café,no,{2}\n{0 ?, 1 cafè, 2 yes}, {0.5}\n{1 '?',2 yes}\n",
        "1.5,café,no\n,cafè,yes\n0,'?',yes\n",
    ],
)
def test_row_syntax_and_encodings(body, encoding):
    frame = read_arff((HEADER + body).encode(encoding))
    assert frame.columns.tolist() == ["it's 5%", "b\tc", "class"]
    np.testing.assert_array_equal(frame.iloc[:, 0], [1.5, np.nan, 0])
    assert frame.iloc[:, 1:].to_numpy().T.tolist() == [["café", "cafè", "?"], ["no", "yes", "yes"]]


def test_instance_weights_are_sample_weights(tmp_path):
    (tmp_path / "t.arff").write_text(HEADER + "1,café,no,{2}\n2,cafè,no\n4,café,yes,{0.5}\n3,café,yes\n", "utf-8")
    dataset = load(tmp_path / "t.arff")
    weights = dataset.rows.sample_weight
    assert (weights / weights[1]).tolist() == [2, 1, 0.5, 1] and dataset.columns.width == 2
    assert load(tmp_path / "t.arff", ReadOptions(drop=["instance_weight"])).rows.sample_weight is None


@pytest.mark.parametrize(
    ("pattern", "value", "expected"),
    [
        ("", "2024-02-01T10:30:00", "2024-02-01 10:30"),
        ("dd/MM/yyyy", "01/02/2024", "2024-02-01"),
        ("'yyyy-MM-dd HH:mm Z'", "'2024-02-01 10:30 UTC'", "2024-02-01 10:30Z"),
        ("MM/dd/yy", "01/02/24", "2024-01-02"),
        ("\"d MMM yyyy 'at' h:mm a\"", "'1 Feb 2024 at 3:05 PM'", "2024-02-01 15:05"),
        ("'yyyyMMdd HH:mm:ss.SSSZ'", "'20240201 10:30:00.250+0100'", "2024-02-01 09:30:00.25Z"),
    ],
)
def test_declared_date_format(pattern, value, expected):
    frame = read_arff(f"@relation r\n@attribute day date {pattern}\n@data\n{value}\n?\n".encode())
    assert frame.day[0] == pd.Timestamp(expected) and pd.isna(frame.day[1])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "1,café\n", "2 values for 3 attributes at line 6"),
        (HEADER + "1,'café,no\n", "not closed at line 6"),
        (HEADER + "{3 no}\n", "index outside 0 to 2"),
        (HEADER + "x,café,no\n", "'x' at line 6"),
        ("@relation r\n@attribute bag relational\n@end bag\n@data\n", "multi-instance"),
        ("@relation r\n@attribute day date dd/MM/yyyy\n@data\n02/13/2024\n", "'02/13/2024' is not a date"),
    ],
)
def test_invalid_file_raises(text, message):
    with pytest.raises(InputError, match=message):
        read_arff(text.encode())
