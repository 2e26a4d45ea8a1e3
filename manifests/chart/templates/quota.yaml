{{- if hasPrefix "system-" .Values.priorityClassName }}
# Some clusters, GKE among them, admit a pod of this priority only where a quota names it.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: lahar
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "lahar.labels" "operator" | nindent 4 }}
spec:
  hard: {pods: 1G}
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [{{ quote .Values.priorityClassName }}]}
{{- end }}
