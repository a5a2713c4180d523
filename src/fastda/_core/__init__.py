"""The mathematics, on plain arrays with a leading axis of folds. Imports NumPy only."""
