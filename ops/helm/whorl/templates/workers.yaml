{{- $part := list . "worker" }}
{{- $name := print (include "whorl.name" .) "-worker" }}
{{- if lt (int .Values.workers.count) (int .Values.cluster.replicas) }}
{{- fail "workers.count must be at least cluster.replicas" }}
{{- end }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  labels: {{- include "whorl.selector" $part | nindent 4 }}
spec:
  serviceName: {{ $name }}
  replicas: {{ int .Values.workers.count }}
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "whorl.selector" $part | nindent 6 }}
  template: {{- include "whorl.node" $part | nindent 4 }}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.workers.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ quote .Values.workers.storage }}}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- include "whorl.selector" $part | nindent 4 }}
spec:
  clusterIP: None
  # Recovery must reach workers that reject other calls.
  publishNotReadyAddresses: true
  selector: {{- include "whorl.selector" $part | nindent 4 }}
  ports:
    - {name: grpc, port: 7420}
---
{{ include "whorl.disruptionBudget" $part }}
