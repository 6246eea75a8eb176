{{- $part := list . "gateway" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "whorl.name" . }}-gateway
  labels: {{- include "whorl.selector" $part | nindent 4 }}
spec:
  replicas: {{ int .Values.gateways.count }}
  selector:
    matchLabels: {{- include "whorl.selector" $part | nindent 6 }}
  template: {{- include "whorl.node" $part | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "whorl.name" . }}
  labels: {{- include "whorl.selector" $part | nindent 4 }}
spec:
  type: {{ .Values.gateways.serviceType }}
  selector: {{- include "whorl.selector" $part | nindent 4 }}
  ports:
    - {name: grpc, port: 7420}
---
{{ include "whorl.disruptionBudget" $part }}
