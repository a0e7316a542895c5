"""Running language models: checkpoints, spans, batching, and the torch and ONNX back ends."""
