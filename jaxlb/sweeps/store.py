"""The rows of a sweep, kept in memory and, if it has a folder, written there as they finish."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from jaxlb.sweeps import folder
from jaxlb.sweeps.groups import Batch
from jaxlb.sweeps.manifest import Manifest, extend, identifying
from jaxlb.sweeps.program import Columns


class Store:
    """A manifest with its rows."""

    def __init__(
        self, manifest: Manifest, path: Path | None = None, tables: list[pa.Table] | None = None
    ) -> None:
        self.manifest, self.path, self.tables = manifest, path, tables or []
        self.schema = folder.schema(manifest)
        self._runs: dict[Any, list[np.ndarray]] = {}
        self._counted = 0

    def stored(self) -> dict[Any, np.ndarray]:
        """For each cell, by identity, an [n, 2] array: a run's index, and whether it succeeded."""
        if fresh := self.tables[self._counted :]:
            names = identifying(self.manifest)
            rows = pa.concat_tables(fresh).select([*names, "run", "success"]).to_pandas()
            pairs = rows[["run", "success"]].to_numpy(np.int64)
            for identity, places in rows.groupby(names, sort=False).indices.items():
                self._runs.setdefault(identity, []).append(pairs[places])
            self._counted += len(fresh)
        return {identity: np.concatenate(pieces) for identity, pieces in self._runs.items()}

    def add(self, batch: Batch, columns: Columns, origin: str) -> None:
        cells, count = batch.group.cells, len(batch.runs)
        used, places = np.unique(batch.cells, return_inverse=True)
        arrays = []
        for column in self.schema:
            if column.name in cells[0].values:
                array = pa.array([cells[i].values[column.name] for i in used], column.type).take(places)
            elif column.name == "origin":
                array = pa.repeat(origin, count)
            else:
                values = batch.runs if column.name == "run" else columns.get(column.name)
                array = pa.nulls(count, column.type) if values is None else pa.array(values).cast(column.type)
            arrays.append(array)
        table = pa.Table.from_arrays(arrays, schema=self.schema)
        if self.path:
            folder.write_part(self.path, table)
        self.tables.append(table)

    def save_manifest(self) -> None:
        if self.path:
            folder.write_manifest(self.path, self.manifest)

    def frame(self) -> pd.DataFrame:
        """Every row, sorted by its parameters and its index."""
        table = pa.concat_tables([self.schema.empty_table(), *self.tables])
        return table.sort_by(
            [(name, "ascending") for name in (*identifying(self.manifest), "run")]
        ).to_pandas()


def merged(manifest: Manifest, path: Path) -> Manifest:
    """The manifest that a sweep into `path` would leave. Only reads."""
    old = folder.read_manifest(path)
    return manifest if old is None else extend(old, manifest, str(path))


@contextmanager
def opened(manifest: Manifest, path: Path | None, versions: str) -> Iterator[Store]:
    """Start, resume or extend a folder, as its only writer."""
    if path is None:
        yield Store(manifest)
        return
    merged(manifest, path)  # a different sweep is refused before even the lock is made
    with folder.locked(path):
        manifest = merged(manifest, path)
        folder.write_manifest(path, manifest)
        tables = folder.read_parts(path, manifest, repair=True)
        origins = {table["origin"][0].as_py() for table in tables}
        if others := sorted(origin for origin in origins if not origin.startswith(f"{versions},")):
            warnings.warn(
                f"{path} has rows from {'; '.join(others)}, and is resumed under {versions}", stacklevel=2
            )
        yield Store(manifest, path, tables)
