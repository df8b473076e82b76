{{- $name := printf "%s-webhook" .Release.Name }}
{{- $host := printf "%s.%s.svc" $name .Release.Namespace }}
{{- $authority := "" }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "logwatch.labels" (list . "controller") | nindent 4 }}
spec:
  selector: {{- include "logwatch.selector" (list . "controller") | nindent 4 }}
  ports:
    - {name: webhook, port: 443, targetPort: webhook}
---
{{- if .Values.webhook.issuerRef }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "logwatch.labels" (list . "controller") | nindent 4 }}
spec:
  secretName: {{ $name }}
  dnsNames: [{{ $host }}]
  issuerRef: {{ toJson .Values.webhook.issuerRef }}
{{- else }}
{{- $data := (lookup "v1" "Secret" .Release.Namespace $name).data }}
{{- if not $data }}
{{- $ca := genCA (printf "%s-ca" $name) 3650 }}
{{- $pair := genSignedCert $host nil (list $host) 3650 $ca }}
{{- $data = dict "ca.crt" (b64enc $ca.Cert) "tls.crt" (b64enc $pair.Cert) "tls.key" (b64enc $pair.Key) }}
{{- end }}
{{- $authority = get $data "ca.crt" }}
apiVersion: v1
kind: Secret
type: kubernetes.io/tls
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "logwatch.labels" (list . "controller") | nindent 4 }}
data: {{ toJson $data }}
{{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ $name }}
  labels: {{- include "logwatch.labels" (list . "controller") | nindent 4 }}
  {{- if .Values.webhook.issuerRef }}
  annotations:
    cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/{{ $name }}
  {{- end }}
webhooks:
  - name: {{ $host }}
    admissionReviewVersions: [v1]
    clientConfig:
      service: {name: {{ $name }}, namespace: {{ .Release.Namespace }}, path: /admit}
      {{- with $authority }}
      caBundle: {{ . }}
      {{- end }}
    rules:
      - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
      - {operations: [CREATE], apiGroups: [batch], apiVersions: [v1], resources: [jobs]}
    objectSelector:
      matchExpressions: [{key: logwatchd/reader, operator: Exists}]
    namespaceSelector: {{ toJson .Values.webhook.namespaceSelector }}
    failurePolicy: Ignore
    # A later webhook may add a selector term, which then needs the exclusions too.
    reinvocationPolicy: IfNeeded
    sideEffects: None
    timeoutSeconds: {{ add .Values.controller.reportWaitSeconds 5 }}
