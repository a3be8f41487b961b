"""One module for each cause: how it is detected, repaired, judged and worded."""
