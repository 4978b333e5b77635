"""Ways to weigh simple random densities: the automatic prior, and the paper's hierarchies."""
