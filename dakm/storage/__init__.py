"""The zarr store and the model file."""
