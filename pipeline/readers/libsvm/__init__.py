"""LIBSVM's multi-label text, and the extreme-classification format."""
