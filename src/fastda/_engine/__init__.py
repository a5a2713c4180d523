"""Running models on batches of folds. It names no method: see `_base/step.py`."""
