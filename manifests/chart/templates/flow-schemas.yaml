# Kubernetes gives this priority level only to the Leases of kube-system. Without it, a renewal would queue behind the
# operator's own writes, and a busy leader could lose its Lease.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: lahar-leader-election
  labels: {{- include "lahar.labels" "operator" | nindent 4 }}
spec:
  priorityLevelConfiguration: {name: leader-election}
  matchingPrecedence: 210
  distinguisherMethod: {type: ByUser}
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount: {name: lahar-operator, namespace: {{ .Release.Namespace | quote }}}
      resourceRules:
        - apiGroups: [coordination.k8s.io]
          resources: [leases]
          namespaces: [{{ .Release.Namespace | quote }}]
          verbs: [get, create, patch]
---
# A request keeps its seat in the API server while the webhooks review it. If their own requests had to wait for a seat
# of the same priority level, a burst of jobs from service accounts could take every seat and wait for itself.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: lahar-webhooks
  labels: {{- include "lahar.labels" "webhooks" | nindent 4 }}
spec:
  priorityLevelConfiguration: {name: workload-high}
  matchingPrecedence: 1000
  distinguisherMethod: {type: ByNamespace}
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount: {name: lahar-webhooks, namespace: {{ .Release.Namespace | quote }}}
      resourceRules:
        - apiGroups: ["*"]
          resources: ["*"]
          namespaces: ["*"]
          clusterScope: true
          verbs: ["*"]
