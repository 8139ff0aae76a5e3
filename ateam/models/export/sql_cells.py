"""`Column.read_cell` in SQL.

Every cell is read from its text, since no other cast takes every type in all three engines, and
since SQLite would read 83.7% as 83.7 and a date as its year.
"""

from ateam.models.export.lowering import spellings
from ateam.models.export.sql_steps import Steps, case, identifier, real, text
from ateam.tables.columns import Column
from ateam.tables.inference.cells import NUMBER_GAPS
from ateam.tables.inference.dates import DATE_GAPS
from ateam.tables.inference.spellings import FLAG_WORDS
from ateam.text import quoted

_DIGITS = "0123456789"
_LAST_DAY = 3e6  # after the year 9999. A larger number is a date such as 20240131.


def read_number(steps: Steps, column: Column, name: str) -> tuple[str, str]:
    """A cell's number or NULL, and the condition that it is neither a number nor a gap."""
    cell, gaps = steps.key(f"LOWER({_text_of(column)})"), set(NUMBER_GAPS)
    if column.temporal:
        whens = [(f"{_is_number(cell)}", _double(cell)), _moment(steps, column, cell, name)]
        if column.temporal == "date":
            whens[0] = whens[0][0], case([(f"{_double(cell)} < {_LAST_DAY:.0f}", _double(cell))])
        gaps |= {gap.lower() for gap in DATE_GAPS}
    else:
        bare = steps.define(f"{name}_bare", f"RTRIM({cell}, '% ')")
        whens = [(_is_number(bare), f"{_double(bare)} / {case([(f'{bare} = {cell}', 1)], 100)}")]
        if column.decimal and column.span and max(map(abs, column.span)) >= 1000:
            whens.insert(0, (f"{bare} LIKE '%.___'", "NULL"))  # The point may part thousands.
        if column.takes_flags:
            whens += [(f"{cell} IN ({_words(truth)})", str(truth)) for truth in (0, 1)]
    number = steps.define(name, case(whens))
    return number, f"{number} IS NULL AND {cell} NOT IN ({', '.join(map(text, sorted(gaps)))})"


def read_category(steps: Steps, column: Column, name: str, fill: int) -> str:
    """A cell's category, which is `fill` for a gap or one that training never saw."""
    cell, known = steps.key(_text_of(column)), column.spellings
    codes = known.codes | {float(truth or 0): code for truth, code in known.flags.items()}
    found = str(fill)
    if codes:
        lower = steps.define(f"{name}_lower", f"LOWER({cell})")
        number = steps.define(f"{name}_code", case([(_is_number(lower), _double(lower))]))
        found = case([(real(key), code) for key, code in codes.items()], found, of=number)
        found = case(
            [(f"{lower} IN ({_words(t or 0)})", code) for t, code in known.flags.items()], found
        )
    texts = known.exact if known.flags else spellings(column, numbers=False)
    return steps.define(
        name, case([(text(key), code) for key, code in texts.items()], found, of=cell)
    )


def conversion(column: Column) -> str:
    """What the user must do to a column whose training cells the query could not read."""
    if column.temporal == "date":
        order = column.date_order and f" (its order is {column.date_order})"
        target = f"a DATE, a TIMESTAMP or text such as 2024-01-31{order}"
    elif column.temporal:
        target = "a number of seconds, or text such as 13:05:00"
    else:
        target = "a plain number with a decimal point and no other marks"
        target += f" ({column.scale})" * bool(column.scale)
    return (
        f"Column {quoted(column.name)} had cells such as {quoted(column.example)}. Convert it to "
        f"{target}, or the query gives NULL for those rows."
    )


def _text_of(column: Column) -> str:
    return f"COALESCE(TRIM(CAST(t.{identifier(column.name)} AS TEXT)), '')"


def _words(truth: int) -> str:
    return ", ".join(text(pair[truth]) for pair in FLAG_WORDS)


def _double(cell: str) -> str:
    return f"CAST({cell} AS DOUBLE PRECISION)"


def _only(cell: str, more: str = "") -> str:
    """Whether some text has only digits and the given characters."""
    return f"LTRIM({cell}, '{_DIGITS}{more}') = ''"


def _is_number(cell: str) -> str:
    """The engines share no regular expressions. Without its digits, a number leaves little."""
    rest = f"RTRIM(LTRIM(LTRIM({cell}, '+-'), '{_DIGITS}.'), '{_DIGITS}')"
    return (
        f"{rest} IN ('', 'e', 'e+', 'e-') AND {cell} NOT LIKE '%.%.%' "
        f"AND LTRIM({cell}, '+-.e') <> '' AND {cell} NOT LIKE '--%' AND {cell} = TRIM({cell}, 'e')"
    )


def _moment(steps: Steps, column: Column, cell: str, name: str) -> tuple[str, str]:
    """Whether a cell is an ISO date or time, and its days or seconds."""

    def part(source: str, start: int, length: int = 2) -> str:
        return _double(f"'0' || SUBSTR({source}, {start}, {length})")

    rest = f"SUBSTR({cell}, 12)" if column.temporal == "date" else cell
    zone = steps.define(f"{name}_zone", f"LTRIM({rest}, '{_DIGITS}:.')")
    clock = steps.define(f"{name}_clock", f"SUBSTR({rest}, 1, LENGTH({rest}) - LENGTH({zone}))")
    offset = f"REPLACE(SUBSTR({zone}, 2), ':', '')"
    timed = (
        f"({clock} LIKE '__:__' OR {clock} LIKE '__:__:__%' AND {clock} NOT LIKE '%:%:%:%') "
        f"AND ({zone} IN ('', 'z') OR SUBSTR({zone}, 1, 1) IN ('+', '-') AND {_only(offset)})"
    )
    seconds = f"3600 * {part(clock, 1)} + 60 * {part(clock, 4)} + {part(clock, 7, 9)}"
    if column.temporal == "time":
        return timed, seconds
    dated = (
        f"{cell} LIKE '____-__-__%' AND {_only(f'SUBSTR({cell}, 1, 10)', '-')} "
        f"AND SUBSTR({cell}, 6, 2) BETWEEN '01' AND '12' "
        f"AND SUBSTR({cell}, 9, 2) BETWEEN '01' AND '31'"
    )
    # Years that start in March end with their leap day, and their months follow a pattern.
    months = f"12 * {part(cell, 1, 4)} + {part(cell, 6)} - 3"
    months = steps.define(f"{name}_months", case([(dated, months)]))
    year = f"FLOOR({months} / 12)"
    days = (
        f"365 * {year} + FLOOR({year} / 4) - FLOOR({year} / 100) + FLOOR({year} / 400) "
        f"+ FLOOR((153 * ({months} - 12 * {year}) + 2) / 5) + {part(cell, 9)} - 719469"
    )
    sign = case([(f"{zone} LIKE '-%'", -60)], 60)
    ahead = f"{sign} * (60 * {part(offset, 1)} + {part(offset, 3)})"
    valid = f"{months} IS NOT NULL AND (LENGTH({cell}) = 10 OR {timed})"
    return valid, f"(86400 * ({days}) + {seconds} - {ahead}) / 86400"
