"""Kaplan and Meier's estimate by its definition. It shares no code with the library."""

import numpy as np


def kaplan_meier(times, exit, censored, entry=-np.inf):
    """Return the survival at `times`, and Greenwood's standard error."""
    deaths, copies = np.unique(exit[~censored], return_counts=True)
    at_risk = ((exit >= deaths[:, None]) & (entry < deaths[:, None])).sum(axis=1)
    passed = deaths <= np.asarray(times)[:, None]
    survival = np.prod(np.where(passed, 1 - copies / at_risk, 1), axis=1)
    terms = copies / at_risk / np.maximum(at_risk - copies, 1e-9)
    return survival, survival * np.sqrt(passed @ terms)
