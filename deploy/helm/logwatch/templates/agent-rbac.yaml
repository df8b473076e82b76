{{- if .Values.agent.enabled }}
{{- $name := printf "%s-agent" .Release.Name }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "logwatch.labels" (list . "agent") | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "logwatch.labels" (list . "agent") | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  - {apiGroups: [""], resources: [pods/status], verbs: [patch]}
  # A workload's annotation is its highest layer.
  - {apiGroups: [batch], resources: [jobs], verbs: [get]}
  - {apiGroups: [jobset.x-k8s.io], resources: [jobsets], verbs: [get]}
  - {apiGroups: [kubeflow.org], resources: [pytorchjobs], verbs: [get]}
  {{- include "logwatch.layerRules" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels: {{- include "logwatch.labels" (list . "agent") | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
{{- if semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version }}
---
# RBAC can only grant the status of every pod. This narrows it to the report, on the pods that the agent follows.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "logwatch.labels" (list . "agent") | nindent 4 }}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods/status]}
  matchConditions:
    - name: agent
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:{{ $name }}'
  validations:
    - message: the agent reports only on pods that opted in
      expression: oldObject.metadata.?labels[?'logwatchd/reader'].orValue('') == 'agent'
    - message: the agent reports only on the pods of its own node
      expression: >-
        request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([])
          .all(node, node == oldObject.spec.?nodeName.orValue(''))
    - message: the agent changes nothing but its report
      expression: >-
        [[dyn(object.metadata), dyn(oldObject.metadata)], [dyn(object.status), dyn(oldObject.status)]].all(both,
          both.all(one, one.all(key,
            key in ['managedFields', 'conditions'] ||
              (key in both[0] && key in both[1] && both[0][key] == both[1][key])))) &&
        object.status.?conditions.orValue([]).filter(one, one.type != 'logwatchd/Report') ==
          oldObject.status.?conditions.orValue([]).filter(one, one.type != 'logwatchd/Report')
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels: {{- include "logwatch.labels" (list . "agent") | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
{{- end }}
