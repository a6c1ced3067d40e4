"""Search round a point where f is not smooth: on a sharp ridge, the edge of a failing region, or a corner.

There, a rise along every axis, or along any few directions, is no evidence of a minimum.
"""

from collections.abc import Generator, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from core.methods.nonsmooth.projection import follow_curved_ridge
from core.methods.nonsmooth.region import Region
from core.methods.nonsmooth.space_dilation import DilationSearch
from core.model.verdict import Evidence

_MAX_VARIABLES = 200  # beyond this, the arithmetic and the calls are out of reach
_SHARE = 0.03  # of the accuracy that is wanted, since the best point may be several tolerances too high
_GAIN_SHARE = 0.1  # of that accuracy: a smaller gain by one search is no reason to restart the other
_FINE_STEP, _COARSE_STEP = 1e-3, 0.1  # of the variables' sizes: within the basin; clear of rounding or noise
_STRETCH = 15  # iterations per variable, after which the search may be crawling along a curved ridge
_PROJECTIONS = 8  # steps at a time; one that needs more is zigzagging between ridges
_ATTEMPTS, _NEARER = 3, 5  # searches that may come to rest higher up, each with a shorter first step
_VISIBLE = 3  # deviations of the noise: a gain that is probably real


class NonsmoothSearch:
    def __init__(self, region: Region, rng: "np.random.Generator", accuracy: float, coarse: bool) -> None:
        """`accuracy` is of the cost. `coarse` says that f is rounded or noisy."""
        self._region, self._rng, self._tolerance = region, rng, _SHARE * accuracy
        self._first_step = _COARSE_STEP if coarse else _FINE_STEP
        self._least_gain = max(_GAIN_SHARE * accuracy, _VISIBLE * region.noise)

    def iterations(self) -> Iterator[Evidence]:
        """What is known after each. The last is `finished`."""
        region, found = self._region, Evidence(self._region.x, self._region.cost)
        for attempt in range(_ATTEMPTS if len(region.x) <= _MAX_VARIABLES else 0):
            search = yield from self._search(self._first_step / _NEARER**attempt)
            found = replace(found, stationary=search.settled, walled=search.walled, singular=search.singular)
            if search.settled or search.singular or search.enclosed:
                break
        yield replace(found, x=region.x, cost=region.cost, finished=True)

    def _search(self, first_step: float) -> Generator[Evidence, None, DilationSearch]:
        """Alternate the two searches, until neither gains on the other."""
        region, search = self._region, None
        while True:
            before = region.cost
            for _ in islice(follow_curved_ridge(region, max(self._tolerance, region.noise)), _PROJECTIONS):
                yield Evidence(region.x, region.cost)
            if search is None or region.cost < before - max(self._least_gain, search.resolution):
                search = DilationSearch(region, self._rng, first_step)
                steps = search.iterations(self._tolerance)
            elif search.ended:
                return search
            for _ in islice(steps, _STRETCH * (len(region.x) + 1)):
                yield Evidence(region.x, region.cost)
            if search.ended and region.cost > search.first_cost - self._least_gain:
                return search
