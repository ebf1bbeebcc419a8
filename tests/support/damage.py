"""Harm done to the files that a bot depends on."""

import shutil

from memory.search.embedding import DEFAULT_MODEL, find_model


def damage_index(data_folder):
    """Empties every table's files, as a power cut can. Returns how many there were."""
    files = [path for path in data_folder.glob("index/*/**/*") if path.is_file()]
    for path in files:
        path.write_bytes(b"")
    return len(files)


def another_model(folder):
    """The default model with one more field in its file: to the index, a different model."""
    files = find_model(DEFAULT_MODEL)
    shutil.copytree(files.folder, folder)
    with (folder / files.weights).open("ab") as weights:
        weights.write(b"\x32\x01x")  # ONNX's `doc_string`
    return str(folder)
