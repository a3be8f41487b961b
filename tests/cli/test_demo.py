import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.commands import TRIAGE

CHECKOUT = Path(__file__).parents[2]


@pytest.mark.thorough
def test_the_demo_proves_a_patch_from_a_wheel_outside_the_checkout(tmp_path, maintainer):
    site = tmp_path / "site"
    install = ["install", "-q", "--no-deps", "--no-index", "--no-build-isolation", "--target", site]
    subprocess.run([sys.executable, "-m", "pip", *install, CHECKOUT], check=True)
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}, "check": True}
    origin = "import triage.store.setup as d; print(d.migrations_folder())"
    folder = subprocess.run([sys.executable, "-c", origin], capture_output=True, **options).stdout
    assert Path(folder.decode().strip()) == site / "triage/migrations"

    done = subprocess.run([*TRIAGE, "demo", "--json"], capture_output=True, **options)
    assert done.stderr.decode().rstrip().endswith("serve` and open http://127.0.0.1:8000")
    result = json.loads(done.stdout)
    assert result["outcome"] == "fix-proposed"
    assert result["failure"]["assertion"] == {"index": 3, "of": 3}
    assert result["cause"]["polluters"] == ["test/test_settings.py::TestSettings::test_small_tiles"]

    subprocess.run([*TRIAGE, "report", "1", "--html"], **options)
    assert "What flips the result" in (tmp_path / "investigation-1.html").read_text()
