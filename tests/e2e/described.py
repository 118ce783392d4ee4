"""Gives a capture the table of tensors that a framework's adapter would have given it."""

import h5py
import numpy as np

ROLES = {None: 0, "in": 1, "out": 2, "inout": 3}
SIZES = {"bool": 1, "bf16": 2, "f32": 4, "i32": 4, "c32": 4, "c64": 8, "c128": 16, "odd": 4}
ROW = np.dtype(
    [(name, "u8") for name in ("address", "storage", "storage_size")]
    + [(name, "u8", (8,)) for name in ("shape", "strides")]
    + [("rank", "u4"), ("element_size", "u4")]
    + [("role", h5py.enum_dtype({role or "unknown": n for role, n in ROLES.items()}, "u4"))]
    + [
        ("argument", "u4"),
        ("argument_offset", "u4"),
        ("dtype", h5py.string_dtype(length=20)),
        ("name", h5py.string_dtype(length=64)),
    ]
)


def tensor(name, dtype, shape, strides=None, at=0, role=None, storage=None, word=(0, 0)):
    """`at`, and the start in `storage` (start, size), count bytes from where `word` points."""
    if strides is None:
        strides = [int(np.prod(shape[i + 1 :])) for i in range(len(shape))]
    span = (1 + sum((n - 1) * step for n, step in zip(shape, strides, strict=True))) * SIZES[dtype]
    return name, dtype, shape, strides, at, role, storage or (at, span), word


def describe(path, *tensors):
    with h5py.File(path, "r+") as file:
        arguments = file["arguments"][:].tobytes()
        rows = np.zeros(len(tensors), ROW)
        for row, (name, dtype, shape, strides, at, role, storage, word) in zip(
            rows, tensors, strict=True
        ):
            start = int(file["parameters"][word[0]]["offset"]) + word[1]
            pointer = int.from_bytes(arguments[start : start + 8], "little")
            row["name"], row["dtype"], row["element_size"] = name, dtype, SIZES[dtype]
            row["address"], row["role"], row["rank"] = pointer + at, ROLES[role], len(shape)
            row["storage"], row["storage_size"] = pointer + storage[0], storage[1]
            row["shape"][: len(shape)], row["strides"][: len(shape)] = shape, strides
            row["argument"], row["argument_offset"] = word
        file.pop("tensors", None)
        file["tensors"] = rows
    return path
