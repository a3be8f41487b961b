"""The slow half of triage: take jobs from queues, and run their tests.

`runner` does one job. It uses these packages, each of which imports only later ones: `experiments`,
`trials`, `builds`, `isolation`, `devices`, `checkouts`, `system` and `probe`.
"""
