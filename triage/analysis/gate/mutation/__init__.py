"""The test can still fail: faults are planted, and the old and the new test meet the same ones."""
