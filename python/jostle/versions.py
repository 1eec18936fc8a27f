"""Prints the versions of the targets that this Python has, without the seconds that importing them takes."""

from importlib import metadata

if __name__ == "__main__":
    for name in ("onnxruntime", "torch"):
        try:
            print(name, metadata.version(name))
        except metadata.PackageNotFoundError:
            print(name, "is not installed")
