# An autoscaling cluster on AWS. NOT RUN: it is only checked against Ray's schema.
# It costs money until `ray down`. Needs boto3 and AWS credentials on your machine.
cluster_name: labelgap-aws
max_workers: 8
idle_timeout_minutes: 5

provider:
  type: aws
  region: eu-west-1
  cache_stopped_nodes: false
auth:
  ssh_user: admin

auth_mode: token

head_node_type: head
available_node_types:
  head:
    node_config: &machine
      InstanceType: m7a.2xlarge
      ImageId: DEBIAN_12_IMAGE  # edit: Debian 12's image in your region, for its Python 3.11
      BlockDeviceMappings: [{DeviceName: /dev/xvda, Ebs: {VolumeSize: 50}}]
    resources: {}
  worker:
    min_workers: 0
    max_workers: 8
    node_config:
      <<: *machine
      InstanceType: m7a.8xlarge
      InstanceMarketOptions: {MarketType: spot}  # A sweep repeats the work of a node that it loses.
    resources: {}

file_mounts:
  ~/.labelgap/code: .
rsync_exclude: [/.git, /.venv, /build, /results, /cluster-results, "*.egg-info", __pycache__, ".*_cache"]

# Ray needs rsync before any of its own set-up commands run, so choose an image that has it.
setup_commands:
  - sudo apt-get update && sudo apt-get install -y python3-venv
  - bash ~/.labelgap/code/cluster/install.sh
head_setup_commands:
  - ~/.labelgap/venv/bin/pip install boto3
worker_setup_commands: []

head_start_ray_commands:
  - ray stop
  - ray start --head --port=6379 --disable-usage-stats --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379
