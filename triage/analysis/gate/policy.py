"""The rules that differ by cause. Each cause sets its own, and the gate's caller passes them in."""

from dataclasses import dataclass


@dataclass(frozen=True)
class GatePolicy:
    """What a patch for one cause may change, and which mutations the patched test must kill.

    The defaults allow nothing special, and are those of a failure whose cause is unknown.
    """

    # What the patch may change.

    # Replace an expected value, a snapshot or a parametrised case.
    may_update_expected: bool = False
    # Loosen a tolerance, as far as the measured rounding error justifies.
    may_loosen_tolerance: bool = False
    # Refuse a patch that edits only tests, unless the culprit commit broke the files that it edits.
    must_fix_product: bool = False
    # Expect another result under another version of Python or of a library.
    may_depend_on_version: bool = False
    # Pass a dtype or a keyword argument that was left at its default.
    may_pin_arguments: bool = False
    # Change seeds, timeouts and other arguments that are not the input under test.
    may_change_incidentals: bool = False
    # Use another name, path or port for something that tests share.
    may_rename_resources: bool = False
    # Draw more samples.
    may_add_samples: bool = False
    # Mock a clock, a folder or a generator that the product asks for.
    may_mock_surroundings: bool = False
    # Set the value that the test then asserts the product keeps.
    may_set_baseline: bool = False
    # Repeat, in a loop, the calls that ask whether some work is done.
    may_poll: bool = False
    # The failure is a race: a polling loop may ignore errors, a longer sleep is refused, the old
    # test is given time to spare, and a mutant that only makes the test slower may survive.
    is_race: bool = False

    # Which mutants may survive.

    # Off-by-one values, where the test now compares two readings in place of one with a constant.
    may_compare_readings: bool = False
    # Those that only reorder a result.
    may_ignore_order: bool = False
    # Those that add one to a value.
    may_ignore_off_by_one: bool = False
    # Those in cache code that the test no longer runs.
    may_bypass_cache: bool = False

    # Further mutations.

    # Remove the test's steps and see whether it still passes. Unsound where removing a step can
    # change the old test's random draws or rounding.
    mutate_steps: bool = False
    # Mutate values under the conditions that failed, since those may select other code.
    mutate_where_it_failed: bool = False
    # If the failing variables or options select other product code, the test must still see it.
    settings_may_expose_bug: bool = False


# For a patch that is judged without a diagnosed cause, as in a review.
NO_CAUSE = GatePolicy(
    may_change_incidentals=True,
    may_add_samples=True,
    may_mock_surroundings=True,
    may_set_baseline=True,
    may_poll=True,
)
