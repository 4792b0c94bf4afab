"""The random stream in plain Python: each lineage is followed alone to its speciation, with no merging."""

import itertools
from collections import Counter
from fractions import Fraction

from driftkernels.coalescence.step import WAIT

WORD = 2**32 - 1


def philox(counter, key, rounds=7):
    (a, b, c, d), (k0, k1) = counter, key
    for _ in range(rounds):
        left, right = a * 0xD2511F53, c * 0xCD9E8D57
        a, b, c, d = right >> 32 ^ b ^ k0, right & WORD, left >> 32 ^ d ^ k1, left & WORD
        k0, k1 = k0 + 0x9E3779B9 & WORD, k1 + 0xBB67AE85 & WORD
    return a, b, c, d


def chain(draw, fresh):
    a, b, c, d = philox((draw & WORD, draw >> 32, fresh & WORD, fresh >> 32), (0x85A308D3, 0x243F6A88))
    return b << 32 | a, d << 32 | c


def below(bits, bound):
    return (bits >> 1) * bound >> 63


def wait(bits):
    value = 0
    for coefficient in reversed(WAIT):
        value = (value + coefficient) * bits >> 32
    return value >> 10


def rings(seed, replicate, slot, shift, now):
    """The tick and the four words of each of a slot's rings from `now` on, counted over all eras."""
    x, y, level = slot
    for window in itertools.count(now >> 22 + shift):
        era, within = divmod(window, 2 ** (40 - shift))
        k0, k1, *_ = philox((replicate, 0, era & WORD, era >> 32), (seed & WORD, seed >> 32), rounds=10)
        place, key = (x & WORD, y & WORD ^ level >> 32 << 24, level & WORD), (k0, k1 ^ within >> 24)
        a, b, c, d = philox((*place, within // 64 * 64 << 8 & WORD), key)
        another, point, number = ((a & b) << 32 | c & d) >> 63 - within % 64 & 1, 0, 1
        while another:
            words = philox((*place, within << 8 & WORD | number), key)
            point, number = point + wait(words[0]), number + 1
            if point < 2**22 and (window << 22) + point << shift >= now:
                yield (window << 22) + point << shift, words
            another = point < 2**22 and words[0] % 4 == 0


def species_of(rules, speciation, seed, replicate, slot):
    chance, now = round(Fraction(speciation) * 2**63), 0
    while True:
        rate, leaving, per_level, halvings = rules.rates(*slot[:2])
        speciate = rate * chance >> 63
        leave = speciate + (leaving * (2**63 - chance) >> 63)
        total = leave + (per_level * (2**63 - chance) >> 63) * slot[2]
        shift = min(63 - (max(total, 2) - 1).bit_length() + halvings, 34)
        for tick, words in rings(seed, replicate, slot, shift, now):
            a, b, c, d = words
            drawn, now = (b << 32 | d) >> shift + 1 - halvings, tick + 1
            if drawn < total:
                break
        if drawn < speciate:
            return slot, now
        if drawn < leave:
            slot = rules.move(*slot[:2], a << 32 | b, c << 32 | d)
        else:
            slot = *slot[:2], below(c << 32 | d, slot[2])


def community(rules, cells, speciation, seed, replicate):
    """Rows of (y, x, first individual of the species, count), for cells given as (x, y, individuals)."""
    labels, counts = {}, Counter()
    slots = [(int(x), int(y), level) for x, y, count in cells for level in range(count)]
    for individual, slot in enumerate(slots):
        label = labels.setdefault(species_of(rules, speciation, seed, replicate, slot), individual)
        counts[slot[1], slot[0], label] += 1
    return sorted((*key, count) for key, count in counts.items())


class NetworkRules:
    def __init__(self, tables):
        self.cells, self.exits, self.width = tables.cells.tolist(), tables.exits.tolist(), int(tables.width)

    def rates(self, x, y):
        return self.cells[y * self.width + x][:4]

    def move(self, x, y, draw, fresh):
        first, count = self.cells[y * self.width + x][6:]
        column, remainder = divmod(fresh * count, 2**64)
        keep, own, other = self.exits[first + column]
        y, x = divmod(own if remainder >> 32 < keep else other, 2**32)
        return x, y, below(chain(draw, fresh)[0], self.cells[y * self.width + x][5])


class TorusRules:
    """For demes of one and a sigma of at least one."""

    def __init__(self, tables):
        self.alias = tables.kernel.any_step.tolist()

    def rates(self, x, y):
        return 2**62, 2**62, 0, 0

    def move(self, x, y, draw, fresh):
        return x + self._step(fresh & WORD), y + self._step(fresh >> 32), 0

    def _step(self, bits):
        column, remainder = divmod(bits * len(self.alias), 2**32)
        keep, other = divmod(self.alias[column], 2**32)
        return (column if remainder < keep else other) - len(self.alias) // 2
