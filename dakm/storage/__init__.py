"""The zarr store, the model file and users' file formats."""
