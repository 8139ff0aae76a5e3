"""The C of an integer model: its table, and only the code that this table needs.

`flash.CODE_BYTES` bounds what each piece compiles to, so measure those again after any change.
"""

import math
import textwrap

from ateam.errors import InputError
from ateam.models.export.c_text import Body, array, indented
from ateam.models.export.lowering import Program
from ateam.stack.model.flash import SCALED_FILL, Field, FlashTable, Inputs, table_of
from ateam.stack.model.integer import BIAS_UNIT, FLAG, FULL, GAP_CELL, MOST_CELL, IntegerEnsemble

_INPUTS = {
    "scaled": """
        if (cell != ATEAM_GAP)
            input = (cell - (int32_t){fill} * {SCALED_FILL}) >> 1;""",
    "whole": """
        if (cell != ATEAM_GAP) {{
            int low = {low}, high = {high};
            cell = cell < low ? low : cell > high ? high : cell;
            input = (cell - (int32_t){fill}) * ((int32_t)1 << {shift}) >> 1;
        }}""",
    "flags": """
        if (cell == {code}{unknown})
            input = {FLAG};""",
}
_CAPTIONS = {
    "scaled": "Columns that fill the cells' range, less what stands in for a gap.",
    "whole": "Columns of whole numbers: clipped, less what stands in for a gap, and scaled up.",
    "flags": "Flags for categories and gaps.",
}


def integer_functions(program: Program, model: IntegerEnsemble) -> str:
    if program.threshold and len(program.classes) > 2:
        raise InputError(
            "a header in integers takes --threshold only for two classes, since more would need "
            "probabilities; leave it out and test those, or export as .sql or .onnx"
        )
    read = model.columns_read
    if max(read.max(initial=0), model.arity[read].max(initial=0)) > MOST_CELL:
        raise InputError(
            f"a header in integers can number {MOST_CELL:,} columns, and as many categories in "
            "each; train on fewer, or export as .sql or .onnx"
        )
    table = table_of(model)
    n_totals = model.n_classes if table.voting == "listed" else max(1, model.n_classes - 1)
    if model.output_range:
        scores = "score[0] = (ateam_real)(ATEAM_ORIGIN + ATEAM_STEP * ateam_predict_int(cells));"
    else:
        first = model.n_classes - n_totals
        scores = f"""int32_t total[{n_totals}];
    ateam_totals(cells, total);
    score[0] = 0;
    for (int at = 0; at < {n_totals}; at++)
        score[at + {first}] = (ateam_real){model.step!r} * (ateam_real)total[at];"""
    return f"""\
{_definitions(model)}

/* The summed votes. Inlined, so that a program pays for no call. */
ATEAM_INLINE void ateam_totals(const int16_t *cells, int32_t *total)
{{
{_totals(table, n_totals)}
}}

ATEAM_LINKAGE {"int32_t" if model.output_range else "int"} ateam_predict_int(const int16_t *cells)
{{
    int32_t total[{n_totals}];
    ateam_totals(cells, total);
{indented(_choice(program, model, table, n_totals), 1)}
}}

ATEAM_LINKAGE void ateam_cells(const ateam_real *row, int16_t *cells)
{{
{_cells(model)}
}}

static inline void ateam_scores(const ateam_real *row, ateam_real *score)
{{
    int16_t cells[ATEAM_COLUMNS];
    ateam_cells(row, cells);
    {scores}
}}"""


def _definitions(model: IntegerEnsemble) -> str:
    lines = [
        f"#define ATEAM_GAP ({GAP_CELL + 1} - 1)",
        "#define ATEAM_S8(byte) ((int8_t)ATEAM_U8(byte))",
        "#define ATEAM_S16(byte) (ATEAM_S8((&(byte))[1]) * 256 + ATEAM_U8(byte))",
    ]
    if model.output_range:
        lines += [f"#define ATEAM_STEP {model.step!r}", f"#define ATEAM_ORIGIN ({model.origin!r})"]
    return "\n".join(lines)


def _totals(table: FlashTable, n_totals: int) -> str:
    lines = []
    if table.data:
        lines += array("static const uint8_t table[] ATEAM_FLASH", map(str, table.data))
        lines += ["const uint8_t *next = table;"]
    if n_inputs := sum(inputs.length for inputs in table.inputs):
        lines += [f"int16_t inputs[{n_inputs}];"]
    else:
        lines += ["const int16_t inputs[1] = {0};" * bool(table.n_splits), "(void)cells;"]
    first = 0
    for inputs in table.inputs:
        lines += ["", _input_loop(inputs, first)]
        first += inputs.length
    if table.voting in ("number", "two"):
        lines += ["", f"total[0] = {table.start};"]
    else:
        lines += ["", f"for (int at = 0; at < {n_totals}; at++)"]
        lines += [f"    total[at] = ATEAM_S8(*next++) * {FULL};"]
    if table.n_splits:
        lines += ["", _split_loop(table, n_totals)]
    return indented("\n".join(lines), 1)


def _input_loop(inputs: Inputs, first: int) -> str:
    fields = {name: _read(field) for name, field in inputs.fields.items()}
    known = fields.get("known")
    fields["unknown"] = f" || (uint16_t)cell > (uint16_t)({known} - 1)" if known else ""
    code = _INPUTS[inputs.kind].format(**fields, SCALED_FILL=SCALED_FILL, FLAG=FLAG)
    return f"""\
/* {_CAPTIONS[inputs.kind]} */
for (int at = 0; at < {inputs.length}; at++, next += {inputs.record_bytes}) {{
    int cell = cells[{fields["column"]}];
    int32_t input = 0;{indented(textwrap.dedent(code), 1)}
    inputs[{first} + at] = (int16_t)input;
}}"""


def _read(field: Field) -> str:
    reader = {"byte": "U8", "signed": "S8", "word": "S16"}.get(field.form)
    if reader:
        return f"ATEAM_{reader}(next[{field.offset}])"
    return "at" if field.form == "counter" else str(field.first)


def _split_loop(table: FlashTable, n_totals: int) -> str:
    voting = "total[0] += ATEAM_S8(*next++) * (int)side[1];"
    if table.voting == "dense":
        voting = f"for (int at = 0; at < {n_totals}; at++)\n    {voting.replace('[0]', '[at]')}"
    if table.voting == "listed":
        use = "total[(index & {}) >> 1] += ATEAM_S8(*next++) * (int)side[index & 1];"
        voting = _list_loop(table.wide_votes, use)
    terms = _list_loop(table.wide_terms, "sum += (int32_t)ATEAM_S8(*next++) * inputs[index & {}];")
    return f"""\
/* The splits. Each has a parent and a shift, a bias, its terms, and its votes. */
ateam_byte reach[{table.n_slots}];
reach[1] = {FULL};
do {{
    ateam_byte head = ATEAM_U8(next[0]);
    {"unsigned" if table.wide_terms or table.wide_votes else "ateam_byte"} index;
    int32_t sum = (int32_t)ATEAM_S16(next[1]) * {BIAS_UNIT};
    next += 3;
{indented(terms, 1)}
    ateam_byte here = reach[head >> 4], above = 0;
    if (sum > 0) {{
        sum = ATEAM_SHIFT(sum, head & 15);
        above = sum < {FULL} ? here * (ateam_byte)sum / {FULL}u : here;
    }}
    ateam_byte *side = reach + (head >> 4 | 1) + 1;
    side[0] = here - above;
    side[1] = above;
{indented(voting, 1)}
}} while (ATEAM_U8(*next));"""


def _list_loop(wide: bool, use: str) -> str:
    last = 32767 if wide else 127
    high = "\n    index |= (unsigned)ATEAM_U8(*next++) << 8;" * wide
    return f"""\
do {{
    index = ATEAM_U8(*next++);{high}
    {use.format(last)}
}} while (index > {last});"""


def _choice(program: Program, model: IntegerEnsemble, table: FlashTable, n_totals: int) -> str:
    if table.voting == "number":
        low, high = model.total_range
        return f"return total[0] < {low} ? {low} : total[0] > {high} ? {high} : total[0];"
    if table.voting == "two":
        margin = program.threshold.margin / model.step if program.threshold else 0
        return f"return total[0] > {math.floor(min(max(margin, 1 - 2**31), 2**31 - 2))};"
    dense = table.voting == "dense"
    return f"""\
int best = 0;
int32_t top = {0 if dense else "total[0]"};
for (int at = 1; at < {n_totals + dense}; at++)
    if (total[at{" - 1" * dense}] > top)
        top = total[(best = at){" - 1" * dense}];
return best;"""


def _cells(model: IntegerEnsemble) -> str:
    body, read = Body(), model.columns_read
    body.step("for (int at = 0; at < ATEAM_COLUMNS; at++)\n    cells[at] = ATEAM_GAP;\n(void)row;")
    if len(read):
        body.step(
            f"""
            for (int at = 0; at < {len(read)}; at++) {{
                ateam_real cell = (row[column[at]] - offset[at]) * scale[at];
                if (!ATEAM_IS_GAP(cell)) {{
                    int whole = (int)(cell = ateam_clip(cell, -{MOST_CELL}, {MOST_CELL}));
                    cells[column[at]] = (int16_t)(whole - (cell < whole));
                }}
            }}
            """,
            column=read.tolist(),
            offset=model.cells["offset"][read].tolist(),
            scale=model.cells["scale"][read].tolist(),
        )
    return body.text()
