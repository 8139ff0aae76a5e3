"""A C99 header: tables of numbers, and a few loops over them.

Tables take less room than nested `if`s, and the loops hardly branch on the row, so the processor
seldom guesses wrongly. Users' text stands only in string literals.
"""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from string import Template

import numpy as np

from ateam.models.export.lowering import Program
from ateam.text import counted, printable

_HEADER = Template("""\
/* A classifier of $size numbers, exported by ateam. It allocates nothing. Link with -lm.
 *
 *     int ${name}_predict(const ${name}_real *row, ${name}_real *proba);
 *
 * returns the number of the likeliest class, and writes ${NAME}_CLASSES probabilities unless
 * proba is null. A row has ${NAME}_COLUMNS cells, in the order of ${name}_column_name. A gap is
 * NAN, and a category is its number, as ${name}_category gives it. A date is in days since 1970,
 * and a time of day in seconds since midnight.
 *
 * Define ${NAME}_FLOAT to compute in float instead of double.
 * Define ${NAME}_LINKAGE as static to include this file in several sources of one program.
 */
#ifndef ${NAME}_MODEL_H
#define ${NAME}_MODEL_H

#include <math.h>

#if defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__
#error "Gaps are NaN, which -ffast-math overlooks. Add -fno-finite-math-only."
#endif

#define ${NAME}_COLUMNS $n_columns
#define ${NAME}_CLASSES $n_classes

#ifdef ${NAME}_FLOAT
typedef float ${name}_real;
#define ${NAME}_EXP expf
#else
typedef double ${name}_real;
#define ${NAME}_EXP exp
#endif

#ifndef ${NAME}_LINKAGE
#define ${NAME}_LINKAGE
#endif

/* The names take no room in a program that does not call these three functions. */
static inline const char *${name}_column_name(int column)
{
    static const char *const names[] = {
$columns
    };
    return names[column];
}

static inline const char *${name}_class_name(int number)
{
    static const char *const names[] = {
$classes
    };
    return names[number];
}

/* A category's place in its column's list, from 0, or NAN if the list lacks it. */
static inline ${name}_real ${name}_category(int column, const char *text)
{
$category_lists
    for (long code = 0; lists[column] && text && lists[column][code]; code++) {
        const char *known = lists[column][code], *given = text;
        while (*known && *known == *given)
            known++, given++;
        if (*known == *given)
            return (${name}_real)code;
    }
    return NAN;
}

${NAME}_LINKAGE int ${name}_predict(const ${name}_real *row, ${name}_real *proba)
{
    typedef ${name}_real real;
$tables
    real score[${NAME}_CLASSES], total = 0;
    int best = 0;
$steps
    for (int label = 1; label < ${NAME}_CLASSES; label++)
        if (score[label] > score[best])
            best = label;
    if (proba) {
        for (int label = 0; label < ${NAME}_CLASSES; label++)
            total += proba[label] = label == best ? 1 : ${NAME}_EXP(score[label] - score[best]);
        for (int label = 0; label < ${NAME}_CLASSES; label++)
            proba[label] /= total;
    }
    return best;
}

#endif
""")


def c_header(program: Program, name: str) -> str:
    body = _Body()
    _write_values(program, body)
    _write_scores(program, body)
    columns = (
        f"/* {at}: {column.temporal or ('category' if column.categories else 'number')} */ "
        f"{_literal(column.name)},"
        for at, column in enumerate(program.columns)
    )
    classes = (f"/* {at} */ {_literal(str(label))}," for at, label in enumerate(program.classes))
    return _HEADER.substitute(
        name=name,
        NAME=name.upper(),
        size=f"{program.size:,}",
        n_columns=len(program.columns),
        n_classes=len(program.classes),
        columns=_indented(columns, 2),
        classes=_indented(classes, 2),
        category_lists=_indented(_category_lists(program), 1),
        tables=_indented(body.tables, 1),
        steps=_indented(body.steps, 1),
    )


class _Body:
    """The lines of the function. C has no empty arrays, so a step with no work is left out."""

    def __init__(self) -> None:
        self.tables: list[str] = []
        self.steps: list[str] = []

    def step(self, code: str, **tables: Sequence[float]) -> None:
        """Add some code and its tables, each in the narrowest type that holds it exactly."""
        for name, items in tables.items():
            kind, texts = _typed(items)
            self.tables += _array(f"static const {kind} {name}[]", texts)
        self.steps += ["", *textwrap.dedent(code).strip().split("\n")]


def _write_values(program: Program, body: _Body) -> None:
    numbers, nominals, sets, sums = program.numbers, program.nominals, program.sets, program.sums
    first_set = len(numbers) + len(program.gaps)
    first_sum = first_set + len(sets)
    body.step(f"real value[{first_sum + len(sums)}];" if program.splits else "(void)row;")
    if numbers:
        body.step(
            f"""
            /* The numbers, with a constant in place of a gap. */
            for (long at = 0; at < {len(numbers)}; at++)
                value[at] = isnan(row[column[at]]) ? (real)constant[at] : row[column[at]];
            """,
            column=[number.column for number in numbers],
            constant=[number.constant for number in numbers],
        )
    if estimated := [at for at, number in enumerate(numbers) if number.terms]:
        body.step(
            f"""
            /* Some gaps are then estimated from the numbers that the row has. */
            for (long at = 0; at < {len(estimated)}; at++)
                if (isnan(row[column[estimated[at]]]))
                    for (long term = fill_start[at]; term < (long)fill_start[at + 1]; term++) {{
                        real known = row[column[source[term]]];
                        real offset = known - (real)constant[source[term]];
                        if (!isnan(known))
                            value[estimated[at]] += (real)slope[term] * offset;
                    }}
            """,
            estimated=estimated,
            fill_start=_starts(numbers[at].terms for at in estimated),
            source=[source for number in numbers for source, _ in number.terms],
            slope=[weight for number in numbers for _, weight in number.terms],
        )
    if program.gaps:
        body.step(
            f"""
            /* Whether some cells were gaps. */
            for (long at = 0; at < {len(program.gaps)}; at++)
                value[{len(numbers)} + at] = isnan(row[gap_column[at]]) ? 1 : 0;
            """,
            gap_column=[numbers[at].column for at in program.gaps],
        )
    if sets:
        body.step(
            f"""
            /* Whether categories are in some sets, which are sorted. */
            long code[{len(nominals)}];
            for (long at = 0; at < {len(nominals)}; at++) {{
                real cell = row[nominal[at]];
                code[at] = cell >= 0 && cell < arity[at] ? (long)cell : (long)fill[at];
            }}
            for (long at = 0, start = 0; at < {len(sets)}; start += set_size[at++]) {{
                long wanted = code[set_nominal[at]], low = start;
                for (long span = set_size[at]; span > 1; span -= span / 2)
                    low += span / 2 * ((long)member[low + span / 2] <= wanted);
                value[{first_set} + at] = (long)member[low] == wanted;
            }}
            """,
            nominal=[nominal.column for nominal in nominals],
            arity=[len(program.columns[nominal.column].categories) for nominal in nominals],
            fill=[nominal.fill for nominal in nominals],
            set_nominal=[own.nominal for own in sets],
            set_size=[len(own.codes) for own in sets],
            member=[code for own in sets for code in own.codes],
        )
    # With a loop for each length of sum, the compiler can unroll the terms.
    for length, group in groupby(sums, len):
        terms = [term for own in group for term in own]
        count, weight, summed = len(terms) // length, f"weight_{length}", f"summed_{length}"
        body.step(
            f"""
            /* Weighted sums of {counted(length, "value")}. */
            for (long at = 0, term = 0; at < {count}; at++, term += {length}) {{
                real sum = (real){weight}[term] * value[{summed}[term]];
                for (long more = 1; more < {length}; more++)
                    sum += (real){weight}[term + more] * value[{summed}[term + more]];
                value[{first_sum} + at] = sum;
            }}
            """,
            **dict(zip((summed, weight), zip(*terms, strict=True), strict=True)),
        )
        first_sum += count


def _write_scores(program: Program, body: _Body) -> None:
    splits = program.splits
    votes = [
        [(0, base)] * (base != 0) + [vote for tree in trees for vote in tree.items()]
        for base, trees in zip(program.base, program.votes, strict=True)
    ]
    body.step(f"unsigned char reached[{2 * len(splits) + 1}];\nreached[0] = 1;")
    if splits:
        body.step(
            f"""
            /* The nodes that the row reaches. All trees start at node 0. */
            for (long at = 0; at < {len(splits)}; at++) {{
                unsigned char here = reached[parent[at]];
                unsigned char above = here & (value[tested[at]] > (real)threshold[at]);
                reached[2 * at + 1] = here ^ above;
                reached[2 * at + 2] = above;
            }}
            """,
            parent=[split.parent for split in splits],
            tested=[split.value for split in splits],
            threshold=[split.threshold for split in splits],
        )
    flat = [vote for own in votes for vote in own] or [(0, 0.0)]
    body.step(
        f"""
        /* Each class's votes on those nodes. */
        for (long label = 0, at = 0; label < {len(votes)}; label++) {{
            real sum = 0;
            for (long end = at + vote_count[label]; at < end; at++)
                sum += (real)vote[at] * reached[node[at]];
            score[label] = sum;
        }}
        """,
        vote_count=[len(own) for own in votes],
        node=[node for node, _ in flat],
        vote=[value for _, value in flat],
    )


def _starts(runs: Iterable[Sequence[object]]) -> list[int]:
    return np.cumsum([0, *map(len, runs)]).tolist()


def _typed(items: Sequence[float]) -> tuple[str, list[str]]:
    if all(isinstance(item, int) for item in items):
        kind = "char" if max(items) < 1 << 8 else "short" if max(items) < 1 << 16 else "long"
        return f"unsigned {kind}", list(map(str, items))
    with np.errstate(over="ignore"):
        singles = np.array(items, np.float32)
    if singles.tolist() == list(items):
        return "float", [f"{single!s}f" for single in singles]
    return "real", list(map(repr, items))


def _category_lists(program: Program) -> Iterator[str]:
    lists = []
    for at, column in enumerate(program.columns):
        lists.append(f"of_column_{at}" if column.categories else "0")
        if column.categories:
            names = [*map(_literal, column.categories), "0"]
            yield from _array(f"static const char *const {lists[-1]}[]", names)
    yield from _array("static const char *const *const lists[]", lists)


def _array(declaration: str, items: Iterable[str]) -> list[str]:
    """Lines are broken between items, and never within a string."""
    lines = [f"{declaration} = {{", "   "]
    for item in items:
        if len(lines[-1]) + len(item) > 92 and lines[-1].strip():
            lines.append("   ")
        lines[-1] += f" {item},"
    return [*lines, "};"]


def _literal(text: str) -> str:
    """Escapes are octal, since those end after three digits. `??` could start a trigraph."""
    escapes = {'"': '\\"', "\\": "\\\\", "?": "\\?"}
    parts = (
        escapes.get(char, char)
        if printable(char) == char
        else "".join(f"\\{byte:03o}" for byte in char.encode())
        for char in text
    )
    return f'"{"".join(parts)}"'


def _indented(lines: Iterable[str], levels: int) -> str:
    return "\n".join(line and "    " * levels + line for line in lines)
