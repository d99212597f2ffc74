# A Ray cluster on machines that you can already reach by SSH. See docs/clusters.md.
# Edit the four marked lines, and run every `ray` command from the root of this checkout.
cluster_name: labelgap

provider:
  type: local
  head_ip: HEAD_HOST  # edit
  worker_ips: [WORKER_HOST]  # edit: any number, or none
auth:
  ssh_user: SSH_USER  # edit
  ssh_private_key: SSH_KEY  # edit: Ray copies this key to the head, so make one for the purpose

auth_mode: token

file_mounts:
  ~/.labelgap/code: .
rsync_exclude: [/.git, /.venv, /build, /results, /cluster-results, "*.egg-info", __pycache__, ".*_cache"]

setup_commands:
  - bash ~/.labelgap/code/cluster/install.sh

head_start_ray_commands:
  - ray stop
  # Ray's newer autoscaler does not know this provider: with it, no worker would ever join.
  - >-
    RAY_enable_autoscaler_v2=0 ray start --head --port=6379 --disable-usage-stats
    --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379
