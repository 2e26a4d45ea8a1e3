{{- $scheduler := .Values.schedulerConfiguration | default (.Files.Get "scheduler.yaml") }}
{{- if and .Values.profile .Values.schedulerConfiguration }}
{{- fail "profile and schedulerConfiguration are both set; set one of them to \"\"" }}
{{- else if .Values.profile }}
{{- $scheduler = printf "profile: %s\n" .Values.profile }}
{{- end -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: lahar
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "lahar.labels" "operator" | nindent 4 }}
data:
  scheduler.yaml: {{ toYaml $scheduler | indent 2 | trim }}
  discovery.yaml: {{ toYaml .Values.discoveryConfiguration | indent 2 | trim }}
  {{- with .Values.admissionConfiguration }}
  admission.yaml: {{ toYaml . | indent 2 | trim }}
  {{- end }}
