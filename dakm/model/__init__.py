"""What training leaves: the model that scores new samples, and the summary that describes it."""
