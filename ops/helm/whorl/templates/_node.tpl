{{- /* Leaves room for the suffixes of a StatefulSet's pods and labels. */}}
{{- define "whorl.name" -}}
{{ contains "whorl" .Release.Name | ternary .Release.Name (print .Release.Name "-whorl") | trunc 44 | trimSuffix "-" }}
{{- end }}

{{- define "whorl.labels" -}}
app.kubernetes.io/name: whorl
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- /* Takes the root context and a component. */}}
{{- define "whorl.selector" -}}
{{ include "whorl.labels" (first .) }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "whorl.etcdArgs" -}}
- {{ .Values.etcd.endpoints | join "," | required "set etcd.endpoints" | print "--etcd=" | quote }}
- --etcd-tls=/etc/whorl/etcd-tls
{{- end }}

{{- define "whorl.pod" -}}
automountServiceAccountToken: false
enableServiceLinks: false
imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "whorl.container" -}}
name: whorl
image: {{ required "set image" .Values.image | quote }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{- /* Whorl rejects a key that every user may read, which is a secret's default mode. */}}
{{- define "whorl.secretVolume" -}}
- name: {{ first . }}
  secret: {secretName: {{ last . | quote }}, defaultMode: 288} # 0440
{{- end }}

{{- /* The pod of a worker or a gateway. Takes the root context and one of those two words. */}}
{{- define "whorl.node" -}}
{{- $root := first . }}
{{- $worker := eq (last .) "worker" }}
{{- $values := get $root.Values (print (last .) "s") }}
{{- $name := include "whorl.name" $root -}}
metadata:
  labels: {{- include "whorl.selector" . | nindent 4 }}
spec:
  {{- include "whorl.pod" $root | nindent 2 }}
  nodeSelector: {{ toJson $values.nodeSelector }}
  tolerations: {{ toJson $values.tolerations }}
  {{- $apart := dict "topologyKey" "kubernetes.io/hostname" "labelSelector" (dict "matchLabels" (include "whorl.selector" . | fromYaml)) }}
  affinity:
    podAntiAffinity:
      {{- if $values.oneForEachMachine }}
      requiredDuringSchedulingIgnoredDuringExecution: [{{ toJson $apart }}]
      {{- else }}
      preferredDuringSchedulingIgnoredDuringExecution:
        - {weight: 100, podAffinityTerm: {{ toJson $apart }}}
      {{- end }}
  topologySpreadConstraints:
    - topologyKey: topology.kubernetes.io/zone
      maxSkew: 1
      whenUnsatisfiable: ScheduleAnyway
      labelSelector: {{ toJson $apart.labelSelector }}
  containers:
    - {{ include "whorl.container" $root | indent 6 | trim }}
      args:
        - serve
        {{- include "whorl.etcdArgs" $root | nindent 8 }}
        - --listen=0.0.0.0:7420
        - --health-listen=0.0.0.0:7421
        - --metrics-listen=0.0.0.0:9464
        - --tls=/etc/whorl/tls
        - --policy=/etc/whorl/policy/policy.txtpb
        - --audit-log=-
        {{- if $worker }}
        - --role=worker
        - --data=/var/lib/whorl/data
        - --key-file=/etc/whorl/key/key
        - --advertise=$(POD).{{ $name }}-worker.{{ $root.Release.Namespace }}.svc:7420
        - --memory-limit=$(MEMORY_MIB)
        - --zone
        - $(ZONE)
        {{- else }}
        - --role=enrollment,coordinator
        {{- end }}
        {{- range $values.extraArgs }}
        - {{ quote . }}
        {{- end }}
      {{- if $worker }}
      env:
        - name: POD
          valueFrom: {fieldRef: {fieldPath: metadata.name}}
        - name: ZONE # Empty unless the cluster copies this label from machines to pods.
          valueFrom: {fieldRef: {fieldPath: "metadata.labels['topology.kubernetes.io/zone']"}}
        - name: MEMORY_MIB
          valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: 1Mi}}
      {{- end }}
      ports:
        - {name: grpc, containerPort: 7420}
        - {name: health, containerPort: 7421}
        - {name: metrics, containerPort: 9464}
      # A worker is alive while it loads its replicas, however long that takes, and ready afterwards.
      livenessProbe:
        grpc: {port: 7421, service: liveness}
        timeoutSeconds: 5
        failureThreshold: 6
      readinessProbe:
        grpc: {port: 7421}
        periodSeconds: 5
        timeoutSeconds: 5
        {{- if $worker }}
        # A rolling update waits for a minute of readiness. Older Kubernetes releases ignore
        # minReadySeconds under the Parallel policy.
        successThreshold: 12
        {{- end }}
      resources: {{ toJson $values.resources }}
      volumeMounts:
        - {name: tls, mountPath: /etc/whorl/tls, readOnly: true}
        - {name: etcd-tls, mountPath: /etc/whorl/etcd-tls, readOnly: true}
        - {name: policy, mountPath: /etc/whorl/policy, readOnly: true}
        {{- if $worker }}
        - {name: key, mountPath: /etc/whorl/key, readOnly: true}
        - {name: data, mountPath: /var/lib/whorl}
        {{- end }}
  volumes:
    - name: policy
      configMap: {name: {{ $name }}-policy}
    {{- include "whorl.secretVolume" (list "tls" $root.Values.secrets.tls) | nindent 4 }}
    {{- include "whorl.secretVolume" (list "etcd-tls" $root.Values.secrets.etcdTls) | nindent 4 }}
    {{- if $worker }}
    {{- include "whorl.secretVolume" (list "key" $root.Values.secrets.key) | nindent 4 }}
    {{- end }}
{{- end }}

{{- /* Takes the root context and a component. A shard that lacks two of its three replicas rejects writes. */}}
{{- define "whorl.disruptionBudget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "whorl.name" (first .) }}-{{ last . }}
  labels: {{- include "whorl.selector" . | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "whorl.selector" . | nindent 6 }}
{{- end }}
