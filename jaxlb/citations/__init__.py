"""Whose work each experiment, result and learner is built on."""

import re
from importlib import resources

import jaxlb

RELEASE_YEAR = 2026
_ENTRY = re.compile(r"^@\w+\{(?P<key>\w+),.*?^\}", re.MULTILINE | re.DOTALL)

_BANDIT = "vanroy2019comments du2020good lattimore2020learning"
_NOISE = "lattimore2020learning abbasi2011improved agrawal2013thompson auer2002finite"
_SLIDES = "shen2023slides agarwal2019theory"
_AGENTS = {
    "ucbvi": "azar2017minimax",
    "ucrl2": "jaksch2010near osband2013posterior",
    "psrl": "osband2013posterior",
    "optimistic-q": "jin2018q",
    "lsvi-ucb": "jin2020linear",
    "rlsvi": "osband2016randomized",
    "dqn": "mnih2015human",
}
_EASY = {"river-swim": "strehl2008analysis", "deep-sea": "osband2019deep", "low-rank": "jin2020linear"}
_OURS = "jaxlb's instance is a reconstruction after these works, and is not claimed to be theirs exactly."

# For each name that can be cited, the keys of its works in references.bib.
SOURCES = {
    **dict.fromkeys(("bandit", "band", "phase-diagram"), _BANDIT),
    **dict.fromkeys(("widths", "max-width", "optimistic", "ellipsoid"), "vanroy2019comments"),
    "frames": "vanroy2019comments welch1974lower kerdock1972class",
    "eluder": "russo2013eluder vanroy2019comments",
    "design": "kiefer1960equivalence lattimore2020learning",
    **dict.fromkeys(("noisy-bandit", "lure", "regret-slope", "regret-growth", "regret-features"), _NOISE),
    "linucb": "abbasi2011improved",
    "linucb-enlarged": "lattimore2020learning abbasi2011improved",
    "thompson": "agrawal2013thompson",
    "ucb": "abbasi2011improved auer2002finite",
    "ucb1": "auer2002finite",
    "kl-ucb": "garivier2011klucb",
    "beta-thompson": "thompson1933likelihood",
    "rage": "fiez2019sequential",
    "angle": "soare2014best",
    "end-of-optimism": "lattimore2017end",
    **dict.fromkeys(("floors", "duel"), "garivier2016optimal soare2014best graves1997asymptotically"),
    "noisy-band": "soare2014best fiez2019sequential garivier2016optimal",
    "classification": f"blumer1987occam {_SLIDES}",
    "tree": f"kearns1999trajectories du2020good {_SLIDES}",
    "importance-sampling": "kearns1999trajectories agarwal2019theory",
    "tree-features": "du2020good vanroy2019comments",
    "offline": f"wang2021offline {_SLIDES}",
    "hypercube": f"weisz2022tensorplan weisz2021exponential {_SLIDES}",
    "gap": f"wang2021gap {_SLIDES}",
    "neural": "mnih2015human jin2020linear wang2021gap du2020good",
    "linearity": "jin2020linear wang2021gap du2020good",
    **dict.fromkeys(("mdp", "exploration"), " ".join([*_AGENTS.values(), *_EASY.values()])),
    **_AGENTS,
    **_EASY,
}
REMARKS = {
    "hypercube": _OURS,
    "tree-features": _OURS,
    "tree": "The trees with features are reconstructions after Du, Kakade, Wang and Yang.",
    "band": "The certified floors and ceilings are jaxlb's own.",
    **dict.fromkeys(
        ("floors", "duel", "noisy-band"), "The certificates and the learner duel are jaxlb's own."
    ),
    "lure": "The instance is jaxlb's own.",
}


def cite(name: str = "jaxlb") -> str:
    """Return the BibTeX for the works that an experiment, a result or a learner is built on.

    With no name, it returns the entry for jaxlb itself.

    >>> print(cite("gap").splitlines()[0])
    @inproceedings{wang2021gap,
    """
    if name == "jaxlb":
        return _own_entry()
    if name not in SOURCES:
        raise ValueError(f"no source is recorded for {name!r}; choose from jaxlb, {', '.join(SOURCES)}")
    bibliography = entries()
    remark = [f"% {REMARKS[name]}"] if name in REMARKS else []
    keys = dict.fromkeys(SOURCES[name].split())
    return "\n\n".join([*remark, *(bibliography[key] for key in keys)])


def entries() -> dict[str, str]:
    """The whole bibliography, by key.

    An entry from arXiv repeats its number in `note`, since BibTeX's standard styles ignore `eprint`.
    """
    text = (resources.files(__name__) / "references.bib").read_text(encoding="utf-8")
    return {entry["key"]: entry.group() for entry in _ENTRY.finditer(text)}


def _own_entry() -> str:
    """It has no author, so BibTeX sorts and labels it by its `key`."""
    fields = {
        "key": "jaxlb",
        "title": "{jaxlb}: measured sample complexities of hard bandits and {MDP}s",
        "year": RELEASE_YEAR,
        "note": f"Version {jaxlb.__version__}",
    }
    lines = ",\n".join(f"  {name} = {{{value}}}" for name, value in fields.items())
    return f"@misc{{jaxlb,\n{lines}\n}}"
