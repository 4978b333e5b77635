from pathlib import Path

import pandas as pd
import pytest


@pytest.fixture(scope="session")
def eruptions():
    return pd.read_csv(Path(__file__).parents[2] / "examples" / "faithful.csv")["eruptions"]
