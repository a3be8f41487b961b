"""Helpers for the operating system: programs, interpreters, folders and inotify."""
