#!/usr/bin/env bash
# The first process of one of the rig's hosts: gives it private files, then runs a command.
set -euo pipefail
rig=$1 host=$2
shift 2
own=$rig/$host
mkdir -p "$own/home" "$own/tmp"
cp "$rig/environment" "$own/home/.profile"
touch "$own/home/.bashrc"
echo "root::0:0::$own/home:/bin/bash" >"$own/passwd"
grep -v '^root:' /etc/passwd >>"$own/passwd"
echo "nameserver 127.0.0.1" >"$own/resolv.conf"

hostname "$host"
mount -t tmpfs tmpfs /dev/shm
mount -t tmpfs tmpfs /run
mkdir /run/sshd
mount --bind "$rig/hosts" /etc/hosts
mount --bind "$own/passwd" /etc/passwd
mount --bind "$own/resolv.conf" /etc/resolv.conf
repo=$(realpath "$(dirname "$0")/../..")
if [[ $repo == /tmp/* ]]; then # The private /tmp would hide it.
    mkdir -p "$own$repo"
    mount --bind "$repo" "$own$repo"
fi
mount --rbind "$own/tmp" /tmp

# Not exec: as process 1, this shell reaps the orphans that `ray start` leaves.
env -i HOME="$own/home" LANG=C.UTF-8 bash -c '. ~/.profile; exec "$@"' - "$@" &
wait $!
