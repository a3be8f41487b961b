"""CI's machine beside ours, and what other machines showed."""

from collections.abc import Iterator

from triage.fleet.demands import devices_wanted
from triage.fleet.machines import USUAL_ARCHITECTURE, Seat, Visit, likeness_of
from triage.investigation.dossier import Dossier
from triage.investigation.hardware import architecture_in, families_needed, same_model
from triage.jobs.experiments import Device
from triage.jobs.spec import Interpreter
from triage.jobs.statistics import LUCK, chance_of_gap
from triage.logs.model import CUT
from triage.reports.document import Block, Grid, Paragraph, code, listed
from triage.text import count

_DEVICES = {"cuda": "CUDA GPU", "rocm": "ROCm GPU", "xpu": "XPU", "mps": "Apple GPU"}
_SYSTEMS = {"linux": "Linux", "macos": "macOS", "windows": "Windows"}
_UNKNOWN = "not known"


def _several(name: str, number: int) -> str:
    if name not in _DEVICES:
        return _SYSTEMS.get(name, name)
    article = "an" if name in ("xpu", "mps") else "a"
    return f"{article} {_DEVICES[name]}" if number == 1 else count(number, _DEVICES[name])


def hardware_needed(dossier: Dossier) -> str:
    """What a `needs-hardware` investigation lacks, such as "2 CUDA GPUs"."""
    request, lacking = dossier.request, dossier.conclusion.reason if dossier.conclusion else None
    ci, file = request.evidence.environment, request.test.file if request.test else None
    number = devices_wanted(file, ci.job_name, ci.runner, ci.variables) if request.seat else 1
    return " or ".join(_several(name, number) for name in (lacking or "").split(" or "))


def runner_wanted(family: str | None, number: int, repository: str | None) -> str:
    if family is None or family == "cpu":
        return f"a runner with an interpreter for {repository or 'its checkout'}"
    return f"a runner with {_several(family, number)}"


def breaks_cards(times: int, last: str | None) -> str:
    return f"a card fell sick {times} times while the test ran, so it may break them; last {last}"


def not_generated(family: str | None, file: str) -> str:
    what = f"no {family.upper()} test for it" if family else "no test of its class"
    return (
        f"the machine has a card, but the tests' PyTorch generated {what} in {file}. Either that "
        "PyTorch cannot use the card (check its build, and the sandbox), or the file no longer "
        "makes such tests"
    )


def _card_words(cards: tuple[Device, ...]) -> str:
    if not cards:
        return "none"
    names = dict.fromkeys(card.model or _DEVICES.get(card.family, card.family) for card in cards)
    # Only the command line runs a test among several models, and cannot tell which it takes.
    name = " or ".join(names)
    return f"{len(cards)} x {name}" if len(cards) > 1 and len(names) == 1 else name


def seat_words(seat: Seat) -> str:
    driver = seat.cards and seat.cards[0].driver
    words = _card_words(seat.cards) if seat.cards else seat.system
    words += f", driver {driver}" if driver else ""
    return words + (f", in {code(seat.placement.image)}" if seat.placement.image else "")


def runs_moved(how: str) -> str:
    return f"These runs were made {how}."


def shows_nothing(how: str) -> str:
    return f"The runs are now made {how}. It does not fail so, and a pass would show nothing."


def cards_of(dossier: Dossier) -> tuple[Device, ...]:
    seen = dossier.target.devices if dossier.target else ()
    needed = families_needed(dossier.request)
    seen = tuple(card for card in seen if card.family in needed) or seen
    return seen or (dossier.request.seat.cards if dossier.request.seat else ())


def _interpreter_of(dossier: Dossier) -> Interpreter | None:
    conditions = dossier.cause.failing.arm.conditions if dossier.cause else None
    conditions = conditions or (dossier.target.plain if dossier.target else None)
    known = dossier.request.interpreters
    return next((each for each in known if conditions and each.path == conditions.python), None)


def _unlike(theirs: str | None, ours: str | None) -> bool | None:
    return theirs != ours if theirs and ours else None


def _python_differs(theirs: str | None, ours: str | None) -> bool | None:
    """Another patch release is not called a difference, nor the same."""
    if not (theirs and ours):
        return None
    logged, own = theirs.split("."), ours.split(".")
    return logged[:2] != own[:2] or (False if logged == own[: len(logged)] else None)


def _rows(dossier: Dossier) -> Iterator[tuple[str, str | None, str | None, bool | None]]:
    """What is compared, CI's, ours, and whether they differ, if that is known."""
    request, ci, seat = dossier.request, dossier.request.evidence.environment, dossier.request.seat
    cards, python = cards_of(dossier), _interpreter_of(dossier)
    labels = seat.labels if seat else ()
    # Machines with other names may still be alike.
    named = (ci.runner or "").strip().lower() in map(str.lower, labels)
    ours = ", ".join(map(code, labels)) or "no label"
    yield "Runner", ci.runner and code(ci.runner), ours, False if named else None
    system = _SYSTEMS.get(ci.system or "")
    ours = "macOS" if request.machine.startswith("Darwin") else "Linux"
    yield "System", system, request.machine, _unlike(system, ours)
    theirs, own = architecture_in(ci), request.architecture
    if {theirs, own} - {None, USUAL_ARCHITECTURE}:
        yield "Architecture", theirs, own, _unlike(theirs, own)
    if cards or ci.card or ci.family not in (None, "cpu"):
        theirs = ci.card or ("none" if ci.family == "cpu" else _DEVICES.get(ci.family or ""))
        if ci.card:
            alike = [same_model(ci.card, card) for card in cards]
            # Several models may start alike.
            sure = all(alike) and not ci.card.endswith(CUT)
            differs = not any(alike) or (False if sure else None)
        else:
            differs = ci.family not in (None, *(card.family for card in cards))
        yield "GPU", theirs, _card_words(cards), differs
    driver = cards[0].driver if cards else None
    if ci.driver or driver:
        yield "Driver", ci.driver, driver if cards else "none", _unlike(ci.driver, driver)
    version = python.version if python else None
    if ci.python or version:
        yield "Python", ci.python, version, _python_differs(ci.python, version)
    if ci.image:
        image = request.placement.image
        yield "Image", code(ci.image), code(image) if image else "none", image != ci.image
    if dossier.target and dossier.target.build.torch_version:
        yield "PyTorch", None, dossier.target.build.torch_version, None


def differences(dossier: Dossier) -> list[str]:
    """The ways in which our machine is known to be unlike CI's."""
    words = {"GPU": "GPU model", "Python": "Python version"}
    return [words.get(name, name.lower()) for name, _, _, differs in _rows(dossier) if differs]


def unlike_ci_words(dossier: Dossier) -> str | None:
    """For a failure that did not occur, where the card, its driver or the processor is not CI's."""
    ci, cards, unlike = (
        dossier.request.evidence.environment,
        cards_of(dossier),
        differences(dossier),
    )
    models = tuple({card.model: card for card in cards}.values())
    if "GPU model" in unlike and ci.card:
        ours = _card_words(models) if cards else "a CPU"
        return f"That was on {ours}, not on CI's {ci.card}, where it may still fail."
    if "architecture" in unlike:
        own, theirs = dossier.request.architecture, architecture_in(ci)
        return f"That was on {own}, not on CI's {theirs}, where it may still fail."
    if ci.card and len(models) > 1:
        return f"That was on {_card_words(models)}, so perhaps not on CI's {ci.card}."
    if "driver" in unlike:
        return (
            f"That was with driver {cards[0].driver}, not CI's {ci.driver}, "
            "with which it may still fail."
        )
    return None


def comparison(dossier: Dossier) -> list[Block]:
    """Nothing until a machine has been chosen."""
    if not dossier.request.machine:
        return []
    rows = list(_rows(dossier))
    if not any(theirs for _, theirs, _, _ in rows):
        text = "Nothing is known of CI's, so it may differ in any way."
    elif unlike := differences(dossier):
        text = f"Ours differs from CI's in its {listed(unlike)}."
    elif any(theirs and differs is None for _, theirs, _, differs in rows):
        text = "No difference from CI's is known."
    else:
        text = "Ours is like CI's in all that the log shows."
    cells = tuple((name, theirs or _UNKNOWN, ours or _UNKNOWN) for name, theirs, ours, _ in rows)
    seat, stand_in = dossier.request.seat, dossier.elsewhere.stand_in
    if seat and seat.image_problem:
        text += f" CI's image could not be used: {seat.image_problem}."
    if stand_in:
        text += f" That machine has since gone, and later runs were on {seat_words(stand_in)}."
    return [Paragraph(text, "Machines."), Grid(("", "CI", "Here"), cells), *_elsewhere(dossier)]


def in_brief(dossier: Dossier) -> str:
    """The same in a line, for a machine that the user chose."""
    request, python = dossier.request, _interpreter_of(dossier)
    torch = dossier.target.build.torch_version if dossier.target else None
    cards = " or ".join(dict.fromkeys(card.model or card.family for card in cards_of(dossier)))
    ours = [request.machine, cards] if cards else [request.machine]
    ours += [f"Python {python.version}"] if python else []
    ours += [f"PyTorch {torch}"] if torch else []
    ci = request.evidence.environment
    driver, version = ci.driver and f"driver {ci.driver}", ci.python and f"Python {ci.python}"
    theirs = ", ".join(filter(None, (ci.runner and code(ci.runner), ci.card, driver, version)))
    text = f"{'Run' if dossier.reproduction else 'Checked'} on {', '.join(ours)}."
    text += f" CI ran on {theirs}." if theirs else ""
    return text + (f" They differ in {listed(unlike)}." if (unlike := differences(dossier)) else "")


def _result_of(visit: Visit, main: str) -> tuple[str, str, str]:
    how = visit.label or "in every way that was tried"
    how += f", at {code(visit.commit[:10])}" if visit.commit != main else ""
    result = visit.problem or f"{visit.failed} of {visit.runs}"
    return seat_words(visit.seat), how, result


def _elsewhere(dossier: Dossier) -> Iterator[Block]:
    if visits := [visit for visit in dossier.elsewhere.visits if visit.runs or visit.problem]:
        rows = tuple(_result_of(visit, dossier.request.main) for visit in visits)
        yield Grid(("Also tried on", "Test run", "Failed"), rows)


def machine_finding(dossier: Dossier) -> Paragraph | None:
    """That it fails on one runner and passes on another, where the runs show it."""
    seat, hit = dossier.request.seat, dossier.reproduction.hit if dossier.reproduction else None
    if seat is None or hit is None:
        return None
    sides = (dossier.cause.failing, hit) if dossier.cause else (hit,)
    visits = [visit for visit in dossier.elsewhere.visits if not visit.failed]
    # Only runs under the same conditions, at the same commit, can be set against each other.
    for here in sides:
        alike, failed, runs = likeness_of(here.arm), here.failed, len(here.runs)
        if passing := [(v.passes[alike], v.seat) for v in visits if v.passes.get(alike)]:
            break
    else:
        return None
    clear = [(n, at) for n, at in passing if chance_of_gap(failed, runs, 0, n) < LUCK]
    there = "; ".join(f"none of {n} on {seat_words(at)}" for n, at in clear or passing)
    text = f"{failed} of {count(runs, 'run')} failed on {seat_words(seat)}, and {there}."
    if not clear:
        return Paragraph(f"{text} That could be luck.", "It may depend on the machine.")
    return Paragraph(text, "It fails on one runner and passes on another.")
