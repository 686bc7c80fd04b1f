"""The floor of one noisy bandit: its arguments, the effort of its search, and its checked result."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxlb.core import Array, ArrayLike, Parameter, Scalar, concrete, real_array
from jaxlb.floors.checks.claim import Fields
from jaxlb.floors.checks.noisy import bandit as checked
from jaxlb.floors.checks.noisy import information
from jaxlb.floors.game import Certificate
from jaxlb.floors.searches.noisy import many_answers, one_answer, rivals
from jaxlb.floors.searches.noisy.rivals import Found, Instance
from jaxlb.kernels import minimax
from jaxlb.kernels.arguments import require_aligned
from jaxlb.runtime import precision

MOST_ACTIONS = 1024  # a step of the search takes a few arrays of K² numbers
MOST_FEATURES = 64  # unless there are as many as actions
OUTCOMES = ("normal", "bernoulli")

DELTA = Parameter("delta", None, low=1e-299, high=1 - 1e-12)
_LARGEST = 1e50  # of any number, so that products of squares stay finite
_NUMBERS = {
    "noise": Parameter("noise", None, low=1 / _LARGEST, high=_LARGEST),
    "epsilon": Parameter("epsilon", None, low=0, high=_LARGEST),
    "tolerance": Parameter("tolerance", None, low=0, high=_LARGEST),
    "delta": DELTA,
}
_FIT_SLACK = 1e-9  # of the means' range, by which they may miss the class,
_SOLVER_SLACK = 1e-6  # and of ε, within which a linear program finds the least error
_WIDE_SLIVER = 1e-3  # for features so nearly dependent that rounding hides the usual one
_NEGLIGIBLE = 1e-9  # a prior mass that is left out of a certificate
_WHOLE = 1 - 1e-6  # a κ that no further search could raise
_FEWEST_RIVALS = 32


class _Effort(NamedTuple):
    steps: int
    step_work: int  # the multiplications of one step, which limit the rivals of a large bandit
    menu_work: int  # and the same for the rivals on the menu of several right actions
    rounds: int
    sweeps: int
    fee_steps: int


_THOROUGH = _Effort(steps=1500, step_work=2**23, menu_work=2**15, rounds=5, sweeps=40, fee_steps=1000)
_QUICK = _Effort(steps=600, step_work=2**16, menu_work=2**11, rounds=4, sweeps=10, fee_steps=100)


class BanditFloor(NamedTuple):
    """What any sound learner needs on one noisy bandit.

    Attributes:
        time: T, the samples that one nat of evidence against the alternatives costs. With one right action
            it is the characteristic time T*, or a little less.
        floor: T·kl(κ(1 − δ), δ), the least mean samples of a sound learner.
        allocation: [K] the share of the samples that each action should get.
        certificate: What `jaxlb.check_certificate` takes. It is `None` under `jit` or `vmap`.
        share: κ, which is 1 if one action is right.
        radius: The longest θ of an alternative. The floor also binds a learner that assumes a radius at least
            this long, provided that the given means fit within it too.
    """

    time: Any
    floor: Any
    allocation: Any
    certificate: Certificate | None
    share: Any
    radius: Any

    def on_complexity(self, level: float = 0.9) -> float:
        """The floor on the samples by which a share `level` of runs have stopped with a right answer."""
        if self.certificate is None:
            raise ValueError("a floor that was found under jit or vmap has no certificate")
        level = Parameter("level", None, low=0, high=1).clean(level)
        return information.floor(self.time, self.share, self.certificate["delta"], level)


def bandit(
    features: ArrayLike | None,
    means: ArrayLike,
    noise: Scalar | None = None,
    epsilon: Scalar = 0.0,
    tolerance: Scalar = 0.0,
    delta: Scalar = 0.05,
    outcomes: str = "normal",
) -> BanditFloor:
    """Prove how many samples any sound learner needs to find a best action of this noisy bandit.

    The class is every vector of means within `epsilon` of φ·θ, for any θ. A learner is sound if, on each of
    those, it stops with an action more than `tolerance` below the best with a chance of at most `delta`.

    Under `jit` or `vmap`, which need JAX's x64 mode, a shorter search runs on the device. Its result is not
    checked, and neither are the values that it is given.

    Args:
        features: [K, d], with K at most 1,024, and d at most 64 unless their rank is K. With `None`, every
            action has a mean of its own.
        means: [K] the actions' mean rewards, which must be in the class.
        noise: σ, the standard deviation of a normal reward.
        outcomes: "normal", or "bernoulli" for rewards of 0 or 1, which take no `noise`.

    Two actions that are 0.1 apart have T = 8σ²/0.1².

    >>> found = bandit(None, [0.1, 0], noise=1)
    >>> round(found.time), round(found.floor), found.allocation.round(2).tolist()
    (800, 2120, [0.5, 0.5])
    """
    if not concrete(*jax.tree.leaves([features, means, noise, epsilon, tolerance, delta])):
        return _traced(_shaped(features, means, noise, epsilon, tolerance, outcomes), delta)

    given = _validated(_shaped(features, means, noise, epsilon, tolerance, outcomes))
    delta = _number("delta", delta)
    searched = _without_idle_features(given)
    with precision.pinned():
        best, is_confirmed = _checked_search(given, searched, delta)
        if not is_confirmed:
            widened, _ = _checked_search(given, searched._replace(sliver=_WIDE_SLIVER), delta)
            best = max(best, widened, key=lambda each: each.floor)
    return best


def graves_lai(
    features: ArrayLike | None,
    means: ArrayLike,
    noise: float | None = None,
    epsilon: float = 0.0,
    outcomes: str = "normal",
) -> float:
    """Find Graves and Lai's constant C. It is asymptotic, and C·ln n is no floor at any given n.

    As n grows without end, a learner whose regret grows more slowly than every power of n, on the whole
    class, loses at least about C·ln n here. At usable sizes good learners often lose far less. The arguments
    are those of `bandit`.

    >>> round(graves_lai(None, [1, 0.8, 0.5, 0], noise=1), 1)
    16.0
    """
    instance = _without_idle_features(_validated(_shaped(features, means, noise, epsilon, 0.0, outcomes)))
    with precision.pinned():
        most_rivals = _most_rivals(instance, _THOROUGH.step_work, _FEWEST_RIVALS)
        return float(one_answer.regret_constant(instance, _THOROUGH.steps, most_rivals))


def fits(actions: int, dim: int) -> bool:
    """Whether a bandit of this size, whose features have full rank, is within the limits."""
    return actions <= MOST_ACTIONS and (dim <= MOST_FEATURES or actions <= dim <= MOST_ACTIONS)


def _shaped(features: Any, means: Any, noise: Any, epsilon: Any, tolerance: Any, outcomes: str) -> Instance:
    """All that can be checked without the values."""
    Parameter("outcomes", None, kind=str, choices=OUTCOMES).clean(outcomes)
    if outcomes == "normal" and noise is None:
        raise ValueError("give noise, the standard deviation of a reward, or outcomes='bernoulli'")
    if outcomes == "bernoulli" and noise is not None:
        raise ValueError("Bernoulli rewards take no noise, since their means decide it")
    require_aligned({"features": features, "means": means})
    means = real_array("means", means, "K")
    features = None if features is None else real_array("features", features, "K,d")
    actions, dim = (len(means), len(means)) if features is None else features.shape
    if actions != len(means):
        raise ValueError(f"features has {actions} rows, but there are means for {len(means)} actions")
    if actions < 2 or not dim:
        raise ValueError("a bandit needs at least 2 actions and 1 feature")
    if not fits(actions, dim):
        raise _too_large(actions, dim)
    return Instance(features, means, noise, epsilon, tolerance)  # type: ignore[arg-type]


def _too_large(actions: int, dim: int) -> ValueError:
    return ValueError(
        f"{actions:,} actions with {dim:,} features are too many for a floor, which takes at most "
        f"{MOST_ACTIONS:,} actions, and at most {MOST_FEATURES} features unless each action has its own"
    )


def _validated(instance: Instance) -> Instance:
    """In float64, with copies of the arrays, so that the certificate outlasts the caller's edits."""
    means = _finite("means", instance.means)
    if instance.noise is None and ((means < 0) | (means > 1)).any():
        raise ValueError("the means of Bernoulli rewards must be from 0 to 1")
    features = None if instance.features is None else _finite("features", instance.features)
    epsilon = _number("epsilon", instance.epsilon)
    if features is not None:
        error = minimax.uniform_fit(features, means).epsilon
        rounding = _FIT_SLACK * np.ptp(means) + 64 * np.spacing(abs(means).max())
        if error > epsilon * (1 + _SOLVER_SLACK) + rounding:
            raise ValueError(
                f"the means are not in the class: no linear fit comes within epsilon = {epsilon:g} of them "
                f"all. The least error is {error:.9g}. No intercept is added to the features"
            )
    noise = None if instance.noise is None else _number("noise", instance.noise)
    return Instance(features, means, noise, epsilon, _number("tolerance", instance.tolerance))  # type: ignore[arg-type]


def _finite(name: str, values: Any) -> Any:
    array = np.array(values, float)
    if not (abs(array) <= _LARGEST).all():
        raise ValueError(f"{name} must be finite numbers, of size at most {_LARGEST:g}")
    return array


def _number(name: str, value: Any) -> float:
    plain = value.item() if getattr(value, "shape", None) == () else value
    _NUMBERS[name].clean(plain)
    return float(plain)


def _without_idle_features(instance: Instance) -> Instance:
    """Features of rank K allow any means, and the search is far quicker without them."""
    if instance.features is None:
        return instance
    actions, dim = instance.features.shape
    if dim >= actions and minimax.span(np.asarray(instance.features)).rank == actions:
        return instance._replace(features=None)
    if dim > MOST_FEATURES:
        raise _too_large(actions, dim)
    return instance


def _most_rivals(instance: Instance, work: int, fewest: int) -> int:
    """Each Bernoulli alternative has weights, and so a Gram matrix, of its own."""
    actions = len(instance.means)
    dim = 0 if instance.features is None else instance.features.shape[1]
    per_action = max(dim, 8) if instance.noise is not None else max(dim**2, 32)
    return min(actions, max(fewest, work // (actions * per_action)))


def _first_search(instance: Instance, effort: _Effort) -> Found:
    return one_answer.search(instance, effort.steps, _most_rivals(instance, effort.step_work, _FEWEST_RIVALS))


def _further_search(instance: Instance, first: Found, delta: Scalar, effort: _Effort) -> Found:
    most_rivals = _most_rivals(instance, effort.menu_work, _FEWEST_RIVALS // 4)
    further = many_answers.Effort(effort.rounds, most_rivals, effort.sweeps, effort.fee_steps)
    return many_answers.search(instance, first, delta, further)


def _checked_search(given: Instance, searched: Instance, delta: float) -> tuple[BanditFloor, bool]:
    """The best checked floor, and whether the check granted the κ that the search saw."""
    offers = [_first_search(searched, _THOROUGH)]
    if offers[0].time > 0 and offers[0].share < _WHOLE:
        offers.append(_further_search(searched, offers[0], delta, _THOROUGH))
    has_no_features = searched.features is None
    floors = [_certified(given, jax.device_get(offer), delta, has_no_features) for offer in offers]
    best = max(range(len(offers)), key=lambda place: floors[place].floor)
    return floors[best], bool(floors[best].share >= _WHOLE * offers[best].share)


def _certified(given: Instance, found: Found, delta: float, theta_is_means: bool) -> BanditFloor:
    kept = np.asarray(found.prior) > _NEGLIGIBLE
    prior = np.asarray(found.prior)[kept]
    theta = np.asarray(found.theta)[kept]
    if theta_is_means and given.features is not None and len(theta):
        theta = np.linalg.lstsq(given.features, theta.T)[0].T
    certificate: Certificate = {
        "kind": "bandit",
        "outcomes": "bernoulli" if given.noise is None else "normal",
        **{name: value for name, value in given._asdict().items() if value is not None and name != "sliver"},
        "delta": delta,
        "prior": prior / prior.sum(),
        "theta": theta,
        "offsets": np.asarray(found.offsets)[kept],
    }
    try:
        proof = checked.proved(Fields(certificate))
    except information.Flaw:  # as when rounding may put a Bernoulli mean past 1
        certificate |= {name: certificate[name][:0] for name in ("prior", "theta", "offsets")}
        proof = checked.proved(Fields(certificate))
    return BanditFloor(
        time=proof.time,
        floor=proof.floor,
        allocation=np.array(found.allocation),
        certificate=certificate | {"time": proof.time, "floor": proof.floor},
        share=proof.share,
        radius=float(np.linalg.norm(certificate["theta"], axis=1).max(initial=0)),
    )


def _traced(instance: Instance, delta: Scalar) -> BanditFloor:
    if jax.dtypes.canonicalize_dtype(float) != np.float64:
        raise ValueError("a floor needs float64, so trace it inside `with jax.enable_x64(True):`")
    has_one_answer = concrete(instance.tolerance) and float(instance.tolerance) == 0  # but for an exact tie
    if concrete(instance.epsilon) and np.asarray(instance.epsilon) == 0:
        instance = instance._replace(epsilon=None)
    instance = jax.tree.map(lambda value: jnp.asarray(value, float), instance)

    def result(found: Found) -> BanditFloor:
        radius = jnp.where(found.prior > _NEGLIGIBLE, jnp.linalg.norm(found.theta, axis=1), 0).max()
        floor = rivals.floor(found.time, found.share, delta)
        return BanditFloor(found.time, floor, found.allocation, None, found.share, radius)

    first = _first_search(instance, _QUICK)
    plain = result(first)
    if has_one_answer:
        return plain

    def better() -> BanditFloor:
        further = result(_further_search(instance, first, delta, _QUICK))
        is_higher: Array = further.floor > plain.floor
        return jax.tree.map(lambda new, old: jnp.where(is_higher, new, old), further, plain)

    return jax.lax.cond((first.time > 0) & (first.share < _WHOLE), better, lambda: plain)
