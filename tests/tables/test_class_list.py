import pandas as pd
import pytest

from fieldwise.errors import InputError
from fieldwise.tables.class_list import read_class_list

DESCRIBED = {"refund": "wants money back, now", "late delivery": ""}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "refund: wants money back, now\nlate delivery\n"),
        ("a.csv", "refund: wants money back, now\nlate delivery:\n"),
        ("a.md", "# Classes\n\n- **refund**: wants money back, now\r\n- late delivery"),
        ("a.txt", "1. refund - wants money back, now\n2. late delivery"),
        ("a.csv", '\ufeffClass,Description\nrefund,"wants money\nback, now"\nlate delivery,\n,\n'),
        ("a.csv", "description;label\nwants money back, now;refund\n;late delivery\n"),
        ("a.csv", "Our classes\n\nname;description\nrefund;wants money back, now\nlate delivery;\n"),
        ("a.tsv", "refund\twants money back, now\nlate delivery\n"),
        ("a.json", '{"refund": "wants money back, now", "late delivery": null}'),
        ("a.json", '[{"name": "refund", "description": "wants money back, now"}, {"name": "late delivery"}]'),
    ],
)
def test_descriptions_are_read_however_they_were_saved(tmp_path, name, text):
    (tmp_path / name).write_text(text, encoding="utf-8")
    assert read_class_list(tmp_path / name) == DESCRIBED


@pytest.mark.parametrize("text", ["NA\n01\na:b\n", "```\nlabel\nNA\n01\na:b\n```", "NA, 01, a:b\n"])
def test_names_stay_as_typed(tmp_path, text):
    (tmp_path / "a.txt").write_text(text)
    assert read_class_list(tmp_path / "a.txt") == {"NA": "", "01": "", "a:b": ""}


def test_a_parquet_table_is_read(tmp_path):
    pd.DataFrame({"name": list(DESCRIBED), "meaning": list(DESCRIBED.values())}).to_parquet(tmp_path / "a.parquet")
    assert read_class_list(tmp_path / "a.parquet") == DESCRIBED


@pytest.mark.parametrize(
    ("text", "message"), [("a\n", "at least two"), ("a\nb\nA\n", "'A' more than once"), ("a\n: b\n", "no class name")]
)
def test_a_faulty_list_is_refused(tmp_path, text, message):
    (tmp_path / "a.txt").write_text(text)
    with pytest.raises(InputError, match=message):
        read_class_list(tmp_path / "a.txt")
