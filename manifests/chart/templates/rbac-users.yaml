{{- range $role, $verbs := dict "view" "get, list, watch" "edit" "create, update, patch, delete, deletecollection" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lahar-{{ $role }}
  labels:
    {{- include "lahar.labels" "users" | nindent 4 }}
    {{- /* Kubernetes includes view in edit, and edit in admin. */}}
    rbac.authorization.k8s.io/aggregate-to-{{ $role }}: "true"
rules:
  - apiGroups: [batch.volcano.sh]
    resources: [jobs, cronjobs]
    verbs: [{{ $verbs }}]
  - apiGroups: [flow.volcano.sh]
    resources: [jobflows, jobtemplates]
    verbs: [{{ $verbs }}]
  - apiGroups: [bus.volcano.sh]
    resources: [commands]
    verbs: [{{ $verbs }}]
  - apiGroups: [scheduling.volcano.sh]
    resources: [podgroups]
    verbs: [{{ $verbs }}]
{{- end }}
{{- /* Queues, HyperNodes and Reservations belong to no namespace, so these two take effect through a ClusterRoleBinding. */}}
{{- range $role, $verbs := dict "view" "get, list, watch" "admin" "get, list, watch, create, update, patch, delete" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lahar-cluster-{{ $role }}
  labels:
    {{- include "lahar.labels" "users" | nindent 4 }}
    {{- if eq $role "view" }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    {{- end }}
rules:
  - apiGroups: [scheduling.volcano.sh]
    resources: [queues]
    verbs: [{{ $verbs }}]
  - apiGroups: [topology.volcano.sh]
    resources: [hypernodes]
    verbs: [{{ $verbs }}]
  - apiGroups: [lahar.sh]
    resources: [reservations]
    verbs: [{{ $verbs }}]
{{- end }}
---
{{- /* The accounts say who used what, so no built-in role includes this one. */}}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: lahar-accounts-view
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "lahar.labels" "users" | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list]
