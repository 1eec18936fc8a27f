"""Prints the versions of the packages named, without the seconds that importing them takes."""

import sys
from importlib import metadata

if __name__ == "__main__":
    for name in sys.argv[1:]:
        try:
            print(name, metadata.version(name))
        except metadata.PackageNotFoundError:
            print(name, "is not installed")
