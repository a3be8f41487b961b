"""Take set-up from the tests that another test relies on, and write it where that test gets it."""
