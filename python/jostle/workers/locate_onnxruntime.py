"""Says where this Python's ONNX Runtime is, without the cost of importing it."""

import importlib.util
import json
import os
import struct

if __name__ == "__main__":
    spec = importlib.util.find_spec("onnxruntime")
    folder = os.path.dirname(spec.origin) if spec and spec.origin else ""
    header = json.dumps({"library": folder}).encode()
    os.write(3, struct.pack("<2Q", 1, len(header)) + header)
