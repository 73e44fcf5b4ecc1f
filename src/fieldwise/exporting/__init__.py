"""A model for other people's runtimes and servers: distilled into ONNX, or whole as an MLflow model."""
