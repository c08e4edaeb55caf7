"""What the search boxes understand. A report does the same in static/search.js.

Every word must occur in one of a row's names or labels, and rows that it names exactly come first.
`label=value` keeps only those with that very value. Quotes hold a value with spaces.
"""

import re
from collections.abc import Iterable

import polars as pl

from gafcast.analyzer.problems.records import Inventory

_PART = re.compile(r'(?:([^\s="]+)=)?(?:"((?:[^"\\]|\\.)*)"|(\S+))')
_TERMS = dict.fromkeys(("key", "label", "value"), pl.String)


def terms_of(listed: Iterable[tuple[str, str, str]]) -> pl.DataFrame:
    """What rows are found by: a row's key, a label, and the label's value there."""
    terms = pl.DataFrame(list(listed), _TERMS, orient="row")
    return terms.with_columns(pl.col("value").str.to_lowercase())


def inventory_terms(inventory: Inventory) -> pl.DataFrame:
    return terms_of((key, *pair) for key, labels in inventory.items() for pair in labels.items())


def column_terms(column: pl.Series) -> pl.DataFrame:
    """Each distinct value once, so that a station's name is not searched for each of its KPIs."""
    value = pl.col("key").str.to_lowercase()
    return column.unique().to_frame("key").with_columns(label=pl.lit(column.name), value=value)


def searched(table: pl.DataFrame, query: str, **terms: pl.DataFrame) -> pl.DataFrame:
    """The matching rows, with their `exactness`. `terms` are by the column that has their keys."""
    label, value = pl.col("label"), pl.col("value")

    def having(*conditions: pl.Expr) -> pl.Expr:
        keys = {column: found.filter(*conditions)["key"] for column, found in terms.items()}
        matches = [pl.col(name).is_in(own.implode()) for name, own in keys.items() if len(own)]
        return pl.any_horizontal(matches) if matches else pl.lit(False)

    query, exact = query.strip().lower(), []
    for part in _PART.finditer(query):
        name, quoted, bare = part.groups()
        word = bare or re.sub(r"\\(.)", r"\1", quoted)
        if name and any((found["label"] == name).any() for found in terms.values()):
            table = table.filter(having(label == name, value == word))
        else:
            word = f"{name}={word}" if name else word  # as in the name "Cell=7"
            table = table.filter(having(value.str.contains(word, literal=True)))
            exact.append(having(value == word).cast(pl.Int32))
    whole = having(value == query).cast(pl.Int32) * len(exact)  # a name of several words
    return table.with_columns(exactness=pl.sum_horizontal(whole, *exact))
