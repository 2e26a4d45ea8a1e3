apiVersion: v1
kind: ConfigMap
metadata:
  name: lahar
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "lahar.labels" "operator" | nindent 4 }}
data:
  scheduler.yaml: {{ toYaml .Values.schedulerConfiguration | indent 2 | trim }}
  discovery.yaml: {{ toYaml .Values.discoveryConfiguration | indent 2 | trim }}
  {{- with .Values.admissionConfiguration }}
  admission.yaml: {{ toYaml . | indent 2 | trim }}
  {{- end }}
