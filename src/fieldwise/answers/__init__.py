"""The ledger: one append-only record of what people have said about a job's items."""

from fieldwise.answers.entries import AnswerFile, Entry, Place
from fieldwise.answers.ledger import LEDGER, Ledger

__all__ = ["LEDGER", "AnswerFile", "Entry", "Ledger", "Place"]
