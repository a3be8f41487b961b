"""Environments in which a project is installed, in each of the ways that installers use."""

import json
import shutil
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import pytest

HOOK = """
import importlib.util, sys

class Finder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        if name == "pkg":
            return importlib.util.spec_from_file_location(name, {file!r})

sys.meta_path.insert(0, Finder)
"""


class Environment:
    def __init__(self, path):
        venv.create(path, symlinks=True)
        self.python = str(path / "bin/python")
        self.site = next(path.glob("lib/*/site-packages"))
        (self.site / "pytest.pth").write_text(str(Path(pytest.__file__).parents[1]))

    def path_file(self, root):
        """As flit, poetry and hatch do."""
        (self.site / "pkg.pth").write_text(f"{root}\n")

    def egg_link(self, root):
        """As `setup.py develop` did, which could put the folder first."""
        (self.site / "pkg.egg-link").write_text(f"{root}\n.")
        (self.site / "easy-install.pth").write_text(f"import sys; sys.path.insert(0, '{root}')\n")
        (root / "pkg.egg-info").mkdir()
        (root / "pkg.egg-info/PKG-INFO").write_text("Name: pkg\nVersion: 1.5\n")

    def leading_hook(self, root):
        """As meson-python and scikit-build do."""
        (self.site / "hook.py").write_text(HOOK.format(file=f"{root}/pkg/__init__.py"))
        (self.site / "hook.pth").write_text("import hook\n")
        self._record(root)

    def copy(self, root):
        for package in ("pkg", "ns"):
            if (root / package).exists():
                shutil.copytree(root / package, self.site / package)

    def setuptools_hook(self, root):
        """By setuptools itself."""
        build = f"import setuptools.build_meta as b; b.build_editable({str(self.site)!r})"
        subprocess.run([sys.executable, "-c", build], cwd=root, check=True, capture_output=True)
        with zipfile.ZipFile(next(self.site.glob("*.whl"))) as wheel:
            wheel.extractall(self.site)
        assert list(self.site.glob("__editable__*finder.py"))
        self._record(root)

    def _record(self, root):
        folder = self.site / "pkg-1.5.dist-info"
        folder.mkdir(exist_ok=True)
        origin = {"url": root.as_uri(), "dir_info": {"editable": True}}
        (folder / "direct_url.json").write_text(json.dumps(origin))
