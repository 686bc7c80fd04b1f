"""Run the `jaxlb` command inside the test's process."""

import io
import sys
import warnings
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple
from unittest import mock

from jaxlb.cli.main import main


class Ran(NamedTuple):
    status: int
    out: str
    err: str


def run(*words):
    out, err, status = io.StringIO(), io.StringIO(), 0
    arguments = mock.patch.object(sys, "argv", ["jaxlb", *map(str, words)])
    with arguments, mock.patch.object(warnings, "formatwarning"), redirect_stdout(out), redirect_stderr(err):
        try:
            main()
        except SystemExit as end:
            status = end.code
    return Ran(status, out.getvalue(), err.getvalue())
