from functools import partial

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxlb.kernels import frames
from jaxlb.kernels.confidence import spectrum

DIM = 16


@partial(jax.jit, static_argnums=(2, 3))
def extended(rows, outcomes, rank, method="secular"):
    def add(data, trial):
        return spectrum.extend(data, *trial, method), None

    return jax.lax.scan(add, spectrum.blank(rank, DIM, rows.dtype), (rows, outcomes))[0]


def trials(seed, kind, count):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(count, DIM)) / 5
    if kind == "equal singular values":
        rows = np.eye(DIM)[rng.integers(DIM, size=count)]
    if kind == "code":
        rows = np.asarray(frames.kerdock(DIM))[rng.integers(48, size=count)]
    if kind == "graded":
        rows = rows * np.logspace(0, -15, DIM) @ np.linalg.qr(rng.normal(size=(DIM, DIM)))[0]
    if kind == "near repeats":
        rows = rows[rng.integers(3, size=count)] + rows * 10.0 ** rng.integers(-18, -4, size=(count, 1))
    if kind == "zero rows":
        rows *= rng.random((count, 1)) < 0.3
    return rows, rng.normal(size=count), rng.normal(size=DIM)


def assert_describes(data, rows, outcomes, theta, tolerance):
    squares, basis, rotated, rss = map(np.asarray, data)
    np.testing.assert_allclose(basis @ basis.T, np.eye(len(basis)), rtol=0, atol=tolerance)
    singular = np.linalg.svd(rows, compute_uv=False)[: len(basis)]
    np.testing.assert_allclose(np.sqrt(squares)[::-1][: len(singular)], singular, rtol=0, atol=tolerance)
    residual = rss + np.sum((rotated - np.sqrt(squares) * (basis @ theta)) ** 2)
    np.testing.assert_allclose(residual, np.sum((outcomes - rows @ theta) ** 2), rtol=tolerance)


KINDS = ["random", "equal singular values", "code", "graded", "near repeats", "zero rows"]


@settings(max_examples=200)
@given(st.integers(0, 10**6), st.sampled_from(KINDS), st.sampled_from([(DIM, 60), (8, 8)]))
def test_updates_agree_with_lapack(seed, kind, sizes):
    rank, count = sizes
    rows, outcomes, theta = trials(seed, kind, count)
    assert_describes(extended(rows, outcomes, rank), rows, outcomes, theta, 1e-12)


@pytest.mark.parametrize("kind", KINDS)
def test_five_thousand_updates_do_not_drift(kind):
    rows, outcomes, theta = trials(0, kind, 5000)
    assert_describes(extended(rows, outcomes, DIM), rows, outcomes, theta, 1e-10)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-12), (np.float32, 1e-4)])
def test_the_svd_method(dtype, tolerance):
    rows, outcomes, theta = trials(0, "random", 40)
    data = extended(rows.astype(dtype), outcomes.astype(dtype), DIM, "svd")
    assert data.basis.dtype == dtype
    assert_describes(data, rows, outcomes, theta, tolerance)
