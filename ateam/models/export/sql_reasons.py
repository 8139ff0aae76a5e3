"""`Reasons` in SQL: the contributions of `stack.model.explaining`, and then the largest in turn."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np

from ateam.models.decisions import Reasons
from ateam.models.export.lowering import Program
from ateam.models.export.sql_steps import ZERO, Columns, Steps, case, chain, real, text
from ateam.stack.model.explaining import expectations


def reason_columns(
    steps: Steps, program: Program, reasons: Reasons, values: list[str], reach: Callable[[int], str]
) -> Columns:
    parts, found = _contributions(steps, program, reasons, values, reach), {}
    names = [(str(column), text(program.columns[column].name)) for column in parts]
    for name in reasons.names:
        top = steps.highest(f"{name}_top", list(parts.values()) or [ZERO])
        whens = [(f"{part} = {top}", column) for column, part in parts.items()]
        chosen = steps.define(
            f"{name}_at", case([(f"{top} <= {real(reasons.noise)}", -1), *whens], -1)
        )
        found[name] = steps.define(name, case(names, "CAST(NULL AS TEXT)", of=chosen))
        parts = {
            column: steps.define(f"{name}_{column}", case([(f"{chosen} = {column}", 0)], part))
            for column, part in parts.items()
        }
    return found


def _contributions(
    steps: Steps, program: Program, reasons: Reasons, values: list[str], reach: Callable[[int], str]
) -> dict[int, str]:
    """By column, in the table's order."""
    ensemble, (_, leads, odds) = program.ensemble, expectations(program.ensemble)
    leads = leads[:, reasons.output] - (0 if ensemble.output_range else leads.mean(axis=1))
    pieces, moves = defaultdict[int, list[str]](list), defaultdict[int, list[tuple[str, str]]](list)
    for at, (parent, feature, column, named, *_) in enumerate(ensemble.splits.tolist()):
        move, lead = f"({reach(2 * at + 2)} - {real(odds[at])} * {reach(parent)})", real(leads[at])
        if named:
            pieces[column].append(f"{lead} * {move}")
        else:
            moves[feature].append((lead, move))
    for feature, own in moves.items():
        places = np.flatnonzero(ensemble.terms["feature"] == feature)
        terms, change = ensemble.terms[places], chain([f"{a} * {m}" for a, m in own], " + ")
        if len(terms) == 1:
            pieces[int(terms["column"][0])].append(f"({change})")
            continue
        # `divide_change`, summed over the splits with the side that the row took in each.
        pushes = [
            f"{real(weight)} * ({values[program.term_values[place]]} - {real(mean)})"
            for place, (*_, weight, mean) in zip(places, terms.tolist(), strict=True)
        ]
        sided = chain([f"{lead} * ABS{move}" for lead, move in own], " + ")
        total = steps.define(f"t{feature}", chain([f"ABS({p})" for p in pushes], " + "), True)
        net = steps.define(f"n{feature}", chain(pushes, " + "), True)
        change = steps.define(f"a{feature}", change, True)
        sided = steps.define(f"b{feature}", sided, True)
        for column, push in zip(terms["column"].tolist(), pushes, strict=True):
            rest = f"{change} - {sided} * {net} / {total}"
            share = f"({sided} * {push} + ABS({push}) * ({rest})) / {total}"
            pieces[column].append(case([(f"{total} > 0", share)], f"{change} / {len(terms)}"))
    return {c: steps.define(f"p{c}", chain(pieces[c], "\n      + ")) for c in sorted(pieces)}
