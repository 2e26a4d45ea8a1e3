{{- if eq .Values.priorityClassName "lahar" }}
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: lahar
  labels: {{- include "lahar.labels" "operator" | nindent 4 }}
description: For Lahar's own pods. They are the first to get free room, but evict no job for it.
value: 1000000000 # The highest that Kubernetes allows, outside its own two classes.
preemptionPolicy: Never
{{- end }}
