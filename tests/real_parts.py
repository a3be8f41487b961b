"""Real parts that a machine may lack: a skip elsewhere, a failure in CI."""

import importlib.util
import os
import shutil

import pytest


def require(present, reason):
    if present:
        return
    if os.environ.get("CI"):
        pytest.fail(f"CI must install this: {reason}")
    pytest.skip(reason)


def require_module(name):
    require(importlib.util.find_spec(name), f"{name} is not installed")


def require_program(name):
    require(shutil.which(name), f"{name} is not on PATH")
