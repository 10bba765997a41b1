"""A T5 in 8-bit integers, run by ONNX Runtime. It reads a text once for all its questions."""
