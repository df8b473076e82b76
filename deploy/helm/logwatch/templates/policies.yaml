apiVersion: v1
kind: ConfigMap
metadata:
  name: logwatch-cluster-policies
  namespace: {{ .Release.Namespace }}
  labels: {{- include "logwatch.labels" (list . "policies") | nindent 4 }}
data:
  {{- range $name, $layer := .Values.policies }}
  {{ $name | quote }}: {{ kindIs "string" $layer | ternary $layer (toYaml $layer) | quote }}
  {{- end }}
