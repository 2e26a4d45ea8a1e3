apiVersion: v1
kind: Service
metadata:
  name: lahar-webhooks
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "lahar.labels" "webhooks" | nindent 4 }}
spec:
  selector: {{- include "lahar.labels" "webhooks" | nindent 4 }}
  ports:
    - {name: https, port: 443, targetPort: admission}
{{- range list "Mutating" "Validating" }}
---
# The webhooks fill this in. It is made here so that uninstalling removes it.
apiVersion: admissionregistration.k8s.io/v1
kind: {{ . }}WebhookConfiguration
metadata:
  name: lahar
  labels: {{- include "lahar.labels" "webhooks" | nindent 4 }}
{{- end }}
{{- if not .Values.webhooks.certificateSecret }}
---
# The webhooks keep their certificate here.
apiVersion: v1
kind: Secret
metadata:
  name: lahar-webhooks-tls
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "lahar.labels" "webhooks" | nindent 4 }}
{{- end }}
