"""A C99 header. This is its frame; `c_float` or `c_integer` gives it `ateam_scores`."""

from collections.abc import Iterator
from string import Template

from ateam.models.export.c_float import float_functions
from ateam.models.export.c_integer import integer_functions
from ateam.models.export.c_text import array, comment, indented, literal, renamed
from ateam.models.export.lowering import Program, spellings
from ateam.stack.model.integer import AS_IT_IS

_HEADER = """\
/* $kind of $size numbers, exported by ateam. It allocates nothing.
 *
$usage
 *
 * A row has ATEAM_COLUMNS cells, in the order of ateam_column_name, which notes their units. A gap
 * is NAN, and a category is its number, as ateam_category gives it.
 *
 * Define ATEAM_FLOAT to compute in float instead of double.
 * Define ATEAM_LINKAGE as static to include this file in several sources of one program.
 */
#ifndef ATEAM_MODEL_H
#define ATEAM_MODEL_H

#include <stdint.h>

/* A bare compiler may have no math.h. The header then lacks probabilities and ateam_category. */
#if !defined(__has_include)
#include <math.h>
#elif __has_include(<math.h>)
#include <math.h>
#endif

#if defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__
#error "Gaps are NaN, which -ffast-math overlooks. Add -fno-finite-math-only."
#endif

#define ATEAM_COLUMNS $n_columns
#define ATEAM_CLASSES $n_classes
#define ATEAM_IS_GAP(cell) ((cell) != (cell))

#ifdef ATEAM_FLOAT
typedef float ateam_real;
#define ATEAM_EXP expf
#else
typedef double ateam_real;
#define ATEAM_EXP exp
#endif

#ifndef ATEAM_LINKAGE
#define ATEAM_LINKAGE
#endif

#ifdef __AVR__ /* Tables stay in flash, and shifts go by whole bytes where they can. */
#include <avr/pgmspace.h>
typedef float ateam_stored;
typedef uint8_t ateam_byte;
#define ATEAM_FLASH PROGMEM
#define ATEAM_U8(entry) pgm_read_byte(&(entry))
#define ATEAM_U16(entry) pgm_read_word(&(entry))
#define ATEAM_U32(entry) pgm_read_dword(&(entry))
#define ATEAM_REAL(entry) ((ateam_real)pgm_read_float(&(entry)))
#define ATEAM_SHIFT(sum, by) (((by) & 8 ? (sum) >> 8 : (sum)) >> ((by) & 7))
#else
typedef ateam_real ateam_stored;
typedef unsigned ateam_byte;
#define ATEAM_FLASH
#define ATEAM_U8(entry) (entry)
#define ATEAM_U16(entry) (entry)
#define ATEAM_U32(entry) (entry)
#define ATEAM_REAL(entry) ((ateam_real)(entry))
#define ATEAM_SHIFT(sum, by) ((sum) >> (by))
#endif
typedef uint_fast16_t ateam_index;

#ifdef __GNUC__
#define ATEAM_INLINE static inline __attribute__((always_inline))
#define ATEAM_STEEP __builtin_inff() /* the slope of a step */
#else
#define ATEAM_INLINE static inline
#define ATEAM_STEEP INFINITY
#endif

/* The names take no room in a program that does not ask for them. */
static inline const char *ateam_column_name(int column)
{
    static const char *const names[] = {
$columns
    };
    return names[column];
}
$class_name
#ifdef NAN
/* A category's place in its column's list, from 0, or NAN if the list lacks it. */
static inline ateam_real ateam_category(int column, const char *text)
{
$category_lists
    for (long at = 0; lists[column] && text && lists[column][at]; at++) {
        const char *known = lists[column][at], *given = text;
        while (*known && *known == *given)
            known++, given++;
        if (*known == *given)
            return (ateam_real)(codes[column] ? codes[column][at] : at);
    }
    return NAN;
}
#endif

static inline ateam_real ateam_clip(ateam_real value, ateam_real low, ateam_real high)
{
    value = value > low ? value : low;
    return value < high ? value : high;
}

$scores

$results

#endif
"""
_CLASS_NAME = """
static inline const char *ateam_class_name(int number)
{
    static const char *const names[] = {
$classes
    };
    return names[number];
}
"""
_CLASS_USAGE = """\
 *     int ateam_label(const ateam_real *row);
 *     int ateam_predict(const ateam_real *row, ateam_real *proba);
 *
 * Both return the number of the row's class. The second also writes ATEAM_CLASSES probabilities
 * unless proba is null, and needs -lm."""
_NUMBER_USAGE = """\
 *     ateam_real ateam_predict(const ateam_real *row);
 *
 * returns the prediction, in the target's units. ateam_label is the same."""
_INTEGER_USAGE = """
 *
 *     void ateam_cells(const ateam_real *row, int16_t *cells);
 *     $type ateam_predict_int(const int16_t *cells);
 *
 * The second uses no floating point, and returns $result.
 * The first makes its ATEAM_COLUMNS cells, as ateam_column_name notes. A gap is ATEAM_GAP."""
_NUMBER_RESULTS = """\
ATEAM_LINKAGE ateam_real ateam_predict(const ateam_real *row)
{
    ateam_real score[1];
    ateam_scores(row, score);
    return $prediction;
}

ATEAM_LINKAGE ateam_real ateam_label(const ateam_real *row)
{
    return ateam_predict(row);
}"""
_CLASS_RESULTS = """\
static inline int ateam_choose(const ateam_real *score)
{
$choice
}

ATEAM_LINKAGE int ateam_label(const ateam_real *row)
{
$label
}

#ifdef NAN
ATEAM_LINKAGE int ateam_predict(const ateam_real *row, ateam_real *proba)
{
    ateam_real score[ATEAM_CLASSES], total = 0;
    ateam_scores(row, score);
    if (proba) {
        ateam_real top = score[0];
        for (int label = 1; label < ATEAM_CLASSES; label++)
            top = score[label] > top ? score[label] : top;
        for (int label = 0; label < ATEAM_CLASSES; label++)
            total += proba[label] = ATEAM_EXP(score[label] - top);
        for (int label = 0; label < ATEAM_CLASSES; label++)
            proba[label] /= total;
    }
    return ateam_choose(score);
}
#endif"""
_FLOAT_LABEL = """\
ateam_real score[ATEAM_CLASSES];
ateam_scores(row, score);
return ateam_choose(score);"""
_INTEGER_LABEL = """\
int16_t cells[ATEAM_COLUMNS];
ateam_cells(row, cells);
return ateam_predict_int(cells);"""


def c_header(program: Program, name: str) -> str:
    integer, ends = program.integer, program.ensemble.output_range
    if ends:
        clipped = f"ateam_clip(score[0], (ateam_real){ends[0]!r}, (ateam_real){ends[1]!r})"
        results = Template(_NUMBER_RESULTS).substitute(
            prediction="score[0]" if integer else clipped
        )
    else:
        label = indented(_INTEGER_LABEL if integer else _FLOAT_LABEL, 1)
        results = Template(_CLASS_RESULTS).substitute(
            choice=indented(_choice(program), 1), label=label
        )
    usage = _NUMBER_USAGE if ends else _CLASS_USAGE
    if integer:
        result = (
            "(the prediction - ATEAM_ORIGIN) / ATEAM_STEP" if ends else "the number of the class"
        )
        usage += Template(_INTEGER_USAGE).substitute(
            type="int32_t" if ends else "int", result=result
        )
    code = Template(_HEADER).safe_substitute(
        usage=usage,
        class_name="" if ends else _CLASS_NAME,
        scores=integer_functions(program, integer) if integer else float_functions(program),
        results=results,
    )
    columns = (
        f"/* {at}: {comment(cell_note(program, at))} */ {literal(column.name)},"
        for at, column in enumerate(program.columns)
    )
    classes = (f"/* {at} */ {literal(str(label))}," for at, label in enumerate(program.classes))
    return Template(renamed(code, name)).substitute(
        kind=program.kind,
        size=f"{program.ensemble.size:,}",
        n_columns=len(program.columns),
        n_classes=len(program.classes),
        columns=indented(columns, 2),
        classes=indented(classes, 2),
        category_lists=indented(_category_lists(program), 1),
    )


def cell_note(program: Program, at: int) -> str:
    """What a column's place in a row, and in an integer model's cells, must hold."""
    column = program.columns[at]
    if at not in program.ensemble.columns_read:
        return "not read"
    note = "category" if column.categories else column.scale or "number"
    if not program.integer or column.categories:
        return note
    offset, scale = program.integer.cells[["offset", "scale"]][at].tolist()
    if (offset, scale) == AS_IT_IS:
        return f"{note}; its cell is x as it is"
    shift = f"{'-' if offset >= 0 else '+'} {abs(offset)!r}"
    return f"{note}; its cell is (x {shift}) times {scale!r}, rounded down, within 32767 either way"


def _choice(program: Program) -> str:
    threshold = program.threshold
    if threshold and len(program.classes) == 2:
        return f"return score[1] - score[0] > (ateam_real){threshold.margin!r};"
    rival = f"label != {threshold.number} && " if threshold else ""
    code = f"""\
int best = {int(bool(threshold and threshold.number == 0))};
for (int label = best + 1; label < ATEAM_CLASSES; label++)
    if ({rival}score[label] > score[best])
        best = label;"""
    if not threshold:
        return f"{code}\nreturn best;"
    return f"""{code}
ateam_real total = 0;
for (int label = 0; label < ATEAM_CLASSES; label++)
    total += ATEAM_EXP(score[label] - score[{threshold.number}]);
return 1 / total > (ateam_real){threshold.bound!r} ? {threshold.number} : best;"""


def _category_lists(program: Program) -> Iterator[str]:
    """Each column's names, then their other spellings, and if it has any, the codes of all."""
    lists, codes = ["0"] * len(program.columns), ["0"] * len(program.columns)
    for at, column in enumerate(program.columns):
        if column.categories:
            lists[at], texts = f"of_column_{at}", spellings(column)
            yield from array(f"static const char *const {lists[at]}[]", [*map(literal, texts), "0"])
            if len(texts) > len(column.categories):
                codes[at] = f"codes_of_{at}"
                yield from array(f"static const int {codes[at]}[]", map(str, texts.values()))
    yield from array("static const char *const *const lists[]", lists)
    yield from array("static const int *const codes[]", codes)
