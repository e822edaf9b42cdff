"""Writes sums.txt into a directory. Each line has the bits of a sum and then of its values, in hex.

The sums are taken in exact fractions, and rounded once.
"""

import math
import random
import struct
import sys
from fractions import Fraction
from pathlib import Path

MOST = sys.float_info.max
LEAST = 5e-324
random.seed(1)


def rounded_sum(values):
    total = sum(map(Fraction, values))
    try:
        return float(total)
    except OverflowError:
        return math.inf if total > 0 else -math.inf


def spread(count, lowest, highest):
    exponents = (random.randint(lowest, highest) for _ in range(count))
    return [math.ldexp(random.uniform(-1, 1), exponent) for exponent in exponents]


def cases():
    yield [random.uniform(-1, 1) * 10.0 ** random.randint(-6, 6) for _ in range(1000)]
    # Near overflow, and near the subnormal numbers.
    yield [MOST, MOST, -MOST]
    yield [MOST] * 6000 + [-MOST] * 6000 + [LEAST]
    yield [MOST, MOST]
    yield [MOST, 2.0**970]
    yield [MOST, 2.0**970, -LEAST]
    yield [LEAST] * 7000
    yield [sys.float_info.min, -LEAST]
    # Ties and near ties, at every position within a digit.
    for exponent in [*range(-1022, -940), *range(0, 66), 1023]:
        one, half_unit = 2.0**exponent, 2.0 ** (exponent - 53)
        yield [one, half_unit]
        yield [one, 2 * half_unit, half_unit]
        yield [one, half_unit, LEAST]
        yield [one, -half_unit / 2, -LEAST]
    # Two values at every distance around the most that one round takes.
    for distance in range(500, 720, 3):
        yield [2.0**300 / 3, -(2.0**300) / 3, -(2.0 ** (300 - distance)) / 3, 2.0 ** (300 - distance) / 7]
    # Enough of one exponent to overflow its integer.
    yield [random.uniform(1, 2) for _ in range(30000)]
    for lowest, highest in [(-1074, 1020), (-1074, -1000), (-30, 30), (900, 1010)]:
        for count in [3, 1024, 1025, 1026, 6000]:
            values = spread(count, lowest, highest)
            yield values
            yield values + [-value for value in values[1:]]


with open(Path(sys.argv[1]) / "sums.txt", "w") as file:
    for case in cases():
        for values in [case, [-value for value in case]]:
            print(*(struct.pack(">d", value).hex() for value in [rounded_sum(values), *values]), file=file)
