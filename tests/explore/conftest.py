import sys
import tempfile

import pytest
from experiment_support import InProcess, Lab

from tornado_py.explore import campaign


@pytest.fixture
def real_lab(tmp_path, monkeypatch):
    """Its trials run in worker processes. They lock a folder that no other test does."""
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(sys, "path", sys.path.copy())
    return Lab(tmp_path)


@pytest.fixture
def lab(real_lab, monkeypatch):
    monkeypatch.setattr(campaign, "LocalWorkers", InProcess)
    return real_lab
