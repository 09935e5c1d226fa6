"""scikit-learn's face: validation and fitted attributes, no mathematics."""
