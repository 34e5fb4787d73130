"""A host node sees and changes the real fields, globals and containers, and the code after it sees what it did."""

import enum
from collections import Counter, deque
from dataclasses import dataclass, field
from types import ModuleType

import numpy as np
import pytest
from kit import assert_agree

from offload import CompileError, host, parallel_loop, section, task

STEP, COUNT, LIMITS, AXIS, NAME = 1.0, 2, (0.0, 1), 0, "a"
GRID = np.zeros(4)
WORLD = None
settings = ModuleType("settings")


class Phase(enum.Enum):
    WARM, RUN = 1, 2


@dataclass
class Body:
    x: float
    v: float = 1.0


@dataclass
class World:
    t: float = 0.0
    n: int = 0
    phase: Phase = Phase.WARM
    u: np.ndarray = field(default_factory=lambda: np.arange(4.0))
    v: np.ndarray = field(default_factory=lambda: np.ones(4))
    rates: dict = field(default_factory=lambda: {"lr": 1.0, "every": 2, "log": []})
    weights: list = field(default_factory=lambda: [1.0, 2.0, 3.0])
    mixed: list = field(default_factory=lambda: [1, 2.0])
    bodies: list = field(default_factory=lambda: [Body(0.0), Body(5.0)])
    rows: list = field(default_factory=lambda: [np.zeros(2) for _ in range(40)])
    counts: Counter = field(default_factory=lambda: Counter([1]))
    seen: list = field(default_factory=list)
    gain = 1.0
    shelf = deque()

    def advance(self):
        self.t += 0.25

    @host
    def tick(self):
        self.n += 1
        self.advance()


@host
def run(action):
    action()


def reset():
    global STEP, COUNT, LIMITS, AXIS, NAME, GRID, WORLD, double
    STEP, COUNT, LIMITS, AXIS, NAME, GRID, WORLD, double = 1.0, 2, (0.0, 1), 0, "a", np.zeros(4), World(), twice
    World.gain, settings.scale, World.shelf = 1.0, 1.0, deque([WORLD.v])
    return WORLD


def twice(x):
    return 2 * x


double = twice
FOLLOWED, REFUSED = [], []


def around(cases, action):
    """The section gets the world, and `step`, a host node that does `action` and is given nothing."""

    def add(body):
        cases.append(pytest.param(body, action, id=body.__name__))
        return body

    return add


def halve():
    global STEP, COUNT, LIMITS
    STEP, COUNT, LIMITS = STEP / 2, COUNT + 1, (LIMITS[0] - 1, LIMITS[1] * 2)


@around(FOLLOWED, halve)
def globals_in_a_loop(w, step):
    total = 0.0
    for _ in range(3):
        for i in parallel_loop(4):
            w.u[i] += STEP
        for k in range(COUNT):
            total += k + LIMITS[0] * LIMITS[1]
        step()
    return total, np.zeros(COUNT)


@around(FOLLOWED, halve)
def on_one_path(w, step):
    before = STEP
    if w.u[1] > 0:
        step()
    if w.u[0] > 0:
        step()
    return before, STEP


@around(FOLLOWED, lambda: globals().update(STEP=8.0, COUNT=5))
def by_a_computed_name(w, step):
    step()
    return STEP, COUNT


def rescale():
    settings.scale *= 3
    World.gain += 1


@around(FOLLOWED, rescale)
def attributes_of_modules_and_classes(w, step):
    step()
    return settings.scale, World.gain, w.gain


@around(FOLLOWED, lambda: WORLD.seen.append((WORLD.t, WORLD.n, WORLD.u.tolist())))
def fields_are_shown(w, step):
    for _ in range(3):
        w.t += 1.0
        w.u, w.v = w.v + w.u, w.u
        step()
        w.n += 1


@around(FOLLOWED, lambda: WORLD.advance())
def through_a_method(w, step):
    while w.t < 1:
        step()
        w.tick()
    return w.n, w.t


@around(FOLLOWED, lambda: setattr(WORLD, "n", 100))
def the_last_write_stays(w, step):
    step()
    if w.u[0] > 0:
        w.n = 5


def go():
    WORLD.phase = Phase.RUN


@around(FOLLOWED, go)
def a_member_of_an_enum(w, step):
    before = w.phase
    step()
    return before is Phase.WARM, w.phase is Phase.RUN


def swap():
    WORLD.u, WORLD.v = WORLD.v, WORLD.u


@around(FOLLOWED, swap)
def arrays_that_are_swapped(w, step):
    for _ in range(3):
        for i in parallel_loop(4):
            w.u[i] += w.v[i]
        step()
    return w.u.sum()


@around(FOLLOWED, swap)
def an_array_that_is_swapped_away_and_back(w, step):
    w.u = w.v * 3
    step()
    step()
    return w.u.sum()


def refine():
    global GRID
    WORLD.seen.append(GRID)
    GRID = np.repeat(GRID, 2)


@around(FOLLOWED, refine)
def an_array_that_is_replaced(w, step):
    for _ in range(3):
        old = GRID
        step()
        old[0] -= 7
        for i in parallel_loop(len(GRID)):
            GRID[i] += i


def decay():
    WORLD.rates["lr"] /= 2
    WORLD.rates["every"] += 1
    WORLD.rates["log"].append(0)
    WORLD.weights[2] *= 10
    WORLD.mixed[1] += 1


@around(FOLLOWED, decay)
def items_of_dicts_and_lists(w, step):
    rates, total = w.rates, 0.0
    for _ in range(2):
        step()
        total += rates["lr"] * rates["every"] + rates.get("lr") + sum(w.weights) + np.array(w.mixed).sum()
    for x in w.weights:
        step()
        total += x
    for x in w.mixed:
        step()
        total += x
    return total


def bounce():
    for body in WORLD.bodies:
        body.v = -body.v if body.x > 1 else body.v
    WORLD.rows[3] += WORLD.rows[2]


@around(FOLLOWED, bounce)
def objects_and_arrays_in_lists(w, step):
    for _ in range(4):
        for body in w.bodies:
            body.x += body.v
        for row in w.rows:
            row += 1.0
        step()


@around(FOLLOWED, lambda: np.negative(World.shelf[0], out=World.shelf[0]))
def an_array_behind_a_class(w, step):
    w.v[:] += 1
    step()
    return w.v * 2


def rename():
    global NAME, double
    NAME, double = "b", abs
    WORLD.weights.append(4.0)


@around(FOLLOWED, rename)
def what_is_not_read_again_may_change_freely(w, step):
    result = double(sum(w.weights)) if NAME == "a" else 0.0
    step()
    return result


@around(FOLLOWED, halve)
def a_global_that_must_be_a_constant(w, step):
    step()
    return w.u.reshape(2, 2).sum(axis=AXIS) * STEP


@around(FOLLOWED, lambda: WORLD.seen.append(WORLD.t))
def a_field_that_is_put_back(w, step):
    old = w.t
    w.t = 5.0
    step()
    w.t = old


def retire():
    WORLD.n, WORLD.u = "done", None


@around(FOLLOWED, retire)
def a_field_that_is_not_read_again_may_change_its_type(w, step):
    w.n += 1
    total = w.u.sum()
    step()
    return total


def measure():
    WORLD.t, WORLD.n = WORLD.u.sum(), WORLD.u.argmax()


@around(FOLLOWED, measure)
def a_number_of_a_related_type(w, step):
    before = (np.float32(0.1) * w.t).dtype == np.float32
    step()
    return before, (np.float32(0.1) * w.t).dtype == np.float32, type(w.n) is int


OTHER = {"lr": 3.0, "every": 1, "log": []}


@around(FOLLOWED, decay)
def one_of_two_dicts(w, step):
    rates = w.rates if w.u[1] > 0 else OTHER
    step()
    return rates["lr"], (lambda lr, **rest: lr)(**w.rates)


@around(FOLLOWED, decay)
def views_of_a_dict(w, step):
    items, total = w.rates.items(), 0.0
    for key, value in items:
        step()
        total += 0 if key == "log" else value
    return total


@around(FOLLOWED, lambda: WORLD.seen.append(WORLD.u.sum()))
def a_task_need_not_declare_what_the_node_reaches(w, step):
    w.u, w.v = w.v, w.u
    with task(ins=[GRID], outs=[GRID]):
        GRID[:] += 1
        step()


@around(REFUSED, decay)
def a_list_that_was_copied(w, step):
    old = w.weights[:]
    step()
    return old[2]


@around(REFUSED, lambda: globals().update(later=1))
def a_new_global(w, step):
    step()
    return later  # noqa: F821


@around(REFUSED, rename)
def a_rebound_helper(w, step):
    step()
    return double(-1)


@around(REFUSED, rename)
def a_string(w, step):
    step()
    return NAME == "a"


@around(REFUSED, rename)
def a_longer_list(w, step):
    step()
    return len(w.weights)


@around(REFUSED, lambda: setattr(WORLD, "t", None))
def another_type(w, step):
    step()
    return w.t


@around(REFUSED, lambda: setattr(WORLD, "fresh", 1))
def a_new_field(w, step):
    step()
    return w.fresh


@around(REFUSED, lambda: setattr(WORLD, "advance", print))
def a_method_that_a_field_hides(w, step):
    step()
    w.advance()


@around(REFUSED, lambda: setattr(WORLD, "u", WORLD.v[::-1]))
def a_view_of_another_array(w, step):
    step()
    return w.u + w.v


@around(REFUSED, lambda: WORLD.rates.pop("lr"))
def a_removed_key(w, step):
    step()
    return w.rates["lr"]


@around(REFUSED, lambda: WORLD.bodies.reverse())
def objects_that_change_places(w, step):
    first = w.bodies[0]
    step()
    return first.x


@around(REFUSED, lambda: WORLD.counts.update([1]))
def a_subclass_of_dict(w, step):
    step()
    return w.counts[1]


def outcome(function, action):
    world = reset()
    return repr((function(world, host(action)), world, GRID, STEP))


@pytest.mark.parametrize(("body", "action"), FOLLOWED)
def test_followed(body, action, offload_target):
    compiled, want = section(body).on(offload_target), outcome(body, action)
    assert outcome(compiled, action) == want


@pytest.mark.parametrize(("body", "action"), REFUSED)
def test_a_change_that_cannot_be_followed_is_an_error(body, action):
    with pytest.raises(CompileError, match=r"(?s)(changed|removed) .*step\(\).*fix: "):
        outcome(section(body), action)


def test_a_closure_changed_through_a_callback(offload_target):
    level = 1

    def lift():
        nonlocal level
        level += 1
        GRID[:] += 1

    def body(w, action):
        GRID[:] += level
        run(action)
        return GRID * level

    compiled = section(body).on(offload_target)
    assert [compiled(reset(), lift).tolist() for _ in range(2)] == [[4.0] * 4, [9.0] * 4]


def test_a_recursive_helper_sees_what_has_changed():
    def depth(w, n):
        return STEP + w.t if n == 0 else 1 + depth(w, n - 1)

    def body(w, step):
        first = depth(w, 2)
        step()
        second = depth(w, 2)
        w.t = 7.0
        return first, second, depth(w, 2)

    assert outcome(section(body).on("cpu"), halve) == outcome(body, halve)


def giving(value, annotation):
    def give():
        return value

    give.__annotations__["return"] = annotation
    return host(give)


@pytest.mark.parametrize(
    ("value", "annotation"),
    [
        *((value, float) for value in (0, 2**60 + 1, 0.1, np.float64(0.1), np.float32(0.1), np.int64(3))),
        *((value, int) for value in (True, 200, np.int64(200), np.uint8(200))),
        (np.True_, bool),
        (0.5, np.float64),
        (2, complex),
        (3, int | None),
    ],
)
def test_a_result_arrives_whole(value, annotation):
    give = giving(value, annotation)

    def body(single, pixels):
        x = give()
        return f"{x!r} {x + single[0]!r} {x + x!r} {x == 2**60}"

    arguments = np.ones(1, np.float32), np.ones(1, np.uint8)
    with np.errstate(over="ignore"):
        assert section(body)(*arguments) == body(*arguments)


@pytest.mark.parametrize(
    ("value", "annotation"), [(0.5, int), (2**70, float), (1, None), (1e-60, np.float32), ([1, 2], tuple[int, int])]
)
def test_a_result_is_never_cast(value, annotation):
    give = giving(value, annotation)
    with pytest.raises(CompileError, match="annotation does not give"):
        section(lambda: give())()


def test_an_unannotated_result_is_not_taken_for_none():
    @host
    def pick(a):
        return a[0]

    def store(a):
        a[1] = pick(a)

    for body in (store, lambda a: 2 in pick(a), lambda a: pick(a) is None):
        assert_agree(section(body), body, (np.arange(2.0),), errors=(TypeError,))


def test_text_shows_the_state_of_its_time():
    @section
    def describe(body, a):
        before = f"{a}"
        a[0], body.x = 3, 2.0
        return before, f"{body}"

    assert describe(Body(0.0), np.zeros(1)) == ("[0.]", "Body(x=2.0, v=1.0)")


def test_kept_text_of_an_object_that_changes_is_refused(capsys):
    def show(body, moves):
        before = f"{body}"
        if moves is not None:
            body.x = 2.0
        print(before)

    section(show)(Body(0.0), None)
    assert capsys.readouterr().out == "Body(x=0.0, v=1.0)\n"
    with pytest.raises(CompileError, match="what it shows may change"):
        section(show)(Body(0.0), True)


def test_print_shows_what_was_set(capsys):
    @section
    def move(bodies):
        bodies[0].x += 2
        print(bodies)

    move([Body(0.0)])
    assert capsys.readouterr().out == "[Body(x=2.0, v=1.0)]\n"
