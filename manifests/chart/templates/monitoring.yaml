{{- define "lahar.monitoring" -}}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "lahar.labels" "monitoring" | nindent 2 }}
  {{- range $key, $value := .Values.monitoring.labels }}
  {{ quote $key }}: {{ quote $value }}
  {{- end }}
{{- end }}
{{- if .Values.monitoring.prometheusOperator }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: lahar
  {{- include "lahar.monitoring" . | nindent 2 }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: lahar}
  podMetricsEndpoints:
    - port: http
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: lahar
  {{- include "lahar.monitoring" . | nindent 2 }}
spec: {{- .Files.Get "monitoring/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.grafanaDashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: lahar-dashboard
  {{- include "lahar.monitoring" . | nindent 2 }}
    grafana_dashboard: "1"
data:
  lahar.json: {{ .Files.Get "monitoring/dashboard.json" | quote }}
{{- end }}
