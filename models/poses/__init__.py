"""Training of the static pose classifiers: `python -m handcue.models.poses`."""
