"""Users' files in and out.

One reader serves every command. It takes delimited text (also gzipped, or `-` for standard input), workbooks,
Parquet files and folders of them, and keeps each cell as it was typed until a column is asked for as numbers.
"""

from fieldwise.tables.features import read_features
from fieldwise.tables.labelled import LabelledTable, read_labelled
from fieldwise.tables.names import match_name
from fieldwise.tables.reading import read_chunks, read_numbers, read_table
from fieldwise.tables.table import Table
from fieldwise.tables.text import read_text
from fieldwise.tables.writing import csv_text, csv_writer, write_csv

__all__ = [
    "LabelledTable",
    "Table",
    "csv_text",
    "csv_writer",
    "match_name",
    "read_chunks",
    "read_features",
    "read_labelled",
    "read_numbers",
    "read_table",
    "read_text",
    "write_csv",
]
