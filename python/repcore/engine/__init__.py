"""Running language models: checkpoints, spans, batching, and the torch and ONNX back ends."""

import os

# ONNX Runtime reports its use to Microsoft unless this is set before it is first imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
