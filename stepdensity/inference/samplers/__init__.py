"""NUTS, the paper's Metropolis sampler, and importance-weighted Laplace draws."""
