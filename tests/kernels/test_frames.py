import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import hadamard

from jaxlb.kernels import frames
from jaxlb.kernels.codes import DIMENSIONS, Code

CODES = [Code(family, dim) for family, dims in DIMENSIONS.items() for dim in dims]


def by_gram(vectors):
    vectors = np.asarray(vectors)
    gram = np.abs(vectors @ vectors.T)
    np.fill_diagonal(gram, 0)
    return gram.max()


@pytest.mark.parametrize(
    ("code", "index", "width", "bits"),
    [
        (Code("kerdock", 64), 1, 64, 0xAAAAAAAAAAAAAAAA),
        (Code("kerdock", 64), 64, 64, 0xA6569A6AF3FCCFC0),
        (Code("kerdock", 64), 1000, 64, 0x9006ACC55C3560F6),
        (Code("kerdock", 64), 2047, 64, 0xD211774B221E8744),
        (Code("gold", 128), 10000, 128, 0x1BB1287D28821B4E8DD841EBBEEB72D8),
        (Code("delsarte-goethals", 256), 3000000, 64, 0xA50F993300AA3C96),
    ],
)
def test_known_codewords(code, index, width, bits):
    vector = np.asarray(code.vectors(index))
    assert sum(1 << t for t in range(width) if vector[t] < 0) == bits


@pytest.mark.parametrize(
    ("build", "count", "coherence"),
    [
        (lambda: frames.kerdock(4), 12, 1 / 2),
        (lambda: frames.kerdock(16), 144, 1 / 4),
        (lambda: frames.kerdock(64), 2112, 1 / 8),
        (lambda: frames.gold(8), 64, 1 / 2),
        (lambda: frames.gold(32), 1024, 1 / 4),
        (lambda: frames.delsarte_goethals(16, 1024), 1024, 1 / 2),
    ],
)
def test_whole_codes_by_their_gram_matrix(build, count, coherence):
    vectors = np.asarray(build())
    assert len(vectors) == count
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-14)
    assert by_gram(vectors) == pytest.approx(coherence, abs=1e-14)


@pytest.mark.parametrize(
    ("code", "size", "coherence"),
    [
        (Code("kerdock", 256), 33024, 1 / 16),
        (Code("gold", 128), 2**14, 1 / 8),
        (Code("delsarte-goethals", 64), 2**16, 1 / 4),
        pytest.param(Code("delsarte-goethals", 256), 2**22, 1 / 8, marks=pytest.mark.slow),
    ],
)
def test_every_pair_of_the_large_codes(code, size, coherence):
    """A vector is a coset's leader times a Hadamard row, and leaders are linear in the cubic part."""
    assert (code.size, code.coherence()) == (size, coherence)
    signs = min(size, code.dim**2 // 2) if code.family == "kerdock" else size
    leaders = np.sign(np.asarray(code.vectors(np.arange(0, signs, code.dim)), "float32"))
    transform, largest = hadamard(code.dim, dtype="float32"), 0
    for number in range(min(len(leaders), code.dim // 2) - 1):
        largest = max(largest, np.abs((leaders[number + 1 :] * leaders[number]) @ transform).max())
    assert largest / code.dim == coherence
    last = np.sign(np.asarray(code.vectors(np.arange(signs - code.dim, signs))))
    np.testing.assert_array_equal(last, leaders[-1] * transform)


@pytest.mark.parametrize("code", [code for code in CODES if code.dim >= 256], ids=str)
def test_sampled_pairs_of_the_largest_codes(code):
    indices = np.random.default_rng(0).choice(code.size, 300, replace=False)
    assert by_gram(code.vectors(indices)) == pytest.approx(code.coherence(), abs=1e-13)


@settings(max_examples=60)
@given(st.sampled_from([code for code in CODES if code.dim <= 32]), st.integers(2, 300))
def test_a_prefix_has_its_stated_coherence(code, count):
    with jax.enable_x64(True):
        count = min(count, code.size)
        measured = by_gram(np.asarray(code.vectors(np.arange(code.size)))[:count])
    assert measured == pytest.approx(code.coherence(count), abs=1e-14)
    assert measured >= frames.welch_bound(count, code.dim)


def test_vectors_by_traced_index():
    found = jax.jit(Code("kerdock", 16).vectors)(jnp.array([0, 77, 143, 144, -1]))
    np.testing.assert_array_equal(found[:3], frames.kerdock(16)[np.array([0, 77, 143])])
    assert np.isnan(found[3:]).all()


@given(st.sampled_from([2, 511, 513, 1300]), st.integers(0, 2**32 - 1))
def test_coherence_finds_a_planted_pair_in_any_block(count, seed):
    rng = np.random.default_rng(seed)
    vectors = rng.normal(size=(count, 24))
    i, j = rng.choice(count, 2, replace=False)
    vectors[i] = 0.1 * vectors[i] - vectors[j]
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    with jax.enable_x64(True):
        assert float(frames.coherence(vectors)) == pytest.approx(by_gram(vectors), abs=1e-14)


def test_coherence_follows_dtype_and_keeps_nan():
    assert frames.coherence(np.eye(3, dtype="float32")).dtype == jnp.float32
    assert frames.coherence([[1, 0]]) == 0
    assert np.isnan(frames.coherence([[1, 0], [np.nan, 1]]))
    with jax.enable_x64(False), pytest.warns(UserWarning, match="x64"):
        frames.coherence(np.eye(3))


def test_welch_bound():
    assert frames.welch_bound(6, 3) == pytest.approx(1 / math.sqrt(5))  # the icosahedron's diagonals
    assert frames.welch_bound(28, 7) == pytest.approx(1 / 3)
    assert frames.welch_bound(3, 3) == 0


def test_random_signs_meet_lemma_1():
    count, epsilon = 64, 0.5
    dim = math.ceil(8 * math.log(count) / epsilon**2)
    drawn = jax.vmap(lambda key: frames.random(key, count, dim))(jax.random.split(jax.random.key(0), 50))
    np.testing.assert_allclose(np.abs(drawn), 1 / math.sqrt(dim))
    assert max(map(by_gram, drawn)) <= epsilon


def test_random_redraws_until_it_meets_the_coherence():
    keys = jax.random.split(jax.random.key(1), 20)
    assert max(by_gram(frames.random(key, 16, 32)) for key in keys) > 0.44
    assert max(by_gram(frames.random(key, 16, 32, 0.44)) for key in keys) <= 0.44
    with pytest.raises(ValueError, match="the best had"):
        frames.random(keys[0], 16, 32, 0.05)
    assert np.isnan(jax.jit(lambda wanted: frames.random(keys[0], 16, 32, wanted))(0.05)).all()


@pytest.mark.parametrize(("count", "dim"), [(6, 3), (28, 7)])
def test_optimised_frames_find_the_equiangular_lines(count, dim):
    best = min(by_gram(frames.optimized(jax.random.key(seed), count, dim)) for seed in range(8))
    assert best == pytest.approx(frames.welch_bound(count, dim), abs=1e-4)


@pytest.mark.parametrize(("count", "dim", "reference"), [(128, 16, 0.311), (256, 32, 0.220)])
def test_optimised_frames_match_the_reference(count, dim, reference):
    vectors = frames.optimized(jax.random.key(0), count, dim)
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-14)
    assert frames.welch_bound(count, dim) < by_gram(vectors) < reference + 0.003


def test_optimised_frames_stay_near_the_welch_bound_in_many_dimensions():
    assert by_gram(frames.optimized(jax.random.key(0), 160, 128)) < 1.15 * frames.welch_bound(160, 128)


@pytest.mark.parametrize(
    ("count", "dim", "coherence"),
    [(5, 7, 0), (100, 20, 1 / 4), (145, 20, 1 / 2), (1024, 40, 1 / 4), (1024, 100, 1 / 8), (1025, 31, None)],
)
def test_from_code_picks_the_best_that_fits(count, dim, coherence):
    vectors = frames.from_code(count, dim)
    if coherence is None:
        assert vectors is None
    else:
        assert vectors.shape == (count, dim)
        assert by_gram(vectors) == pytest.approx(coherence, abs=1e-14)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: frames.kerdock(32), "dim of a kerdock frame must be one of 4, 16, 64"),
        (lambda: frames.kerdock(64.0), "dim of a kerdock"),
        (lambda: frames.kerdock(64, 2113), "count must be at most 2112"),
        (lambda: frames.gold(128, 0), "count must be a whole number"),
        (lambda: frames.delsarte_goethals(1024, 2**28), "memory"),
        (lambda: frames.optimized(jax.random.key(0), 10**7, 2), "memory"),
        (lambda: frames.random(jax.random.key(0), 10, 2.5), "dim must be a whole number"),
        (lambda: frames.random(jax.random.key(0), 28, 7, 0.3), "Welch bound"),
        (lambda: frames.random(jax.random.key(0), 28, 7, math.nan), "coherence must be"),
        (lambda: frames.coherence(np.ones(3)), "shape"),
        (lambda: Code("gold", 8).vectors(64), "from 0 to 63"),
        (lambda: Code("golay", 8), "family must be"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
