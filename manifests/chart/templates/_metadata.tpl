{{/* Each takes the name of a part: operator, webhooks, users or monitoring. */}}
{{- define "lahar.labels" -}}
app.kubernetes.io/name: lahar
app.kubernetes.io/component: {{ . }}
{{- end }}

{{/* The service account of a part, bound to the ClusterRole and the Role of the same name. Takes (list $ part). */}}
{{- define "lahar.account" -}}
{{- $namespace := (first .).Release.Namespace }}
{{- $part := last . -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: lahar-{{ $part }}
  namespace: {{ $namespace | quote }}
  labels: {{- include "lahar.labels" $part | nindent 4 }}
{{- range list "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ . }}Binding
metadata:
  name: lahar-{{ $part }}
  {{- if eq . "Role" }}
  namespace: {{ $namespace | quote }}
  {{- end }}
  labels: {{- include "lahar.labels" $part | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ . }}, name: lahar-{{ $part }}}
subjects:
  - {kind: ServiceAccount, name: lahar-{{ $part }}, namespace: {{ $namespace | quote }}}
{{- end }}
{{- end }}
