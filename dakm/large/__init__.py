"""Many samples: landmarks, cells and gathered support vectors, as candidates whose cost is linear in the samples."""
