"""The benchmarks are too slow for the test suite, but a rename must not break their imports."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_every_benchmark_module_imports():
    modules = [f"benchmarks.{path.stem}" for path in sorted(ROOT.glob("benchmarks/[!_]*.py"))]
    assert modules
    # A new process has the import path of `make bench`, without pytest's additions.
    command = [sys.executable, "-c", f"import {', '.join(modules)}"]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
