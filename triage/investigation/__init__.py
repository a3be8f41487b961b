"""Run an investigation: start its rounds, and take one step for each stage.

`state_machine.advance` picks the step from `steps/` and stores its result. The service calls it on
each reconcile pass, and `foreground` calls it in a loop for the command line.
"""
