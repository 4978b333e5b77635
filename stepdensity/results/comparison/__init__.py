"""How two fitted distributions differ."""
