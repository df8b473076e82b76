{{- if .Values.agent.enabled }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ .Release.Name }}-agent
  namespace: {{ .Release.Namespace }}
  labels: {{- include "logwatch.labels" (list . "agent") | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "logwatch.selector" (list . "agent") | nindent 6 }}
  updateStrategy:
    rollingUpdate: {maxUnavailable: 10%}
  template:
    metadata:
      labels: {{- include "logwatch.labels" (list . "agent") | nindent 8 }}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9750"
    spec:
      serviceAccountName: {{ .Release.Name }}-agent
      enableServiceLinks: false
      priorityClassName: {{ .Values.agent.priorityClassName | quote }}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.agent.nodeSelector }}
      tolerations: {{ toJson .Values.agent.tolerations }}
      containers:
        - name: agent
          image: {{ include "logwatch.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - agent
            - --listen=0.0.0.0:9750
            - --pod-logs={{ .Values.agent.podLogs }}
            {{- if .Values.agent.kernel }}
            - --kernel
            {{- end }}
            {{- if .Values.noBuiltin }}
            - --no-builtin
            {{- end }}
          env:
            - {name: LOGWATCH_NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
          ports:
            - {name: metrics, containerPort: 9750}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 20
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
          resources: {{ toJson .Values.agent.resources }}
          securityContext:
            # Pods' logs belong to root, and CRI-O lets no one else read them.
            runAsUser: 0
            runAsGroup: 0
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
              {{- if .Values.agent.kernel }}
              add: [SYSLOG]
              {{- end }}
            seccompProfile: {type: RuntimeDefault}
            seLinuxOptions: {{ toJson .Values.agent.seLinuxOptions }}
          volumeMounts:
            - {name: state, mountPath: /var/lib/logwatchd}
            - {name: pod-logs, mountPath: {{ .Values.agent.podLogs | quote }}, readOnly: true}
      volumes:
        - {name: state, emptyDir: {}}
        - {name: pod-logs, hostPath: {path: {{ .Values.agent.podLogs | quote }}, type: Directory}}
{{- end }}
