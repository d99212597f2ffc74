"""`python pipeline/sweep.py ARGS` is `labelgap sweep ARGS`."""

import sys

if __name__ == "__main__":
    if not sys.flags.safe_path:
        del sys.path[0]  # This script's siblings must not hide users' modules of the same name.

    from labelgap.pipeline.cli import app

    app(["sweep", *sys.argv[1:]], prog_name="labelgap")
