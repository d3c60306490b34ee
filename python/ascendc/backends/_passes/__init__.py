"""The passes over an ATen graph. `_pipeline.py` gives their order."""
