# The environment of a cluster node's shells.
export PATH=~/.labelgap/venv/bin:$PATH
export LABELGAP_ADDRESS=auto
# Ray's jobs run in a temporary folder, so results need a fixed place.
export LABELGAP_RESULTS=~/labelgap-results
# Even with usage statistics off, Ray would send one report that says so.
export RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9/
