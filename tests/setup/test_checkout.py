import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]


def test_the_constraints_pin_each_dependency_within_its_range_and_name_no_host():
    lines = [line for line in (ROOT / "constraints.txt").read_text().splitlines() if not line.startswith("#")]
    assert [line for line in lines if not re.fullmatch(r"[\w.-]+==[\w.]+", line)] == []

    pins = {canonicalize_name(name): version for name, version in (line.split("==") for line in lines)}
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    groups = [project["dependencies"], *project["optional-dependencies"].values()]
    wanted = [each for group in groups for each in map(Requirement, group) if each.name != project["name"]]
    unpinned = [
        str(each)
        for each in wanted
        if (pin := pins.get(canonicalize_name(each.name))) is None or not each.specifier.contains(pin, True)
    ]
    assert unpinned == [], "run `make constraints`"


@pytest.mark.parametrize(
    ("flaw", "advice"),
    [
        ("sys.version_info = (3, 13)", "needs Python 3.14 or newer"),
        ("sys.modules.update(ensurepip=None, pip=None)", "apt install python3-venv"),
    ],
)
def test_make_says_what_a_python_lacks_and_leaves_nothing_behind(tmp_path, flaw, advice):
    (tmp_path / "sitecustomize.py").write_text(f"import sys\n{flaw}\n")
    python = f"PYTHON=env PYTHONPATH={tmp_path} {sys.executable}"

    done = subprocess.run(
        ["make", "demo", python, f"VENV={tmp_path}/env"], cwd=ROOT, capture_output=True, text=True
    )

    assert done.returncode != 0
    assert advice in done.stderr
    assert not (tmp_path / "env").exists()
