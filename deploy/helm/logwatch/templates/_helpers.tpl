{{- define "logwatch.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{/* These two take (list $ "COMPONENT"). */}}
{{- define "logwatch.selector" -}}
app.kubernetes.io/name: logwatch
app.kubernetes.io/instance: {{ (first .).Release.Name }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "logwatch.labels" -}}
{{ include "logwatch.selector" . }}
app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end }}

{{/* A ClusterRole's rules for reading a workload's layers. */}}
{{- define "logwatch.layerRules" -}}
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [logwatch-policies, logwatch-cluster-policies]
  verbs: [get]
{{- end }}
