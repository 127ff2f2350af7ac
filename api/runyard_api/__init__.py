"""Internal: the REST API, its access control, and the blobs that it keeps."""
