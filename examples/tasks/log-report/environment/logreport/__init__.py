"""Reports on a web server's log."""
