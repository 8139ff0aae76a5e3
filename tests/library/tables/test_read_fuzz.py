"""A damaged file gives a table or an InputError, and a table's rows can be found again."""

import random

import pytest
from numpy.testing import assert_array_equal

from ateam import InputError, read_table
from ateam.tables.new_rows import read_new_rows
from ateam.tables.write import write_rows

ROUNDS = 120
NUMBERS = "a,b,c,class\n" + "".join(f"{n * 7 % 11}.5,{n % 3},-{n}e2,{n % 2}\n" for n in range(12))
WORDS = "a,b,c,class\n" + '1.5,"x, y",2020-01-01,p\n2,z,,q\n?,"say ""x""",2020-01-02,p\n' * 4
SEEDS = {
    "csv": WORDS,
    "tsv": WORDS,
    "txt": NUMBERS.replace(",", " "),
    "data": NUMBERS.replace(",", ";").replace(".", ",").partition("\n")[2],
    **dict.fromkeys(["arff", "dat", "xlsx", "parquet", "csv.gz"], WORDS),
    "libsvm": NUMBERS,
}
PIECES = [bytes([byte]) for byte in b"\"',;\t \r\n\0\xff{}%#@?:\\-.09\x0c\x1a"]
PIECES += [b"1e999", b"9" * 30, b"\n\n", b'""', b"\xef\xbb\xbf", b"\xc2\xa0", b"{9 1}", b"nan"]


def damage(content, rng):
    content = bytearray(content)
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(content) + 1)
        content[at : at + rng.choice([0, 0, 1, 1, 1, 5, 40])] = rng.choice([b"", *PIECES])
    return content[: rng.randrange(len(content) + 1)] if rng.random() < 0.1 else content


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", SEEDS)
def test_damaged_files(save, tmp_path, kind):
    path, copy = tmp_path / f"seed.{kind}", tmp_path / f"copy.{kind}"
    write_rows(read_table(save(SEEDS[kind])), range(12), path)
    content, rng, refused = path.read_bytes(), random.Random(kind), 0
    for _ in range(ROUNDS):
        path.write_bytes(damage(content, rng))
        try:
            table = read_table(path)
        except InputError as error:
            assert str(error).startswith(str(path)) and str(error).isprintable()
            refused += 1
            continue
        write_rows(table, range(len(table)), copy)
        try:
            rows = read_new_rows(copy, table.schema, header=table.source.has_header)
        except InputError:
            continue  # with fewer lines to go by, a damaged file may be ambiguous
        if kind in ("csv", "tsv", "arff", "libsvm"):
            assert_array_equal(rows.y, table.y, repr(path.read_bytes()))
    assert refused
