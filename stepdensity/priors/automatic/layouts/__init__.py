"""What the data choose before the prior is set: the bins, and where the ends may lie."""
