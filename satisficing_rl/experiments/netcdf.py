"""One condition's results as an xarray Dataset and as a NetCDF file."""

import io
import itertools
import json
import math
import os
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from satisficing_rl.files import atomic_write

Variables = dict[str, tuple[tuple[str, ...], NDArray[Any]]]
"""Each variable's dimensions and values."""

FORMAT = "satisficing-rl results"
FORMAT_VERSION = 1

_BLOCK_BYTES = 2**20
_BLOCKS_BETWEEN_SYNCS = 128


def labelled(
    variables: Variables, swept: Mapping[str, NDArray[Any]], attrs: Mapping[str, Any]
) -> xr.Dataset:
    """A Dataset over the arrays themselves. A dimension that is not swept counts from 0."""
    sizes = {
        dim: n for dims, it in variables.values() for dim, n in zip(dims, it.shape, strict=True)
    }
    # The plain constructor would import Dask, where it is installed, which takes half a second.
    indexes = {
        dim: xr.indexes.PandasIndex(pd.Index(swept[dim] if dim in swept else np.arange(n)), dim)
        for dim, n in sizes.items()
    }
    labels = {dim: index.create_variables()[dim] for dim, index in indexes.items()}
    data = {name: xr.Variable(*variable, fastpath=True) for name, variable in variables.items()}
    return xr.Dataset(data, xr.Coordinates(labels, indexes), attrs)


def write(dataset: xr.Dataset, path: Path) -> None:
    """Write a file with checksums, whole or not at all."""
    # On a thread of its own, because a KeyboardInterrupt raised inside HDF5 may be lost.
    with (
        atomic_write(path) as temporary,
        _Stream(temporary, "w+") as stream,
        ThreadPoolExecutor(1) as thread,
    ):
        try:
            thread.submit(_fill, stream, dataset).result()
        except BaseException as error:
            stream.failure = stream.failure or error
        if stream.failure:
            raise stream.failure


def read(path: Path) -> xr.Dataset:
    """Load a file whole, or raise a ValueError that says what is wrong with it."""
    try:
        dataset = xr.load_dataset(path, engine="h5netcdf")
        json.loads(dataset.attrs["experiment"])
    except MemoryError:
        raise
    except Exception as error:  # HDF5 reports damage in many ways.
        raise ValueError(f"{path} is damaged, or is not a results file ({error})") from None
    check_format(dataset.attrs, path)
    return dataset


def check_format(header: Any, path: Path) -> None:
    if not isinstance(header, Mapping) or header.get("format") != FORMAT:
        raise ValueError(f"{path} was not written by satisficing-rl")
    if header.get("format_version") != FORMAT_VERSION:
        raise ValueError(
            f"{path} has format version {header.get('format_version')}, and this release of "
            f"satisficing-rl reads version {FORMAT_VERSION}"
        )


class _Stream(io.FileIO):
    """A file that notes a failed write and carries on. HDF5 would crash the process on one."""

    failure: BaseException | None = None

    def write(self, data: Any) -> int:
        rest = memoryview(data)
        with self._noting_failure():
            while rest:
                rest = rest[super().write(rest) :]
        return len(data)

    def truncate(self, size: int | None = None) -> int:
        with self._noting_failure():
            super().truncate(size)
        return size or 0

    @contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.failure = self.failure or error


def _fill(stream: _Stream, dataset: xr.Dataset) -> None:
    """Write in small blocks and sync often, so that even a large file can be abandoned at once."""
    import h5netcdf
    import h5py

    with h5netcdf.File(stream, "w") as file:
        file.attrs.update(dataset.attrs)
        file.dimensions = dict(dataset.sizes)
        for name, variable in dataset.variables.items():
            values = variable.to_numpy()
            if values.dtype.kind in "OU":
                file.create_variable(name, variable.dims, h5py.string_dtype())[:] = values
                continue
            # NetCDF has no booleans. This is xarray's convention for them.
            stored = values.view(np.int8) if values.dtype == bool else values
            block = _block_shape(stored)
            target = file.create_variable(
                name, variable.dims, stored.dtype, chunks=block, fletcher32=True
            )
            if values.dtype == bool:
                target.attrs["dtype"] = "bool"
            edges = (
                [slice(start, min(start + step, n)) for start in range(0, n, step)]
                for n, step in zip(stored.shape, block, strict=True)
            )
            for written, part in enumerate(itertools.product(*edges), 1):
                if stream.failure:
                    return
                target[part] = stored[part]
                if written % _BLOCKS_BETWEEN_SYNCS == 0:
                    os.fsync(stream.fileno())


def _block_shape(values: NDArray[Any]) -> tuple[int, ...]:
    """A block of the array that is contiguous and about `_BLOCK_BYTES` long."""
    room, shape = _BLOCK_BYTES // values.itemsize, []
    for n in reversed(values.shape):
        # Equal parts, because HDF5 stores a part-filled last block at full size.
        shape.append(math.ceil(n / math.ceil(n / max(room, 1))))
        room //= n
    return tuple(reversed(shape))
