"""The Gaussian mixture over location and scale, and its sequences."""
