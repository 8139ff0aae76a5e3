"""The C that scores a row in floating point: tables of numbers, and a few loops over them.

Tables take less room than nested `if`s, and the loops do not branch on the row, so the processor
seldom guesses wrongly.
"""

import math
from collections.abc import Iterable, Sequence
from itertools import groupby

import numpy as np

from ateam.models.export.c_text import Body
from ateam.models.export.lowering import Program
from ateam.text import counted


def float_functions(program: Program) -> str:
    code = float_body(program).text()
    return f"static void ateam_scores(const ateam_real *row, ateam_real *score)\n{{\n{code}\n}}"


def float_body(program: Program) -> Body:
    body = Body()
    _write_values(program, body)
    _write_scores(program, body)
    return body


def _write_values(program: Program, body: Body) -> None:
    numbers, nominals, sets, sums = program.numbers, program.nominals, program.sets, program.sums
    first_gap = len(numbers) + len(program.clipped)
    first_set = first_gap + len(program.gaps)
    first_sum = first_set + len(sets)
    body.step(f"ateam_real value[{first_sum + len(sums)}];" if program.splits else "(void)row;")
    if numbers:
        body.step(
            f"""
            /* The numbers, with a constant in place of a gap. */
            for (ateam_index at = 0; at < {len(numbers)}; at++) {{
                ateam_real cell = row[column[at]];
                value[at] = ATEAM_IS_GAP(cell) ? constant[at] : cell;
            }}
            """,
            column=[number.column for number in numbers],
            constant=[number.constant for number in numbers],
        )
    if estimated := [at for at, number in enumerate(numbers) if number.terms]:
        body.step(
            f"""
            /* Some gaps are then estimated from the numbers that the row has. */
            for (ateam_index at = 0; at < {len(estimated)}; at++) {{
                ateam_index own = estimated[at], end = fill_start[at + 1];
                if (ATEAM_IS_GAP(row[column[own]]))
                    for (ateam_index term = fill_start[at]; term < end; term++) {{
                        ateam_index other = source[term];
                        ateam_real offset = row[column[other]] - constant[other];
                        if (!ATEAM_IS_GAP(offset))
                            value[own] += fill_weight[term] * offset;
                    }}
            }}
            """,
            estimated=estimated,
            fill_start=_starts(numbers[at].terms for at in estimated),
            source=[source for number in numbers for source, _ in number.terms],
            fill_weight=[weight for number in numbers for _, weight in number.terms],
        )
    if program.clipped:
        body.step(
            f"""
            /* The numbers as sums see them. */
            for (ateam_index at = 0; at < {len(program.clipped)}; at++)
                value[{len(numbers)} + at] = ateam_clip(value[clipped[at]], least[at], most[at]);
            """,
            **dict(
                zip(("clipped", "least", "most"), zip(*program.clipped, strict=True), strict=True)
            ),
        )
    if program.gaps:
        body.step(
            f"""
            /* Whether some cells were gaps. */
            for (ateam_index at = 0; at < {len(program.gaps)}; at++)
                value[{first_gap} + at] = ATEAM_IS_GAP(row[gap_column[at]]);
            """,
            gap_column=[numbers[at].column for at in program.gaps],
        )
    if sets:
        body.step(
            f"""
            /* Whether categories are in some sets, which are sorted. */
            ateam_index code[{len(nominals)}];
            for (ateam_index at = 0; at < {len(nominals)}; at++) {{
                ateam_real cell = row[nominal[at]];
                code[at] = cell >= 0 && cell < arity[at] ? (ateam_index)cell : fill[at];
            }}
            for (ateam_index at = 0, start = 0; at < {len(sets)}; start += set_size[at], at++) {{
                ateam_index wanted = code[set_nominal[at]], low = start;
                for (ateam_index span = set_size[at]; span > 1; span -= span / 2)
                    low += span / 2 * (member[low + span / 2] <= wanted);
                value[{first_set} + at] = member[low] == wanted;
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
            for (ateam_index at = 0, term = 0; at < {count}; at++, term += {length}) {{
                ateam_real sum = {weight}[term] * value[{summed}[term]];
                for (ateam_index more = 1; more < {length}; more++)
                    sum += {weight}[term + more] * value[{summed}[term + more]];
                value[{first_sum} + at] = sum;
            }}
            """,
            **dict(zip((summed, weight), zip(*terms, strict=True), strict=True)),
        )
        first_sum += count


def _write_scores(program: Program, body: Body) -> None:
    ensemble, splits = program.ensemble, program.splits
    body.step(
        f"""
        for (ateam_index label = 0; label < {ensemble.n_classes}; label++)
            score[label] = base[label] + 0; /* A plain copy would link memcpy. */
        """,
        base=ensemble.base.tolist(),
    )
    votes, slots = ensemble.votes[ensemble.votes["node"] > 0], ensemble.packed.splits
    if not len(votes):
        body.step("(void)value;" if splits else "")
        return
    tables = {
        "parent": slots["parent"].tolist(),
        "slot": slots["slot"].tolist(),
        "tested": [split.value for split in splits],
        "ramp_start": [split.threshold - (split.slope and 0.5 / split.slope) for split in splits],
        "slope": [split.slope or math.inf for split in splits],
    }
    if len(labels := np.unique(votes["label"])) == 1:
        both = np.zeros(2 * len(splits))
        both[votes["node"] - 1] = votes["value"]
        tables["vote"] = both.tolist()
        start, end = f"ateam_real sum = score[{labels[0]}];", f"score[{labels[0]}] = sum;"
        voting = "sum += vote[2 * at] * side[0] + vote[2 * at + 1] * side[1];"
    else:
        tables["vote"] = votes["value"].tolist()
        tables["voter"] = (2 * votes["label"] + (votes["node"] - 1) % 2).tolist()
        tables["n_votes"] = np.bincount((votes["node"] - 1) // 2, minlength=len(splits)).tolist()
        start, end = "ateam_index next = 0;", ""
        voting = """for (ateam_index end = next + n_votes[at]; next < end; next++)
                score[voter[next] / 2] += vote[next] * side[voter[next] % 2];"""
    body.step(
        f"""
        /* How far the row reaches each split's two nodes, and their votes. */
        ateam_real reach[{ensemble.packed.n_slots}];
        {start}
        /* If the compiler knew a gate's bounds it would branch on them, which is far slower. */
        volatile ateam_real unknown = 1;
        const ateam_real wide = reach[0] = unknown, shut = wide - 1;
        for (ateam_index at = 0; at < {len(splits)}; at++) {{
            ateam_real gate = (value[tested[at]] - ramp_start[at]) * slope[at];
            ateam_real here = reach[parent[at]], *side = reach + slot[at];
            side[1] = here * ateam_clip(gate, shut, wide);
            side[0] = here - side[1];
            {voting}
        }}
        {end}
        """,
        **tables,
    )


def _starts(runs: Iterable[Sequence[object]]) -> list[int]:
    return np.cumsum([0, *map(len, runs)]).tolist()
