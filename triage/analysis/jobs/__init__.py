"""Jobs: the experiments that a runner can be asked for, and the results that it returns."""
