"""Run trials: a TrialRunner asks the Pool, which gives each run to a Slot."""
