"""The largest tables that ateam takes. Past these it refuses at once."""

from ateam.errors import InputError
from ateam.system.machine import free_memory

MAX_ROWS = 30_000_000  # a tree numbers its rows in 25 bits
MAX_COLUMNS = 100_000
MAX_CLASSES = 1_000
MAX_CATEGORIES = 50_000  # in one column

IN_PARTS = "split it into files and reduce them in parts: ateam reduce part-*.csv"


def check_shape(rows: int, columns: int) -> None:
    """Refuse a table with too many rows or columns."""
    if rows > MAX_ROWS:
        raise InputError(
            f"the table has at least {rows:,} rows and the limit is {MAX_ROWS:,}; {IN_PARTS}"
        )
    if columns > MAX_COLUMNS:
        raise InputError(
            f"the table has {columns:,} columns and the limit is {MAX_COLUMNS:,}; "
            "choose or project the columns first"
        )


def check_memory(needed: float, mend: str = IN_PARTS) -> None:
    """Refuse a table that would take more bytes than are free."""
    free = free_memory()
    if needed > free:
        raise InputError(
            f"the table needs at least {needed / 1e6:,.0f} MB of memory and {free / 1e6:,.0f} MB "
            f"are free; {mend}"
        )
