#!/usr/bin/env bash
# Installs the checkout that holds this file into ~/.labelgap/venv, with its pinned dependencies.
set -euo pipefail
cd "$(dirname "$0")/.."
venv=~/.labelgap/venv

# Nodes may share one home folder, so they take turns, and only the first has work to do.
exec 9>~/.labelgap/lock
flock 9

source_files=$(find .src algorithms cluster data pipeline constraints.txt pyproject.toml -type f)
version=$(sort <<<"$source_files" | xargs -d '\n' sha256sum | sha256sum)
if [ "$version" != "$(cat "$venv/version" 2>/dev/null)" ]; then
    [ -x "$venv/bin/pip" ] || "$(command -v python3.11 || command -v python3)" -m venv "$venv"
    rm -rf "$venv/version" build
    "$venv/bin/pip" install --quiet --constraint constraints.txt .
    rm -rf build ./*.egg-info
    echo "$version" >"$venv/version"
fi

# Ray runs each command in a new shell, and only ~/.bashrc reaches them all.
cp cluster/env.sh ~/.labelgap/env.sh
line='[ -f ~/.labelgap/env.sh ] && . ~/.labelgap/env.sh'
grep -qsxF "$line" ~/.bashrc || printf '\n%s\n' "$line" >>~/.bashrc
