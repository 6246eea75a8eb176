{{- if .Values.podMonitor }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "whorl.name" . }}
  labels: {{- include "whorl.labels" . | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "whorl.labels" . | nindent 6 }}
  podMetricsEndpoints:
    - port: metrics
{{- end }}
