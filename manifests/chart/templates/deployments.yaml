{{- range $part := list "operator" "webhooks" }}
{{- $own := get $.Values $part }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: lahar-{{ $part }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "lahar.labels" $part | nindent 4 }}
spec:
  replicas: {{ $own.replicas }}
  strategy:
    # On a full cluster, a new pod needs the room of an old one. The percentage rounds down, so one replica always serves.
    rollingUpdate: {maxSurge: 1, maxUnavailable: 50%}
  selector:
    matchLabels: {{- include "lahar.labels" $part | nindent 6 }}
  template:
    metadata:
      labels: {{- include "lahar.labels" $part | nindent 8 }}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8080"}
    spec:
      serviceAccountName: lahar-{{ $part }}
      priorityClassName: {{ quote $.Values.priorityClassName }}
      enableServiceLinks: false
      {{- with $.Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- with $own.nodeSelector }}
      nodeSelector: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with $own.tolerations }}
      tolerations: {{- toYaml . | nindent 8 }}
      {{- end }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels: {{- include "lahar.labels" $part | nindent 14 }}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: {{ $part }}
          image: {{ printf "%s:%s" $.Values.image.repository ($.Values.image.tag | default $.Chart.AppVersion) | quote }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          args:
            - run
            - --only={{ $part }}
            - --listen=*
            - --log-format={{ $.Values.logFormat }}
            {{- range $.Values.schedulerNames }}
            - {{ printf "--scheduler-name=%s" . | quote }}
            {{- end }}
            {{- if $.Values.queueGate }}
            - --queue-gate
            {{- end }}
            {{- if eq $part "operator" }}
            - --scheduler-conf=/etc/lahar/scheduler.yaml
            - --discovery-conf=/etc/lahar/discovery.yaml
            {{- if $.Values.directStart }}
            - --direct-start
            {{- end }}
            {{- with $.Values.forceDeleteAfter }}
            - --force-delete-after={{ . }}
            {{- end }}
            {{- else }}
            {{- if $.Values.admissionConfiguration }}
            - --admission-conf=/etc/lahar/admission.yaml
            {{- end }}
            {{- with $own.certificateSecret }}
            - {{ printf "--certificate-secret=%s" . | quote }}
            {{- end }}
            {{- end }}
            {{- range $own.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: http, containerPort: 8080}
          {{- if eq $part "webhooks" }}
            - {name: admission, containerPort: 8443}
          # It goes on answering until the Service has stopped sending it reviews.
          lifecycle:
            preStop:
              sleep: {seconds: 5}
          {{- end }}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          resources: {{- toYaml $own.resources | nindent 12 }}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: configuration, mountPath: /etc/lahar, readOnly: true}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: configuration
          configMap: {name: lahar}
        # The certificate's key passes through here, and so never reaches a disk.
        - name: scratch
          emptyDir: {medium: Memory, sizeLimit: 8Mi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: lahar-{{ $part }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "lahar.labels" $part | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "lahar.labels" $part | nindent 6 }}
{{- end }}
