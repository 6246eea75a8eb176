{{- /* Not an init container: an etcd that has lost its data needs recovering, not a new cluster. */}}
{{- if .Values.cluster.init }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "whorl.name" . }}-init
  labels: {{- include "whorl.selector" (list . "init") | nindent 4 }}
  annotations:
    helm.sh/hook: pre-install
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  template:
    spec:
      {{- include "whorl.pod" . | nindent 6 }}
      restartPolicy: Never
      containers:
        - {{ include "whorl.container" . | indent 10 | trim }}
          args:
            - cluster
            - init
            {{- include "whorl.etcdArgs" . | nindent 12 }}
            - --shards={{ int .Values.cluster.shards }}
            - --replicas={{ int .Values.cluster.replicas }}
          volumeMounts:
            - {name: etcd-tls, mountPath: /etc/whorl/etcd-tls, readOnly: true}
      volumes:
        {{- include "whorl.secretVolume" (list "etcd-tls" .Values.secrets.etcdTls) | nindent 8 }}
{{- end }}
