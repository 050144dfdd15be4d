# One run on a cluster of its own, under KubeRay 1.5.1 or later:
#   kubectl apply -f distributed/rayjob.yaml
# Its command and its pods are checked, but it has never been applied. Fill in what is in capitals, and
# first create the secret `musigain` with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
apiVersion: ray.io/v1
kind: RayJob
metadata: {name: musigain-run}
spec:
  entrypoint: >-
    musigain run s3://BUCKET/catalogue --target artist --out s3://BUCKET/runs/first
    --workers 2 --set cluster.cpus_per_worker=4
  backoffLimit: 2 # a retry resumes
  shutdownAfterJobFinishes: true
  submitterPodTemplate:
    spec:
      restartPolicy: Never
      containers:
        - &container
          name: ray
          image: REGISTRY/musigain:0.3.0
          envFrom: [{secretRef: {name: musigain}}]
          env:
            - &no-usage-stats {name: RAY_USAGE_STATS_ENABLED, value: "0"}
            - {name: NVIDIA_VISIBLE_DEVICES, value: void} # or the image would see all of a node's GPUs
  rayClusterSpec:
    rayVersion: 2.61.0
    authOptions: {mode: token} # KubeRay makes the token, and gives it to every pod
    headGroupSpec:
      rayStartParams: {num-cpus: "0"}
      template:
        spec:
          containers:
            - <<: *container
              resources: {limits: {cpu: "2", memory: 16Gi}}
    workerGroupSpecs:
      - groupName: cpu
        replicas: 1
        minReplicas: 1
        maxReplicas: 1
        rayStartParams: {}
        template:
          spec:
            containers:
              - <<: *container
                resources: {limits: {cpu: "8", memory: 16Gi}}
      - groupName: gpu
        replicas: 2
        minReplicas: 2
        maxReplicas: 2
        rayStartParams: {}
        template:
          spec:
            containers:
              - <<: *container
                env: [*no-usage-stats]
                resources: {limits: {cpu: "4", memory: 16Gi, nvidia.com/gpu: "1"}}
