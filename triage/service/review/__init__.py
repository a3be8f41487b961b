"""Publish drafts, record reviewers' findings, and revise the patch through the gate."""
