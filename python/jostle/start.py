"""Runs one of Jostle's modules in a Python that lacks Jostle: start.py MODULE ARGUMENT...

The package's folder is reached without its parent, which may hold another Python's packages, and without its
`__init__.py`, which needs the extension module.
"""

import os
import runpy
import sys
import types

if __name__ == "__main__":
    folder = os.path.dirname(os.path.realpath(__file__))
    sys.path[:] = [entry for entry in sys.path if entry != folder]
    package = sys.modules["jostle"] = types.ModuleType("jostle")
    package.__path__ = [folder]
    runpy.run_module(sys.argv.pop(1), run_name="__main__")
