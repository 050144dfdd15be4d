# Nightly rescoring on Kubernetes:  kubectl apply -f jobs/cronjob.yaml
# It passes Kubernetes' schema, but has never been applied. Fill in what is in capitals, and first create
# the secret `musigain` with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
apiVersion: batch/v1
kind: CronJob
metadata: {name: musigain-rescore}
spec:
  schedule: 30 2 * * *
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 2
      podFailurePolicy: # bad input, drift and a refusal would only happen again
        rules:
          - action: FailJob
            onExitCodes: {operator: In, values: [2, 3, 4]}
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: musigain
              image: REGISTRY/musigain:0.3.0 # from distributed/Dockerfile
              command: [musigain, rescore, "s3://BUCKET/export.csv", --model, "s3://BUCKET/runs/first",
                        --out, "s3://BUCKET/store", --keep, "30"]
              envFrom: [{secretRef: {name: musigain}}]
              env: [{name: NVIDIA_VISIBLE_DEVICES, value: void}] # or the image would see a node's GPUs
              resources: {limits: {cpu: "2", memory: 4Gi}}
