"""Training, evaluating and predicting with stores and files: what the commands and sweeps share."""
