"""Reads a Parquet file with DuckDB. A request's blob is the path, and its answer the next rows, if any."""

import functools
import os
import re
import sys

import duckdb

from .protocol import Header, Message, serve

ROWS_AT_ONCE = 256


def as_text(name: str, kind: duckdb.sqltypes.DuckDBPyType) -> str | None:
    """SQL for a column as text or a list of texts, unless it holds something else, such as images."""
    suffix = "[]" if kind.id == "list" else ""
    item = str(kind).removesuffix("[]")
    if item.startswith(("BLOB", "STRUCT", "MAP", "UNION")) or item.endswith("]"):
        return None
    column = '"' + name.replace('"', '""') + '"'
    return (
        f"{column}::INTEGER{suffix}::VARCHAR{suffix}" if item == "BOOLEAN" else f"{column}::VARCHAR{suffix}"
    )


@functools.cache
def open_table(path: bytes) -> tuple[list[str], duckdb.DuckDBPyRelation]:
    database = duckdb.connect(
        config={"threads": 1, "autoinstall_known_extensions": False, "temp_directory": ""}
    )
    # DuckDB would take the brackets or stars in a name for a pattern.
    table = database.read_parquet(f"/dev/fd/{os.open(path, os.O_RDONLY)}")
    columns = {
        name: text
        for name, kind in zip(table.columns, table.types, strict=True)
        if (text := as_text(name, kind))
    }
    return list(columns), table.project(", ".join(columns.values()) or "NULL")


def answer(_: Header, blobs: list[bytes]) -> Message:
    try:
        names, table = open_table(blobs[0])
        return {"names": names, "rows": table.fetchmany(ROWS_AT_ONCE)}, []
    except duckdb.Error as error:
        sys.exit(re.sub(r" ?['\"]?/dev/fd/\d+['\"]?", "", str(error).splitlines()[0]))


if __name__ == "__main__":
    serve({}, answer)
