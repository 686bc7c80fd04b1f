"""The user's code behind a learner or an experiment: its hash, and how it reaches a worker."""

import hashlib
import inspect
import sys
import sysconfig
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import cloudpickle

from jaxlb.experiment import Experiment
from jaxlb.learner import Learner

_INSTALLED = tuple(Path(sysconfig.get_path(name)).resolve() for name in ("purelib", "platlib", "stdlib"))


def digest(owner: Learner | Experiment) -> str:
    """A hash of the files that define its functions, or "" if they are all jaxlb's own."""
    texts = set()
    for function in _functions(owner):
        file = Path(function.__code__.co_filename)
        if file.is_file():
            texts.add(file.read_bytes().replace(b"\r\n", b"\n"))
        else:  # typed at a prompt or in a notebook
            code = function.__code__
            constants = [each for each in code.co_consts if not inspect.iscode(each)]
            texts.add(code.co_code + repr((constants, code.co_names)).encode())
    return hashlib.sha256(b"".join(sorted(texts))).hexdigest() if texts else ""


def pack(experiment: Experiment, learner: Learner) -> bytes:
    """Pickle both, with the user's modules by value, since a worker cannot import them."""
    owners: list[Any] = [experiment, *experiment.learners, learner]
    names = {function.__module__ for owner in owners for function in _functions(owner)}
    modules = [
        sys.modules[name]
        for name in names - cloudpickle.list_registry_pickle_by_value()
        if name in sys.modules
    ]
    files = {module: Path(getattr(module, "__file__", None) or ".").resolve() for module in modules}
    local = [module for module, file in files.items() if not any(map(file.is_relative_to, _INSTALLED))]
    for module in local:
        cloudpickle.register_pickle_by_value(module)
    try:
        return cloudpickle.dumps((experiment, learner))
    finally:
        for module in local:
            cloudpickle.unregister_pickle_by_value(module)


def _functions(owner: Learner | Experiment) -> Iterator[Any]:
    for value in vars(owner).values():
        while isinstance(value, partial):
            value = value.func
        function = inspect.unwrap(getattr(value, "__func__", value)) if callable(value) else None
        if inspect.isfunction(function) and not (function.__module__ or "").startswith("jaxlb."):
            yield function
