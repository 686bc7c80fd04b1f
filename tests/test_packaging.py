"""Install into a new environment outside the checkout, as a user would. Installs take minutes."""

import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


def run(*words, cwd):
    return subprocess.run(list(map(str, words)), cwd=cwd, capture_output=True, text=True)


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_sweeps_plots_and_names_missing_extras(source, tmp_path):
    target = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run(sys.executable, "-m", "pip", "wheel", "--no-deps", ROOT, cwd=tmp_path).check_returncode()
        (target,) = tmp_path.glob("*.whl")
        assert "jaxlb/py.typed" in zipfile.ZipFile(target).namelist()
    venv.create(tmp_path / "env", with_pip=True)
    run(tmp_path / "env/bin/pip", "install", "--no-compile", target, cwd=tmp_path).check_returncode()

    def jaxlb(line):
        return run(tmp_path / "env/bin/jaxlb", *line.split(), cwd=tmp_path)

    assert "complexity" in jaxlb("sweep bandit --dim 4 --epsilon 0.01,0.1 --runs 40 --out rows").stdout
    assert jaxlb("plot rows --out plot.png").returncode == 0 and (tmp_path / "plot.png").stat().st_size
    assert ".[dask]" in jaxlb("sweep bandit --scheduler tcp://127.0.0.1:1").stderr
    assert ".[gymnasium]" in jaxlb("diagnose mdp FrozenLake-v1").stderr
