"""The experiments of Awais et al. (2011) and Bao et al. (2017), and the methods that they compare with."""
