"""Looks through every byte of a data folder, to show that something is or is not there.

Use it before the erasure too: finding nothing afterwards means little unless it was found first.
"""

import json
from pathlib import Path

import numpy as np


def files_holding(folder, needle):
    """Text is matched in any ASCII case, plain or JSON-escaped, in contents and in names."""
    if isinstance(needle, bytes):
        return [name for name, content in _files(folder) if needle in content]
    forms = {needle.encode().lower(), json.dumps(needle)[1:-1].encode().lower()}
    return [
        name
        for name, content in _files(folder)
        if any(form in (name.encode() + b"\0" + content).lower() for form in forms)
    ]


def stored_vectors(folder, keys=None):
    """The index's vectors as bytes: all of them, or those of the records with these keys."""
    import lancedb

    return {
        np.asarray(row["vector"], dtype=np.float32).tobytes()
        for table in Path(folder).rglob("*.lance")
        if table.is_dir()
        for row in lancedb.connect(table.parent).open_table(table.stem).to_arrow().to_pylist()
        if keys is None or row["key"] in keys
    }


def vectors_on_disk(folder, vectors):
    contents = [content for _, content in _files(folder)]
    return {vector for vector in vectors if any(vector in content for content in contents)}


async def tables_holding(database, text):
    """For PostgreSQL, whose files we do not control. It works on SQLite too."""
    from sqlalchemy import inspect

    async with database.read() as connection:
        names = await connection.run_sync(lambda each: inspect(each).get_table_names())
        rows = {
            name: (await connection.exec_driver_sql(f'SELECT * FROM "{name}"')).all()
            for name in names
        }
    return [
        name
        for name in names
        if any(text.casefold() in str(value).casefold() for row in rows[name] for value in row)
    ]


def _files(folder):
    paths = sorted(path for path in Path(folder).rglob("*") if path.is_file())
    return [(str(path.relative_to(folder)), path.read_bytes()) for path in paths]
