"""One query, in the SQL that SQLite, DuckDB and PostgreSQL share.

The query must give the table's columns, whatever they are, and none of its own working columns.
SQLite has no LATERAL and PostgreSQL no `* EXCEPT`, so it scores the distinct rows of the model's
columns in steps, and joins the results back on those columns. A row with a cell that cannot be
read is left out before the join, so its results are NULL.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache

from ateam.errors import InputError
from ateam.models.decisions import Reasons
from ateam.models.export.lowering import Input, Program, Split
from ateam.models.export.sql_cells import read_category, read_number
from ateam.models.export.sql_reasons import reason_columns
from ateam.models.export.sql_steps import (
    ZERO,
    Columns,
    Steps,
    case,
    chain,
    identifier,
    plain,
    real,
    text,
)
from ateam.stack.model.integer import FULL
from ateam.text import quoted

_NAME_BYTES = 63  # PostgreSQL cuts longer names.


def sql_query(program: Program, name: str, table: str, reasons: Reasons | None) -> str:
    if not all(table.split(".")):
        raise InputError(f"{quoted(table)} is not the name of a table; give NAME or SCHEMA.NAME")
    steps, source = Steps(), f"{'.'.join(map(identifier, table.split('.')))} AS t"
    values, unread = _values(steps, program)
    reach = _reaches(steps, program, values)
    results = _results(steps, program, _scores(steps, program, reach))
    if reasons:
        results |= reason_columns(steps, program, reasons, values, reach)
    keys = steps.keys or {"k0": "0"}
    parts = [f"{name}_0 AS MATERIALIZED (\n  SELECT DISTINCT\n{_listed(keys)}\n  FROM {source}\n)"]
    for columns in steps.plan([*results.values(), unread]):
        parts.append(
            f"{name}_{len(parts)} AS MATERIALIZED (\n  SELECT {', '.join(keys)},\n"
            f"{_listed(columns)}\n  FROM {name}_{len(parts) - 1}\n)"
        )
    matches = [f"s.{key} = {cell}" for key, cell in keys.items()]
    return "\n".join(
        [
            f"-- {program.kind} of {program.ensemble.size:,} numbers, exported by ateam.",
            "-- A gap is NULL. A row with a cell that is no number or ISO date gets NULL results.",
            "-- In PostgreSQL, SET jit = off first: compiling the trees can take minutes.",
            "SELECT t.*,",
            _listed({own: plain(result, "s.") for own, result in results.items()}),
            f"FROM {source} LEFT JOIN (",
            "WITH " + ",\n".join(parts),
            f"SELECT * FROM {name}_{len(parts) - 1} WHERE {plain(unread)} = 0",
            ") AS s ON " + chain(matches, "\n  AND ") + "\n",
        ]
    )


def _values(steps: Steps, program: Program) -> tuple[list[str], str]:
    """Each of the program's values, and the count of cells that cannot be read."""
    read = [read_number(steps, program.columns[n.column], f"x{n.column}") for n in program.numbers]
    cells, constants = [cell for cell, _ in read], [real(n.constant) for n in program.numbers]
    codes = [
        read_category(steps, program.columns[c], f"c{c}", fill) for c, fill in program.nominals
    ]
    values: list[str] = []

    def add(expression: str) -> None:
        values.append(steps.define(f"v{len(values)}", expression, optional=True))

    for cell, constant, number in zip(cells, constants, program.numbers, strict=True):
        terms = [
            f"COALESCE({real(w)} * ({cells[at]} - {constants[at]}), 0)" for at, w in number.terms
        ]
        add(f"COALESCE({cell}, {chain([constant, *terms], ' + ')})")
    for at, low, high in program.clipped:
        add(_clip(values[at], low, high))
    for own in program.inputs:
        add(_integer_input(cells[own.number], own))
    for at in program.gaps:
        add(case([(f"{cells[at]} IS NULL", 1)], ZERO))
    for at, members in program.sets:
        add(case([(f"{codes[at]} IN ({', '.join(map(str, members))})", 1)], ZERO))
    for summed in program.sums:
        add(chain([f"{real(weight)} * {values[place]}" for place, weight in summed], " + "))
    faults = [case([(fault, 1)], 0) for _, fault in read]
    return values, steps.define("unread", chain(faults or ["0"], "\n      + "))


def _clip(value: str, low: float, high: float) -> str:
    return case(
        [(f"{value} < {real(low)}", real(low)), (f"{value} > {real(high)}", real(high))], value
    )


def _integer_input(number: str, own: Input) -> str:
    """Clipping comes first, since PostgreSQL raises an error where a product overflows."""
    within = _clip(number, *(own.offset + (end + 0.5) / own.scale for end in (own.low, own.high)))
    cell = f"FLOOR(({within} - {real(own.offset)}) * {real(own.scale)})"
    return f"COALESCE(FLOOR(({cell} - {own.fill}) * {real(2.0 ** (own.shift - 1))}), 0)"


def _gate(value: str, split: Split, integer: bool) -> str:
    if not split.slope:
        return case([(f"{value} > {real(split.threshold)}", 1)], ZERO)
    lead, width = f"({value} - {real(split.threshold)}) * {real(split.slope)}", 1 / split.slope
    low, high = split.threshold - width / 2, split.threshold + width / 2
    if integer:
        low, high = split.threshold, split.threshold + FULL * width
    between = f"FLOOR({lead}) / {FULL}" if integer else f"{lead} + 0.5e0"
    return case([(f"{value} <= {real(low)}", 0), (f"{value} >= {real(high)}", 1)], between)


def _reaches(steps: Steps, program: Program, values: list[str]) -> Callable[[int], str]:
    """A function that gives a node's reach, from 0 to 1."""
    gates = [
        steps.define(f"g{at}", _gate(values[split.value], split, bool(program.integer)), True)
        for at, split in enumerate(program.splits)
    ]

    @cache
    def reach(node: int) -> str:
        path = program.path(node)
        sides = [f"(1 - {gates[(n - 1) // 2]})" if n % 2 else gates[(n - 1) // 2] for n in path]
        if len(path) < 2:
            return sides[0] if path else "1"
        product = chain(sides, " * ")
        if program.integer:  # The second child's reach is rounded down, and the first has the rest.
            product = f"{FULL} * {sides[0]}"
            for passed, side in zip(path[1:], sides[1:], strict=True):
                product = f"{'CEIL' if passed % 2 else 'FLOOR'}({product} * {side})"
            product += f" / {FULL}"
        return steps.define(f"r{node}", product, optional=True)

    return reach


def _scores(steps: Steps, program: Program, reach: Callable[[int], str]) -> list[str]:
    scores, integer = [], program.integer
    for label, votes in enumerate(program.votes):
        parts = [
            f"{real(vote * (FULL if integer else 1))} * {reach(n)}" for n, vote in votes.items()
        ]
        total = chain([ZERO, *parts], "\n      + ")
        if integer:
            total = f"{real(integer.origin)} + {real(integer.step)} * ({total})"
        scores.append(steps.define(f"s{label}", total))
    return scores


def _results(steps: Steps, program: Program, scores: list[str]) -> Columns:
    if ends := program.ensemble.prediction_range:
        return {"prediction": steps.define("prediction", _clip(scores[0], *ends))}
    top = steps.highest("top", scores)
    labels = [_label(label) for label in program.classes.tolist()]
    # PostgreSQL raises an error where `exp` or a division would underflow.
    powers = [
        steps.define(f"e{at}", case([(f"{score} - {top} > -600", f"EXP({score} - {top})")], 0))
        for at, score in enumerate(scores)
    ]
    total = steps.define("total", chain(powers, " + "))
    rivals = dict(zip(scores, labels, strict=True))
    if threshold := program.threshold:
        del rivals[scores[threshold.number]]
        top = steps.highest("rival", list(rivals))
    label = steps.define("likeliest", case([(f"{s} = {top}", x) for s, x in rivals.items()]))
    if threshold:
        above = f"{powers[threshold.number]} / {total} > {real(threshold.bound)}"
        label = case([(above, labels[threshold.number])], label)
    named = zip(_probability_names(program), powers, strict=True)
    return {"prediction": label} | {name: f"{power} / {total}" for name, power in named}


def _probability_names(program: Program) -> Iterator[str]:
    """`proba_LABEL`. Names that an engine could not tell apart end in their class's number."""
    names = [f"proba_{label}" for label in program.classes]
    while True:
        keys = [_cut(name, _NAME_BYTES).lower() for name in names]
        counts = Counter(keys)
        if len(counts) == len(names):
            return map(identifier, names)
        names = [
            f"{_cut(name, _NAME_BYTES - 6)}_{at}" if counts[key] > 1 else name
            for at, (name, key) in enumerate(zip(names, keys, strict=True))
        ]


def _cut(name: str, size: int) -> str:
    return name.encode()[:size].decode(errors="ignore")


def _listed(columns: Columns) -> str:
    return ",\n".join(
        f"    {x}" if x == name else f"    {x} AS {name}" for name, x in columns.items()
    )


def _label(label: object) -> str:
    if isinstance(label, str):
        return text(label)
    return real(label) if isinstance(label, float) else str(label).upper()
