"""The models that import PyMC, which is slow to load."""

try:
    import pytensor.link.numba.cache  # noqa: F401  # it makes the compile cache as it loads
except (OSError, ValueError) as error:
    raise OSError(
        f"PyTensor could not start: {error}\nIf its compile cache cannot be written, move it by "
        "setting the environment variable PYTENSOR_FLAGS=base_compiledir=/a/writable/folder"
    ) from error
