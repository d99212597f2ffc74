"""One module a file format. Each gives a `Table`, which `assembly` turns into a `Dataset`."""
