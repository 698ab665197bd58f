"""Small sizes that can stand in for a call's real ones."""

import heapq
import itertools
import math
from collections.abc import Collection, Iterable, Iterator, Sequence

SizeMap = dict[int, int]

# Sizes up to this are kernel widths and the like, which are small already.
_LARGEST_KEPT = 3
_FRESH_CHOICES = 3
# A window of up to 7 with a stride of up to 4 gives `size = stride * windows + offset`.
_STRIDES = range(1, 5)
_OFFSETS = range(-6, 7)


def size_maps(
    sizes: Iterable[int], multiples: Collection[tuple[int, int]], ranks: int
) -> Iterator[SizeMap]:
    """Maps from real to small sizes, roughly the smallest first.

    Each keeps the order of the sizes, and so which are equal; what each has in common with `ranks`
    and whether it reaches that; and that `(a, b)` in `multiples` has b a multiple of a. Which
    products and sums matter is for the kernel to say, so maps come both with and without them.
    """
    order = sorted(set(sizes))
    frontier: list[tuple[float, tuple[int, ...]]] = [(0.0, ())]
    while frontier:
        excess, chosen = heapq.heappop(frontier)
        known = dict(zip(order, chosen, strict=False))
        if len(chosen) == len(order):
            yield known
            continue
        options = _stand_ins(order[len(chosen)], known, multiples, ranks)
        for option in options:
            # Measured against the best choice, so that a longer map does not count as a larger one.
            cost = math.log(option / options[0]) if option else 0
            heapq.heappush(frontier, (excess + cost, (*chosen, option)))


def _stand_ins(
    size: int, known: SizeMap, multiples: Collection[tuple[int, int]], ranks: int
) -> Sequence[int]:
    if size <= _LARGEST_KEPT:
        return [size]
    least = max(max(known.values(), default=0) + 1, 2, min(size, ranks))
    step = math.lcm(*(known[a] for a, b in multiples if b == size))

    def suits(small: int) -> bool:
        alike = math.gcd(small, ranks) == math.gcd(size, ranks)
        return least <= small <= size and small % step == 0 and alike

    fresh = itertools.islice(filter(suits, range(step, size + 1, step)), _FRESH_CHOICES)
    # The size itself is the last resort, for sizes that are equal by chance and tied to others.
    return sorted({size, *fresh, *filter(suits, _by_arithmetic(size, known))})


def _by_arithmetic(size: int, known: SizeMap) -> Iterator[int]:
    """What `size` becomes under each way in which smaller sizes make it up."""
    parts = [part for part in known if part > 1]
    for count in (2, 3, 4):
        for group in itertools.combinations_with_replacement(parts, count):
            if math.prod(group) == size:
                yield math.prod(known[part] for part in group)
            if sum(group) == size:
                yield sum(known[part] for part in group)
    for part, stride in itertools.product(parts, _STRIDES):
        if size - stride * part in _OFFSETS:
            yield size + stride * (known[part] - part)
