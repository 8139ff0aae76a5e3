"""The flash and RAM that a header needs on a Cortex-M0, as `export` states them."""

from collections.abc import Iterator

from ateam.models.export.c_float import float_body
from ateam.models.export.lowering import Program
from ateam.stack.model.flash import table_of
from ateam.stack.model.integer import taken_whole
from ateam.text import listed

_FRAME = 64  # bytes of stack for saved registers and single values
_STATEMENT = 30  # the bytes that a statement of the generated C compiles to, on average
# By the bytes of a number. Most of these is libgcc's arithmetic, for a chip with no such unit.
_LABEL_CODE = {4: 2320, 8: 5530}
_CELLS_CODE = {4: 2430, 8: 4480}


def footprint(program: Program, name: str) -> Iterator[str]:
    flag = f"-D{name.upper()}_FLOAT"
    if model := program.integer:
        table = table_of(model)
        inputs = sum(group.length for group in table.inputs)
        stack = _FRAME + 2 * inputs + 4 * (table.n_slots + model.n_classes)
        yield (
            f"On a Cortex-M0, {name}_predict_int needs at most {model.flash_bytes:,} bytes of "
            f"flash and {stack:,} of stack, and no other RAM."
        )
        read = (at for at in model.columns_read if not taken_whole(model.cells[at]))
        if scaled := [program.columns[at].name for at in read]:
            yield f"The cells of {listed(scaled)} are scaled; the header says how."
        double, single = (cells_bytes(program, width) for width in (8, 4))
        yield f"{name}_cells would add about {double:,} bytes of flash, or {single:,} with {flag}."
        return
    (double, wide), (single, narrow) = (label_bytes(program, width) for width in (8, 4))
    yield (
        f"On a Cortex-M0, {name}_label needs about {double:,} bytes of flash and {wide:,} of "
        f"stack, or {single:,} and {narrow:,} with {flag}, and no other RAM."
    )


def cells_bytes(program: Program, width: int) -> int:
    return round(_CELLS_CODE[width] + (1 + 2 * width) * len(program.ensemble.columns_read), -2)


def label_bytes(program: Program, width: int) -> tuple[int, int]:
    """Flash and stack, where a number takes `width` bytes."""
    body, ensemble = float_body(program), program.ensemble
    numbers = (
        program.n_values + len(program.nominals) + ensemble.packed.n_slots + ensemble.n_classes
    )
    flash = _LABEL_CODE[width] + _STATEMENT * body.n_statements + body.table_bytes(width)
    return round(flash, -2), round(2 * _FRAME + width * numbers, -1)
