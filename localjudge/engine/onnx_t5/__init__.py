"""A T5 in 8-bit integers, run by ONNX Runtime. It reads a text once for all its questions."""

import os

# Unless this is set when it starts, ONNX Runtime stores an identifier and reports to Microsoft.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
