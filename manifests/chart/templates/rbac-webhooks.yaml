{{ include "lahar.account" (list $ "webhooks") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lahar-webhooks
  labels: {{- include "lahar.labels" "webhooks" | nindent 4 }}
rules:
  - apiGroups: [scheduling.volcano.sh]
    resources: [queues]
    verbs: [get, list]
  # A queue with unfinished work cannot be deleted.
  - apiGroups: [scheduling.volcano.sh]
    resources: [podgroups]
    verbs: [list]
  - apiGroups: [batch.volcano.sh]
    resources: [jobs]
    verbs: [list]
  - apiGroups: [flow.volcano.sh]
    resources: [jobtemplates]
    verbs: [list]
  # A Job that a CronJob or JobFlow makes has its submitter.
  - apiGroups: [batch.volcano.sh]
    resources: [cronjobs]
    verbs: [get]
  - apiGroups: [flow.volcano.sh]
    resources: [jobflows]
    verbs: [get]
  # A Job can move to another queue only while none of its pods is placed.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
  # Whether a Reservation can be met beside the others.
  - apiGroups: [lahar.sh]
    resources: [reservations]
    verbs: [list]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list]
  # To warn of one that does not exist, and to apply a queue's highest priority.
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list]
  # Only as dry runs, which check the templates of a job.
  - apiGroups: [""]
    resources: [podtemplates]
    verbs: [create]
  # Whether the author of a Command may change its target, and whether a request is the operator's.
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [lahar]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: lahar-webhooks
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "lahar.labels" "webhooks" | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    {{- with .Values.webhooks.certificateSecret }}
    resourceNames: [{{ quote . }}]
    verbs: [get]
    {{- else }}
    resourceNames: [lahar-webhooks-tls]
    verbs: [get, patch]
    {{- end }}
