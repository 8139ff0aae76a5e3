"""Links exported headers for a Cortex-M0 and an ATmega328P, and runs them in simulators."""

import os
import re
import shutil
import subprocess
from typing import NamedTuple

import numpy as np
import pytest

from ateam import export_model
from ateam.stack.model.integer import GAP_CELL, cells_of

MISSING = not all(map(shutil.which, ["gcc", "arm-none-eabi-gcc", "qemu-arm", "avr-gcc", "simavr"]))
# Where PostgreSQL is set up, as in CI, nothing may be missing.
needed = pytest.mark.skipif(
    MISSING and "ATEAM_TEST_POSTGRES" not in os.environ, reason="no cross-compilers"
)
WARNINGS = ["-std=c99", "-Wall", "-Wextra", "-Wshadow", "-Werror"]
_TRIMMED = ["-Os", "-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections", *WARNINGS]
THUMB = ["arm-none-eabi-gcc", "-mcpu=cortex-m0", "-mthumb", "-nostdlib", *_TRIMMED]
AVR = ["avr-gcc", "-mmcu=atmega328p", *_TRIMMED]

_CALLER = """
int16_t cells[ATEAM_COLUMNS];
volatile int32_t result;
%s(void) { result = ateam_predict_int(cells); for (;;); }
"""
_HOST = r"""
#include <stdio.h>
int main(void)
{
    int16_t cells[ATEAM_COLUMNS];
    while (fread(cells, sizeof cells, 1, stdin))
        printf("%ld\n", (long)ateam_predict_int(cells));
    return 0;
}
"""
_LINUX_ON_ARM = """
static int call(int number, int first, void *second, int third)
{
    register int r0 __asm__("r0") = first, r2 __asm__("r2") = third, r7 __asm__("r7") = number;
    register void *r1 __asm__("r1") = second;
    __asm__ volatile("svc 0" : "+r"(r0) : "r"(r1), "r"(r2), "r"(r7) : "memory");
    return r0;
}
void _start(void)
{
    enum { EXIT = 1, READ = 3, WRITE = 4 };
    static int16_t cells[ATEAM_COLUMNS];
    while (call(READ, 0, cells, sizeof cells) > 0) {
        int32_t result = ateam_predict_int(cells);
        call(WRITE, 1, &result, sizeof result);
    }
    call(EXIT, 0, 0, 0);
}
"""
# Prints each row's result, its cycles in eights, and the stack that was overwritten so far.
_SKETCH = r"""
#include <avr/interrupt.h>
#include <avr/sleep.h>
#include <stdlib.h>
static const %(type)s rows[][ATEAM_COLUMNS] PROGMEM = {%(rows)s};
static %(type)s row[ATEAM_COLUMNS];
extern uint8_t __heap_start;
static void put(char c) { loop_until_bit_is_set(UCSR0A, UDRE0); UDR0 = c; }
static void print(long number, char end)
{
    static char text[12];
    for (char *c = ltoa(number, text, 10); *c; c++)
        put(*c);
    put(end);
}
static long __attribute__((noinline)) predict(void) { return %(function)s(row); }
int main(void)
{
    UCSR0B = _BV(TXEN0), TCCR1B = _BV(CS11);
    volatile uint8_t *top = (uint8_t *)SP, *deepest;
    for (deepest = &__heap_start; deepest < top; deepest++)
        *deepest = 0xA5;
    for (unsigned at = 0; at < sizeof rows / sizeof *rows; at++) {
        memcpy_P(row, rows[at], sizeof row);
        TCNT1 = 0;
        long result = predict(), eights = TCNT1;
        for (deepest = &__heap_start; *deepest == 0xA5; deepest++);
        print(result, ' '), print(eights, ' '), print(top - deepest, '\n');
    }
    put(' ');
    cli();
    sleep_enable();
    sleep_cpu();
}
"""


class OnAvr(NamedTuple):
    results: list
    cycles: int  # at most
    stack: int


def link(compiler, model, program, folder):
    export_model(model, folder / "model.h")
    (folder / "main.c").write_text(f'#include "model.h"\n{program}')
    libraries = ["-lgcc"] if compiler[0] == THUMB[0] else ["-lm"]
    subprocess.run([*compiler, "main.c", "-o", "main", *libraries], cwd=folder, check=True)
    return folder / "main"


def sections(compiler, program):
    """The bytes of text, of data, and of zeroed RAM."""
    printed = subprocess.check_output([compiler[0].replace("gcc", "size"), program])
    return [int(field) for field in printed.split()[6:9]]


def thumb_bytes(model, folder):
    return sum(sections(THUMB, link(THUMB, model, _CALLER % "void _start", folder))[:2])


def float_bytes(model, call, folder, single=False):
    """The Cortex-M0 program that makes a call on `row` and `cells`."""
    declared = "ateam_real row[ATEAM_COLUMNS]; int16_t cells[ATEAM_COLUMNS]; volatile int result;"
    program = f"{declared}\nvoid _start(void) {{ {call}; for (;;); }}\n"
    compiler = [*THUMB, *["-DATEAM_FLOAT"] * single]
    return sum(sections(THUMB, link(compiler, model, program, folder))[:2])


def avr_bytes(model, folder):
    """Flash, and static RAM beyond the caller's own."""
    text, data, zeroed = sections(AVR, link(AVR, model, _CALLER % "int main", folder))
    return text + data, data + zeroed - 2 * len(model.schema.features) - 4


def as_cells(model, values):
    return np.nan_to_num(cells_of(model.ensemble.cells, values), nan=GAP_CELL).astype("<i2")


def run_on_host(model, cells, folder):
    compiler = ["gcc", *WARNINGS, "-O1", "-fsanitize=undefined", "-fno-sanitize-recover"]
    printed = subprocess.check_output(link(compiler, model, _HOST, folder), input=cells.tobytes())
    return list(map(int, printed.split()))


def run_as_thumb(model, cells, folder):
    (folder / "cells").write_bytes(cells.tobytes())
    program = link(THUMB, model, _LINUX_ON_ARM, folder)
    with open(folder / "cells") as given:
        return np.frombuffer(
            subprocess.check_output(["qemu-arm", program], stdin=given), "<i4"
        ).tolist()


def run_on_avr(model, rows, folder):
    """`ateam_predict_int` of cells, or `ateam_label` of floats. The rows go into the flash."""
    kind, function = ("int16_t", "predict_int") if rows.dtype.kind == "i" else ("double", "label")
    found, step = [], max(1, 16_000 // rows[:1].nbytes)
    for start in range(0, len(rows), step):
        lists = (", ".join(map(repr, row)) for row in rows[start : start + step].tolist())
        text = ", ".join(f"{{{row}}}" for row in lists).replace("nan", "NAN")
        sketch = _SKETCH % {"type": kind, "rows": text, "function": f"ateam_{function}"}
        command = ["simavr", "-m", "atmega328p", "-f", "16000000", link(AVR, model, sketch, folder)]
        printed = subprocess.check_output(command, stderr=subprocess.STDOUT, text=True, timeout=60)
        found += re.findall(r"(-?\d+) (\d+) (\d+)\.", printed)
    results, eights, stack = np.array(found, np.int64).T
    return OnAvr(results.tolist(), 8 * int(eights.max()), int(stack.max()))
