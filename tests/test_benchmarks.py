"""The benchmarks are not type-checked, so a module that has moved would break one unseen."""

import importlib
import pkgutil

import benchmarks


def test_every_benchmark_imports():
    # The peers' scripts run in environments of their own.
    names = [each.name for each in pkgutil.iter_modules(benchmarks.__path__) if each.name != "peers"]
    assert "check_speed" in names
    for name in names:
        importlib.import_module(f"benchmarks.{name}")
