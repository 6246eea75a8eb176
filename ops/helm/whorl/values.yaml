# Required: the image built from ops/docker/Dockerfile, with its tag.
image: ""
imagePullSecrets: []

etcd:
  # Required: HOST:PORT of each member of an etcd that is Whorl's alone, not Kubernetes's own.
  endpoints: []

# Secrets that you make before installing.
secrets:
  tls: whorl-tls # ca.crt, tls.crt and tls.key of the nodes.
  etcdTls: whorl-etcd-tls # The same three, for calling etcd.
  key: whorl-key # `key`: the key file that encrypts the workers' volumes.

# The identity in the nodes' certificate, which gets the role "node".
nodeIdentity: node
# The clients' grants; see docs/security.md. With none, every client is denied.
policy: ""

# Read at the first installation only.
cluster:
  init: true # False if etcd already describes the cluster.
  shards: 48
  replicas: 3

workers:
  count: 3
  storage: 100Gi
  storageClass: "" # Default: the cluster's default.
  # Enrollments are rejected near the memory limit.
  resources:
    requests: {cpu: "4", memory: 16Gi}
    limits: {memory: 16Gi}
  # False lets workers share a machine, and so lets one machine hold every replica of a shard.
  oneForEachMachine: true
  nodeSelector: {}
  tolerations: []
  extraArgs: []

# Nodes that are both enrollment node and coordinator. Clients call these.
gateways:
  count: 2
  resources:
    requests: {cpu: "2", memory: 2Gi}
    limits: {memory: 4Gi}
  oneForEachMachine: false
  nodeSelector: {}
  tolerations: []
  extraArgs: []
  serviceType: ClusterIP

# Needs the Prometheus Operator.
podMonitor: false
