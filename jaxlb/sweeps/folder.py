"""A results folder on disk: `sweep.json`, and Parquet parts under `runs/`.

A file is written under a name that starts with a dot and then renamed, so a reader never sees half of one.
A part is named after the hash of its bytes, which is how damage is found.
"""

import hashlib
import json
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock
import pyarrow as pa
import pyarrow.parquet as pq

from jaxlb.sweeps.manifest import FORMAT, Manifest

_KEYS = ("experiment", "seed", "dtype", "level", "columns", "learners", "plot", "rates", "points", "skipped")


def schema(manifest: Manifest) -> pa.Schema:
    return pa.schema(
        {name: pa.type_for_alias(column["type"]) for name, column in manifest["columns"].items()}
    )


def read_manifest(folder: Path) -> Manifest | None:
    """The folder's manifest, or `None` if no sweep has been written there."""
    file = folder / "sweep.json"
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"{folder} is a file, not a results folder")
    if not file.exists():
        if (folder / "runs").is_dir() and any((folder / "runs").glob("[!.]*")):
            raise ValueError(
                f"{folder} has files under runs/ but no sweep.json, so it is not a results folder"
            )
        return None
    try:
        manifest = json.loads(file.read_bytes())
        if manifest["format"] <= FORMAT:
            return manifest | {key: manifest[key] for key in _KEYS}
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"{file} is damaged or is not jaxlb's ({type(error).__name__}: {error})") from None
    raise ValueError(
        f"{folder} has format {manifest['format']}, newer than this jaxlb's {FORMAT}; upgrade jaxlb"
    )


def read_parts(folder: Path, manifest: Manifest, repair: bool = False) -> list[pa.Table]:
    """Every sound part, in the manifest's schema. A damaged one is named in a warning.

    With `repair`, which needs the lock, it is also moved to `damaged/`, and parts that lack a column which
    a later sweep added are written again with it.
    """
    tables, wanted = [], schema(manifest)
    for file in sorted((folder / "runs").glob("[!.]*.parquet")):
        content = file.read_bytes()
        if file.name != _name(content):
            if repair:
                (folder / "damaged").mkdir(exist_ok=True)
                file.replace(folder / "damaged" / file.name)
            fate = f"it was moved to {folder / 'damaged'}" if repair else "it is left out"
            warnings.warn(f"{file} is damaged; {fate}, and the sweep computes its rows again", stacklevel=2)
            continue
        table = pq.ParquetFile(pa.BufferReader(content)).read(use_threads=False)
        if table.schema != wanted:
            table = pa.concat_tables([wanted.empty_table(), table], promote_options="default").select(
                wanted.names
            )
            if repair:
                write_part(folder, table, replacing=file)
        tables.append(table)
    return tables


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Be the folder's only writer. The system drops the lock of a writer that dies."""
    lock = filelock.FileLock(folder / ".lock", blocking=False)
    with _explained(folder):
        (folder / "runs").mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise ValueError(
                f"another sweep is writing to {folder}; wait for it, or choose another folder"
            ) from None
    try:
        for leftover in (folder / "runs").glob(".part-*"):
            leftover.unlink()
        yield
    finally:
        lock.release()


def write_manifest(folder: Path, manifest: Manifest) -> None:
    _write(folder / "sweep.json", json.dumps(manifest, indent=1, allow_nan=False).encode())


def write_part(folder: Path, table: pa.Table, replacing: Path | None = None) -> None:
    buffer = pa.BufferOutputStream()
    pq.write_table(table, buffer)
    content = buffer.getvalue().to_pybytes()
    _write(folder / "runs" / _name(content), content, replacing)


def _name(content: bytes) -> str:
    return f"part-{hashlib.sha256(content).hexdigest()[:24]}.parquet"


def _write(file: Path, content: bytes, replacing: Path | None = None) -> None:
    partial = file.with_name(f".{file.name}")
    with _explained(file.parent):
        try:
            with partial.open("wb") as stream:
                stream.write(content)
                stream.flush()
                os.fsync(stream.fileno())
            if replacing:
                replacing.unlink()
            partial.replace(file)
        finally:
            partial.unlink(missing_ok=True)


@contextmanager
def _explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ValueError(
            f"cannot write to {folder}: {error.strerror}. Rows already written are safe; mend this and run "
            "the same command again to resume"
        ) from error
