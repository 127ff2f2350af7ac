"""Grades a session's work with the task's hidden checks."""
