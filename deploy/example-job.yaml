# A Job that its own log can stop, with nothing installed in the cluster. It needs Kubernetes 1.29 or later.
# Its training runs out of GPU memory, so the Job fails after one pod, not seven.
apiVersion: batch/v1
kind: Job
metadata:
  name: train
spec:
  backoffLimit: 6
  podFailurePolicy:
    rules:
      # This comes first, so that a pod that was evicted or pre-empted is retried whatever its log says.
      - action: Count
        onPodConditions: [{type: DisruptionTarget, status: "True"}]
      - action: FailJob
        onExitCodes: {containerName: logwatch, operator: In, values: [3]}
  template:
    metadata:
      annotations:
        # Optional: a layer above the built-in policies.
        logwatchd/policies: |
          log_policies:
            - name: Bad shard
              pattern: 'corrupt record in shard \d+'
              action: cancel_retries
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      containers:
        - name: train
          image: python:3.12-slim
          # Without pipefail, the container would exit with the status of tee.
          command: [bash, -o, pipefail, -c]
          args:
            - |
              python3 -u -c 'raise RuntimeError("CUDA out of memory. Tried to allocate 56.00 MiB")' 2>&1 |
                tee /logs/train.log
          volumeMounts:
            - {name: logs, mountPath: /logs}
      initContainers:
        - name: logwatch
          # Build deploy/Containerfile and push it to a registry of your own.
          image: localhost/logwatchd:0.1.0
          restartPolicy: Always
          args: [sidecar, /logs, -p, /etc/logwatchd/layers, --listen, "0.0.0.0:9750"]
          env:
            - {name: LOGWATCH_NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: LOGWATCH_POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: LOGWATCH_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            - {name: LOGWATCH_JOB, valueFrom: {fieldRef: {fieldPath: "metadata.labels['batch.kubernetes.io/job-name']"}}}
          volumeMounts:
            - {name: logs, mountPath: /logs, readOnly: true}
            - {name: logwatch-layers, mountPath: /etc/logwatchd/layers, readOnly: true}
            - {name: logwatch-state, mountPath: /var/lib/logwatchd}
          resources:
            requests: {cpu: 10m, memory: 80Mi}
            limits: {cpu: "1", memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
      volumes:
        - {name: logs, emptyDir: {}}
        - {name: logwatch-state, emptyDir: {}}
        - name: logwatch-layers
          downwardAPI:
            items: [{path: policies.yaml, fieldRef: {fieldPath: "metadata.annotations['logwatchd/policies']"}}]
