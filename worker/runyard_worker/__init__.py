"""Internal: the Celery worker that prepares, runs, grades and records attempts."""
