"""How Numba is called, and the small compiled loops that several layers share."""
