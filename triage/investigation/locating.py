"""The first step: find the test on main, and see whether it can be tried here."""

from dataclasses import replace
from typing import Any

from triage.case import Case
from triage.investigation.ci_options import replay_of
from triage.investigation.ci_setup import like_ci
from triage.investigation.context import Context
from triage.investigation.dossier import Conclusion, Dossier, Request, Sighting, Target
from triage.investigation.hardware import families_needed
from triage.investigation.sightings import seen_in_ci
from triage.investigation.stages import Event
from triage.issues.model import DisabledTest
from triage.jobs.arms import Arm
from triage.jobs.experiments import Device, ListDevices
from triage.jobs.options import is_filter
from triage.jobs.trials import Conditions, Trial
from triage.repair.reenabling import also_cited, skips_of
from triage.reports.machines import not_generated
from triage.source.excerpts import excerpt_of
from triage.source.locate import awaits_device, candidate_files, matching_ids, other_device
from triage.source.names import is_doctest, is_written_only
from triage.source.skips import skips_citing
from triage.store.investigations import Step


def locate(context: Context, dossier: Dossier) -> Step:
    request = dossier.request
    main = context.drafts.at(request.main)
    anywhere = like_ci(request, main, context.workplace.profile, None)
    if request.test is None:
        return Step(Event.NOTHING_FAILED, "there is no issue", {"target": Target(anywhere)})
    sighting = seen_in_ci(request, context.drafts)
    facts: dict[str, Any] = {"sighting": sighting} if sighting else {}
    logged = (sighting.failure.test or sighting.failure.file or "") if sighting else ""
    logged_file = logged.partition("::")[0]
    test = replace(request.test, file=logged_file) if logged_file in main.paths else request.test
    files = candidate_files(main, test)
    needed = families_needed(request) if files else ()
    family = context.workplace.family
    ask = bool(needed) if family is None else bool(files) and family != "cpu"
    devices = context.bench.run(ListDevices(anywhere.python)).devices if ask else ()
    found: Target | Conclusion
    if needed and not any(device.family in needed for device in devices):
        found = Conclusion("needs-hardware", " or ".join(needed), retry=True)
    else:
        found = _collect(context, request, test, files, sighting, devices)
    if isinstance(found, Conclusion):
        named = "::".join(filter(None, (*files[:1], test.suite, test.name)))
        target = Target(anywhere, excerpt=excerpt_of(main, named) if files else None)
        return without_a_failure(request, found, facts | {"target": target})
    return Step(Event.LOCATED, f"found {found.plain.target}", facts | {"target": found})


def without_a_failure(request: Request, conclusion: Conclusion, facts: dict[str, Any]) -> Step:
    reason = ": ".join(filter(None, (conclusion.outcome, conclusion.reason)))
    event = Event.NOTHING_FAILED if request.submission else Event.CONCLUDED
    return Step(event, reason, facts | {"conclusion": conclusion})


def _listing(context: Context, plain: Conditions, file: str, sighting: Sighting | None) -> Trial:
    case = Case(
        plain,
        sighting.expected if sighting else None,
        context.workplace,
        context.drafts,
        context.bench,
    )
    # Unless a skip cites the issue, one listing serves every investigation of the file.
    lift = tuple(i for i in plain.lift if skips_citing(case.main, i.repository, i.number))
    listing = Arm("listing the tests", replace(plain, files=(file,), collect_only=True, lift=lift))
    logged = (sighting.failure.test or "") if sighting else ""
    if logged.startswith(f"{file}::") and context.workplace.limits.parallel_runs > 1:
        # Nearly every diagnosis needs this run, and a core is idle while the libraries load.
        case.compare(listing, Arm("alone", replace(plain, target=logged, fresh=True)))
    return case.trial(listing.label, listing.conditions)


def _with_usable_options(
    context: Context, plain: Conditions, file: str, sighting: Sighting | None
) -> Conditions:
    """Without the options under which the file's tests cannot be collected here.

    Such an option belongs to a missing plugin, or turns a warning that CI never got into an error.
    """
    if not plain.options or (sighting and sighting.failure.subject == file):
        return plain

    def collects(options: tuple[str, ...]) -> bool:
        # A fork does not see the warnings of the libraries that were imported before it.
        fresh = plain.fresh or any(map(is_filter, options))
        trying = replace(plain, options=options, fresh=fresh)
        return not _listing(context, trying, file, None if fresh else sighting).problem

    if collects(plain.options) or not collects(()):
        return plain
    usable: tuple[str, ...] = ()
    # Last first, since a later filter can make an exception to an earlier one.
    for option in reversed(plain.options):
        if collects((option, *usable)):
            usable = (option, *usable)
    return replace(plain, options=usable)


def _collect(
    context: Context,
    request: Request,
    test: DisabledTest,
    files: list[str],
    sighting: Sighting | None,
    devices: tuple[Device, ...],
) -> Target | Conclusion:
    main, ended = context.drafts.at(request.main), Conclusion("test-gone")
    for file in files:
        wanted = like_ci(request, main, context.workplace.profile, file)
        plain = _with_usable_options(context, wanted, file, sighting)
        trial = _listing(context, plain, file, sighting)
        if plain.framework == "unittest" and not matching_ids(test, trial.collected):
            plain = replace(plain, framework="pytest")
            trial = _listing(context, plain, file, sighting)
        if is_doctest(test, file) and not matching_ids(test, trial.collected):
            # CI asked for doctests on a command line that we were not shown.
            plain = replace(plain, options=(*plain.options, "--doctest-modules"))
            trial = _listing(context, plain, file, sighting)
        if ids := matching_ids(test, trial.collected):
            logged = sighting.failure.test if sighting else None
            ids = [logged] if logged and logged in ids else ids
            plain = replace(plain, target=ids[0])
            skips = skips_of(main, plain.lift, ids[0])
            ci = request.evidence.environment
            withheld = set(ci.variables) - set(plain.variables)
            return Target(
                plain,
                tuple(ids[1:]),
                devices,
                tuple(sorted(withheld - {"PYTHONPATH", "PYTHONHASHSEED", "PYTEST_ADDOPTS"})),
                tuple(f"{skip.file}:{skip.line}" for skip in skips),
                trial.build,
                trial.sandboxed,
                excerpt_of(main, ids[0]),
                replay_of(ci, request.evidence.failure, main, file).left_out,
                tuple(option for option in wanted.options if option not in plain.options),
                also_cited(main, plain.lift, skips),
            )
        if ended.outcome == "test-gone":
            ended = _why_missing(test, file, main.read(file) or "", trial, devices)
    return ended


def _why_missing(
    test: DisabledTest, file: str, source: str, listing: Trial, devices: tuple[Device, ...]
) -> Conclusion:
    if listing.problem:
        return Conclusion("blocked", listing.problem, retry=True)
    family = other_device(test, listing.collected)
    # ROCm's tests also say `cuda`.
    fitting = [d for d in devices if family in (None, d.family, d.family.replace("rocm", "cuda"))]
    if family and not fitting:
        return Conclusion("needs-hardware", family, retry=True)
    # The cards were listed outside the sandbox, and before `prepare` installed anything.
    if fitting and awaits_device(test, listing.collected, source):
        return Conclusion("blocked", not_generated(family, file), retry=True)
    if is_written_only(test, listing.collected, source):
        reason = f"{file} defines {test.name}, but pytest does not collect it here"
        return Conclusion("blocked", f"{reason}; check the conditions around it", retry=True)
    return Conclusion("test-gone")
