"""Writing a benchmark's tables into the page that quotes them."""

import re
from pathlib import Path

import pandas as pd

DOCS = Path(__file__).parents[1] / "docs"


def markdown(table: pd.DataFrame) -> str:
    table = table.reset_index().astype(object)
    rows = [list(table.columns), ["---"] * table.shape[1]]
    for row in table.values:
        rows.append(
            [f"{v:.3f}".replace("nan", "–") if isinstance(v, float) else str(v) for v in row]
        )
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def publish(page: str, tables: dict[str, pd.DataFrame]) -> None:
    """Print each table, and put it between `<!-- name -->` and `<!-- end -->` on the page."""
    text = (DOCS / page).read_text()
    for name, table in tables.items():
        print(written := markdown(table), end="\n\n")
        text = re.sub(f"(?s)(<!-- {name} -->\n).*?(<!-- end -->)", rf"\1{written}\n\2", text)
    (DOCS / page).write_text(text)
