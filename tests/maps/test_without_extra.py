"""Without the rasters extra, each way to a map names it."""

import subprocess
import sys

SCRIPT = """
import sys
from importlib import import_module
from fieldwise import InputError

sys.modules.update(pyogrio=None, rasterio=None, shapely=None)
for module in "map.job", "map.predict", "label.scene":
    try:
        import_module(f"fieldwise.jobs.{module}")
    except InputError as error:
        print(error)
"""


def test_the_missing_extra_is_named():
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert (done.stderr, done.stdout.count("pip install 'fieldwise[rasters]'")) == ("", 3)
