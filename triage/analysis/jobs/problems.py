"""Join and split the text of a run's problem, which may end with its remedy."""

_LEAD = ". Remedy: "


def with_remedy(cause: str, remedy: str) -> str:
    return f"{cause}{_LEAD}{remedy}"


def cause_and_remedy(problem: str) -> tuple[str, str | None]:
    cause, lead, remedy = problem.rpartition(_LEAD)
    return (cause, remedy.rstrip(".")) if lead else (problem, None)
