#!/usr/bin/env bash
# Runs the README's cluster commands on a head and a worker that are made of namespaces, with real
# SSH and no route to anywhere else. Needs root, iproute2, openssh-server, rsync and .venv.
# The PID namespaces also confine `ray stop`, which ends processes by name.
set -euo pipefail
repo=$(realpath "$(dirname "$0")/../..")
rig=$(mktemp -d /var/tmp/labelgap-rig.XXXXXX)
id=labelgap-${rig##*.}
declare -A address=([caller]=10.77.0.1 [head]=10.77.0.10 [worker]=10.77.0.11)
started=()

clean_up() {
    status=$?
    [ $status = 0 ] || tail -n 40 "$rig"/{wheels,head,worker,caller}.log || :
    for pid in "${started[@]}"; do kill -KILL "$pid" 2>/dev/null || :; done
    wait 2>/dev/null || :
    for host in "${!address[@]}"; do ip netns del "$id-$host" 2>/dev/null || :; done
    rm -rf --one-file-system "$rig"
    exit $status
}
trap clean_up EXIT
trap 'exit 130' INT TERM

start() {
    ip netns exec "$id-$1" unshare --pid --fork --kill-child --mount-proc --uts --ipc \
        bash "$repo/tests/cluster/host.sh" "$rig" "$@" >"$rig/$1.log" 2>&1 &
    started+=($!)
}

echo "Preparing wheels"
mkdir "$rig/checkout"
rsync -a --exclude={/.git,/.venv,/build,/*results,/.*_cache} "$repo/" "$rig/checkout"
"$repo/.venv/bin/pip" download --quiet --dest "$rig/wheels" --constraint "$repo/constraints.txt" \
    setuptools "$rig/checkout" 2>"$rig/wheels.log"

for key in host_key key; do ssh-keygen -q -t ed25519 -N '' -f "$rig/$key"; done
sed -i "s/HEAD_HOST/${address[head]}/; s/WORKER_HOST/${address[worker]}/
        s/SSH_USER/root/; s|SSH_KEY|$rig/key|" "$rig/checkout/cluster/config.yaml"
echo "127.0.0.1 localhost" >"$rig/hosts"
for host in "${!address[@]}"; do
    ip netns add "$id-$host"
    ip -n "$id-$host" link set lo up
    echo "${address[$host]} $host" >>"$rig/hosts"
done
ip -n "$id-caller" link add bridge0 up type bridge
ip -n "$id-caller" address add "${address[caller]}/24" dev bridge0

python=$("$repo/.venv/bin/python" -c 'import os, sys; print(os.path.realpath(sys.executable))')
cat >"$rig/environment" <<END
export PATH=$(dirname "$python"):/usr/sbin:/usr/bin:/sbin:/bin
export PIP_CONFIG_FILE=/dev/null PIP_NO_INDEX=1 PIP_FIND_LINKS=$rig/wheels PIP_COMPILE=0
export PYTHONPATH=$repo/tests/cluster/site RIG_PEER=${address[head]}:6379
export RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9/
$(env | sed -n 's/^OPENBLAS_/export &/p')
END
for host in head worker; do
    ip -n "$id-caller" link add "$host" up master bridge0 type veth peer eth0 netns "$id-$host"
    ip -n "$id-$host" address add "${address[$host]}/24" dev eth0
    ip -n "$id-$host" link set eth0 up
    start "$host" /usr/sbin/sshd -D -e -f /dev/null -h "$rig/host_key" -o UsePAM=no \
        -o "AuthorizedKeysFile=$rig/key.pub" -o StrictModes=no -o PidFile=none
done

echo "Running the README's commands"
start caller "$repo/.venv/bin/python" "$repo/tests/cluster/check.py" "$rig/checkout"
wait "${started[-1]}"
grep '^ok' "$rig/caller.log"
