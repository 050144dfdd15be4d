# A Ray cluster on AWS, with a group of CPU nodes for labels and a group of GPU nodes for the network:
#   ray up distributed/cluster.yaml
#   ray dashboard distributed/cluster.yaml      # forwards it to http://127.0.0.1:8265
#   musigain submit --address http://127.0.0.1:8265 -- run s3://BUCKET/catalogue --target artist \
#       --workers 4 --out s3://BUCKET/runs/first
# It passes Ray's schema, but has never been launched. Fill in what is in capitals. The image for the
# GPU nodes needs NVIDIA's driver and container toolkit, and the instance profile needs the bucket.
cluster_name: musigain
max_workers: 12
idle_timeout_minutes: 5
provider: {type: aws, region: us-east-1}
auth: {ssh_user: ubuntu}
docker:
  image: REGISTRY/musigain:0.3.0
  container_name: musigain
  run_options: [--env=RAY_AUTH_MODE=token, --env=RAY_USAGE_STATS_ENABLED=0]
file_mounts:
  ~/.ray/auth_token: ~/.ray/auth_token # made by `ray get-auth-token --generate`

head_node_type: head
available_node_types:
  head: # drives the job and holds the graph, but runs no task
    resources: {CPU: 0}
    node_config: &machine
      InstanceType: r7i.2xlarge
      ImageId: AMI
      IamInstanceProfile: {Name: PROFILE}
  cpu:
    max_workers: 8
    resources: {CPU: 16}
    node_config: {<<: *machine, InstanceType: m7i.4xlarge}
  gpu:
    max_workers: 4
    resources: {CPU: 8, GPU: 1}
    node_config: {<<: *machine, InstanceType: g6.2xlarge}

setup_commands: [pip install --user boto3] # for the autoscaler
