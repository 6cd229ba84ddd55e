"""The order in which the ways to move an object are tried."""

from prism_planner.guide.branches import Fault
from prism_planner.guide.lookahead import LAST_RESORTS
from prism_planner.scene.state import State
from prism_planner.tasks.steps import carrying, transfers
from prism_planner.tasks.steps.carrying import Errand, Way
from prism_planner.tasks.steps.search import Search, Ways

OFFERED, PARTLY = 10, 4  # ways that serve all of an errand, and that serve its first steps


def ways(search: Search, index: int, now: State) -> Ways:
    """One hold for all of an errand if there is one, or for its first steps, and otherwise a change of hold."""
    work = yield from carrying.errand(search, index, now)
    if isinstance(work, Fault):
        yield work
        return
    yield from _by_any_means(search, work._replace(fussy=True), now)
    yield from _by_any_means(search, work, now)
    # What has turned in the fingers may have no way on from there, and yet have one once it is taken anew.
    if now.holding.any() and search.has_missed(now.subject):
        yield from (way for way in transfers.setting_down(search, index, now, True) if not isinstance(way, Fault))


def _by_any_means(search: Search, work: Errand, now: State) -> Ways:
    index, whole, partly = work.first, list[Way](), list[Way]()

    def offered(way: Way, level: bool) -> Ways:
        last = work.last if len(way.goals) == len(work.places) else ([index, *(each.step for each in way.goals)])[-1]
        # A step that lets go is looked at again, to see that it has worked.
        yield (
            yield from carrying.choice(
                search, index, now, way, last if way.goals and way.goals[-1].rests else search.after(last), level
            )
        )

    batch = list[Way]()
    for way in carrying.ways_to_do(search, work, now):
        if not isinstance(way, Way):
            yield way
        elif len(way.goals) < len(work.places):
            partly.append(way)
        else:
            batch.append(way)
        # The first that serves is seldom the best, once its goals count too.
        if batch and (len(batch) == 4 or batch[0].cost < batch[0].hold.cost + 0.8):
            whole, some, batch = whole + batch, sorted(batch, key=lambda each: each.cost), []
            for each in some:
                yield from offered(each, True)
        if len(whole) >= OFFERED:
            break
    for each in sorted(batch, key=lambda each: each.cost):
        yield from offered(each, True)
    yield LAST_RESORTS
    for each in sorted(whole + batch, key=lambda each: each.cost)[: PARTLY * (not now.riders)]:
        yield from offered(each, False)
    yield LAST_RESORTS
    for each in sorted(partly, key=lambda each: -len(each.goals))[:PARTLY]:
        yield from offered(each, True)
    yield LAST_RESORTS
    level = all(each[2] @ now.pose.rotation[2] > 0.9 for each in work.rotations) and not now.holding.any()
    first = work._replace(last=index, places={key: each for key, each in work.places.items() if key == index})
    changes = [transfers.regrasps(search, first, now, False), transfers.handovers(search, first, now)]
    for change in (*changes[:: 1 if level or now.riders else -1], transfers.regrasps(search, first, now, True))[
        : 1 if now.riders else 3
    ]:
        yield from change
        yield LAST_RESORTS
