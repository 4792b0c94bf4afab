"""The random stream in plain Python: each lineage is followed alone to its speciation, with no merging."""

import math
from collections import Counter
from fractions import Fraction

WORD = 2**32 - 1
POISSON = [int(2**32 * math.exp(-1) * sum(1 / math.factorial(n) for n in range(k + 1))) for k in range(12)]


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


def rings(seed, replicate, slot, shift, window):
    """The tick and the 128 bits of each ring of a window, counted over all eras."""
    era, within = divmod(window, 2 ** (38 - shift))
    k0, k1, *_ = philox((replicate, 0, era & WORD, era >> 32), (seed & WORD, seed >> 32), rounds=10)
    x, y, level = slot

    def words(purpose):
        counter = x & WORD, y & WORD ^ level >> 32 << 24, level & WORD, within << 8 & WORD | purpose
        return philox(counter, (k0, k1 ^ within >> 24))

    count, a, b, c = words(0)
    points = [a >> 8, b >> 8, c >> 8, (a & 255) << 16 | (b & 255) << 8 | c & 255]
    number = sum(count > threshold for threshold in POISSON)
    points = points[:number] + [words(64 + extra)[0] >> 8 for extra in range(4, number)]
    for point, ring in sorted((point, ring) for ring, point in enumerate(points)):
        a, b, c, d = words(1 + ring)
        yield (window << 24) + point << shift, a << 32 | b, c << 32 | d


def species_of(rules, speciation, seed, replicate, slot):
    chance, now = round(Fraction(speciation) * 2**63), 0
    while True:
        rate, leaving, per_level, halvings = rules.rates(*slot[:2])
        speciate = rate * chance >> 63
        leave = speciate + (leaving * (2**63 - chance) >> 63)
        total = leave + (per_level * (2**63 - chance) >> 63) * slot[2]
        shift = min(63 - (max(total, 2) - 1).bit_length() + halvings, 38)
        window = now >> 24 + shift
        ring = next((ring for ring in rings(seed, replicate, slot, shift, window) if ring[0] >= now), None)
        if ring is None:
            now = window + 1 << 24 + shift
            continue
        now, draw, fresh = ring[0] + 1, *ring[1:]
        drawn = draw >> shift + 1 - halvings
        if drawn < speciate:
            return slot, now
        if drawn < leave:
            slot = rules.move(*slot[:2], draw, fresh)
        elif drawn < total:
            slot = *slot[:2], below(fresh, slot[2])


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
