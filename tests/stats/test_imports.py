import subprocess
import sys

PROGRAM = """
import importlib, pkgutil, sys, judgesvc.stats
for module in pkgutil.iter_modules(judgesvc.stats.__path__, "judgesvc.stats."):
    importlib.import_module(module.name)
print("numpy" in sys.modules, "scipy" in sys.modules)
"""


def test_importing_the_statistics_does_not_load_scipy():
    loaded = subprocess.check_output([sys.executable, "-c", PROGRAM], text=True)
    assert loaded.split() == ["True", "False"]
