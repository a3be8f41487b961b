"""The code behind each experiment in triage.analysis.jobs. `handlers` lists them."""
