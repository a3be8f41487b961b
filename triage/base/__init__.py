"""What every other package may use: settings, errors, git, text, devices and locks."""
