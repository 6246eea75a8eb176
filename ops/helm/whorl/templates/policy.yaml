apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "whorl.name" . }}-policy
  labels: {{- include "whorl.labels" . | nindent 4 }}
data:
  policy.txtpb: {{ printf "grant { identities: %q roles: \"node\" }\n%s" .Values.nodeIdentity .Values.policy | toJson }}
