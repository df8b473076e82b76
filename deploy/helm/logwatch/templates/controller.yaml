{{- $name := printf "%s-controller" .Release.Name }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "logwatch.labels" (list . "controller") | nindent 4 }}
spec:
  replicas: {{ .Values.controller.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels: {{- include "logwatch.selector" (list . "controller") | nindent 6 }}
  template:
    metadata:
      labels: {{- include "logwatch.labels" (list . "controller") | nindent 8 }}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9750"
    spec:
      serviceAccountName: {{ $name }}
      enableServiceLinks: false
      priorityClassName: {{ .Values.controller.priorityClassName | quote }}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.controller.nodeSelector }}
      tolerations: {{ toJson .Values.controller.tolerations }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "logwatch.selector" (list . "controller") | nindent 14 }}
      containers:
        - name: controller
          image: {{ include "logwatch.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - controller
            - --listen=0.0.0.0:9750
            - --webhook-listen=0.0.0.0:9443
            - --tls=/etc/logwatchd/tls
            - --report-wait={{ .Values.controller.reportWaitSeconds }}s
            {{- if .Values.webhook.inject }}
            - --sidecar-image={{ include "logwatch.image" . }}
            {{- end }}
            {{- if .Values.controller.autoscaled }}
            - --autoscaled
            {{- end }}
            {{- if .Values.noBuiltin }}
            - --no-builtin
            {{- end }}
          ports:
            - {name: metrics, containerPort: 9750}
            - {name: webhook, containerPort: 9443}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 20
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{ toJson .Values.controller.resources }}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: tls, mountPath: /etc/logwatchd/tls, readOnly: true}
      volumes:
        - {name: tls, secret: {secretName: {{ .Release.Name }}-webhook}}
