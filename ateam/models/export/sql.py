"""One query, in the SQL that SQLite, DuckDB and PostgreSQL share.

The query must give the table's columns, whatever they are, and none of its own working columns.
SQLite has no LATERAL and PostgreSQL no `* EXCEPT`, so it scores the distinct rows of the model's
columns in steps, and joins the results back on those columns. Nothing is nested deeply, since
SQLite's parser ends at about 30 levels. Users' text stands only in quotes.
"""

from collections import Counter
from collections.abc import Iterator, Sequence

from ateam.errors import InputError
from ateam.models.export.lowering import Program, spellings
from ateam.text import quoted

_GAP = "1e308"  # in place of NULL, which would equal nothing in the join
_ZERO = "CAST(0 AS DOUBLE PRECISION)"  # Without it, PostgreSQL would add in slow decimals.
_MOST_COLUMNS = 1600  # of one step; PostgreSQL has room for 1,664
_NAME_BYTES = 63  # PostgreSQL cuts longer names.
_RUN = 32  # operands in a row, before parentheses keep an expression shallow
_RIVALS = 10  # scores that one expression finds the highest of

Columns = dict[str, str]  # expressions by name


def sql_query(program: Program, name: str, table: str) -> str:
    n_columns, n_classes = len(program.numbers) + len(program.nominals), len(program.classes)
    if 2 * n_columns + 1.2 * n_classes > _MOST_COLUMNS:
        raise InputError(
            f"the model uses {n_columns:,} columns and has {n_classes:,} classes, which is too "
            "many for an SQL query; make it smaller, or export it as .h or .onnx"
        )
    if not all(table.split(".")):
        raise InputError(f"{quoted(table)} is not the name of a table; give NAME or SCHEMA.NAME")
    source, keys = f"{'.'.join(map(_identifier, table.split('.')))} AS t", _keys(program)
    steps = [f"{name}_0 AS MATERIALIZED (\n  SELECT DISTINCT\n{_listed(keys)}\n  FROM {source}\n)"]
    for columns in _steps(program):
        steps.append(
            f"{name}_{len(steps)} AS MATERIALIZED (\n  SELECT {', '.join(keys)},\n"
            f"{_listed(columns)}\n  FROM {name}_{len(steps) - 1}\n)"
        )
    shares = {own: f"s.e{at} / s.total" for at, own in enumerate(_share_names(program))}
    total = _chain([f"e{at}" for at in range(n_classes)], " + ")
    matches = [f"s.{key} = {cell}" for key, cell in keys.items()]
    return "\n".join(
        [
            f"-- A classifier of {program.size:,} numbers, exported by ateam. A gap is NULL.",
            "-- A date is a number of days since 1970, and a time of day one of seconds.",
            "-- In PostgreSQL, SET jit = off first: compiling the trees can take minutes.",
            "SELECT t.*,",
            _listed({"prediction": "s.prediction", **shares}),
            f"FROM {source} LEFT JOIN (",
            "WITH " + ",\n".join(steps),
            f"SELECT *, {total} AS total FROM {name}_{len(steps) - 1}",
            ") AS s ON " + _chain(matches, "\n  AND ") + "\n",
        ]
    )


def _keys(program: Program) -> Columns:
    """The cells that the model reads, with no NULL among them.

    A cell that does not start like a number is a gap. That covers NaN, and also the empty text and
    `NA` that SQLite imports from a CSV file and would cast to 0.
    """
    keys = {}
    for at, number in enumerate(program.numbers):
        cell = f"t.{_identifier(program.columns[number.column].name)}"
        digit = f"SUBSTR(LTRIM(CAST({cell} AS TEXT), '+-. '), 1, 1) BETWEEN '0' AND '9'"
        keys[f"x{at}"] = f"CASE WHEN {digit} THEN CAST({cell} AS DOUBLE PRECISION) ELSE {_GAP} END"
    for at, nominal in enumerate(program.nominals):
        cell = f"t.{_identifier(program.columns[nominal.column].name)}"
        keys[f"w{at}"] = f"COALESCE(TRIM(CAST({cell} AS TEXT)), '')"
    return keys or {"x0": "0"}


def _steps(program: Program) -> Iterator[Columns]:
    """Filled cells, further values, scores, the highest score, and then the softmax's powers."""
    filled = dict(_filled(program))
    values, uses = _values(program), Counter(split.value for split in program.splits)
    # Values beyond the room for columns are written out wherever they are tested.
    derived = [place for place, _ in uses.most_common() if place >= len(program.numbers)]
    named = {f"v{at}": values[at] for at in sorted(derived[: _MOST_COLUMNS - 2 * len(filled)])}
    if filled:
        yield filled
    if named:
        yield _carried(filled) | named
    tested = [f"v{at}" if f"v{at}" in named else value for at, value in enumerate(values)]
    scores = {f"s{label}": _score(program, label, tested) for label in range(len(program.classes))}
    yield scores
    rivals = list(scores)
    while len(rivals) > 1:
        starts = range(0, len(rivals), _RIVALS)
        highest = {f"m{start}": _highest(rivals[start : start + _RIVALS]) for start in starts}
        yield _carried(scores) | highest
        rivals = list(highest)
    (top,), labels = rivals, map(_label, program.classes.tolist())
    winners = (f"WHEN {score} = {top} THEN {x}" for score, x in zip(scores, labels, strict=True))
    # PostgreSQL raises an error where `exp` or a division would underflow.
    yield {"prediction": f"CASE {' '.join(winners)} END"} | {
        f"e{at}": f"CASE WHEN {score} - {top} > -600 THEN EXP({score} - {top}) ELSE 0 END"
        for at, score in enumerate(scores)
    }


def _filled(program: Program) -> Iterator[tuple[str, str]]:
    constants = [_real(number.constant) for number in program.numbers]
    for at, number in enumerate(program.numbers):
        terms = [
            f"CASE WHEN x{source} = {_GAP} THEN 0 "
            f"ELSE {_real(weight)} * (x{source} - {constants[source]}) END"
            for source, weight in number.terms
        ]
        estimate = _chain([constants[at], *terms], " + ")
        yield f"v{at}", f"CASE WHEN x{at} = {_GAP} THEN {estimate} ELSE x{at} END"
    for at, nominal in enumerate(program.nominals):
        texts = spellings(program.columns[nominal.column]).items()
        cases = " ".join(f"WHEN {_text(text)} THEN {code}" for text, code in texts)
        yield f"c{at}", f"CASE w{at} {cases} ELSE {nominal.fill} END"


def _values(program: Program) -> list[str]:
    """The expression of each of the program's values, over the filled cells."""
    conditions = [f"x{at} = {_GAP}" for at in program.gaps]
    conditions += [f"c{at} IN ({', '.join(map(str, codes))})" for at, codes in program.sets]
    values = [f"v{at}" for at in range(len(program.numbers))]
    values += [f"CASE WHEN {condition} THEN 1 ELSE {_ZERO} END" for condition in conditions]
    return values + [
        _chain([f"{_real(weight)} * {values[place]}" for place, weight in terms], " + ")
        for terms in program.sums
    ]


def _score(program: Program, label: int, values: list[str]) -> str:
    """A CASE for each tree. Deeper nodes come first, and each has the sum of the votes above it."""

    def test(node: int) -> str:
        split = program.splits[(node - 1) // 2]
        return f"{values[split.value]} {'<=' if node % 2 else '>'} {_real(split.threshold)}"

    parts = [f"CAST({_real(program.base[label])} AS DOUBLE PRECISION)"]
    for votes in program.votes[label]:
        cases = (
            f"WHEN {_chain(list(map(test, program.path(node))), ' AND ')} "
            f"THEN {_real(program.total(votes, node))}"
            for node in sorted(votes, reverse=True)
        )
        parts.append("CASE " + "\n        ".join(cases) + f" ELSE {_ZERO} END")
    return _chain(parts, "\n      + ")


def _highest(names: list[str]) -> str:
    """The three engines share no function for the largest of several numbers."""
    cases = [
        f"WHEN {' AND '.join(f'{name} >= {other}' for other in names[at + 1 :])} THEN {name}"
        for at, name in enumerate(names[:-1])
    ]
    return f"CASE {' '.join(cases)} ELSE {names[-1]} END" if cases else names[0]


def _share_names(program: Program) -> Iterator[str]:
    """`proba_LABEL`. Names that PostgreSQL would cut to the same end in their class's number."""
    names = [f"proba_{label}" for label in program.classes]
    counts = Counter(_cut(name, _NAME_BYTES) for name in names)
    for at, name in enumerate(names):
        clashes = counts[_cut(name, _NAME_BYTES)] > 1
        yield _identifier(f"{_cut(name, _NAME_BYTES - 4)}_{at}" if clashes else name)


def _cut(name: str, size: int) -> str:
    return name.encode()[:size].decode(errors="ignore")


def _chain(operands: Sequence[str], operator: str) -> str:
    while len(operands) > _RUN:
        starts = range(0, len(operands), _RUN)
        operands = [f"({operator.join(operands[start : start + _RUN])})" for start in starts]
    return operator.join(operands)


def _carried(columns: Columns) -> Columns:
    return {name: name for name in columns}


def _listed(columns: Columns) -> str:
    return ",\n".join(
        f"    {x}" if x == name else f"    {x} AS {name}" for name, x in columns.items()
    )


def _real(number: float) -> str:
    """With an exponent, since DuckDB reads 0.1 as a decimal and may round it another way."""
    return repr(number) + "e0" * ("e" not in repr(number))


def _label(label: object) -> str:
    if isinstance(label, str):
        return _text(label)
    return _real(label) if isinstance(label, float) else str(label).upper()


def _text(text: str) -> str:
    return _in_quotes(text, "'")


def _identifier(name: str) -> str:
    return _in_quotes(name, '"')


def _in_quotes(text: str, quote: str) -> str:
    if "\0" in text:
        raise InputError(f"SQL cannot hold the NUL in {quoted(text)}; export as .h or .onnx")
    return quote + text.replace(quote, 2 * quote) + quote
