"""The steps of the working stages. Each reads the stored facts and returns a `StepResult`."""
