# The chart refuses unknown keys, and values that cannot work together. Any other setting goes in a role's
# `extraEnv`, where its name is not checked. `helm package` makes a copy of the chart without symbolic links.
#
# `api`, `scheduler`, `collector` and `worker` also take `extraEnv`, `extraEnvFrom`, `extraVolumes`,
# `extraVolumeMounts`, `extraContainers` and `extraInitContainers`. They, `redis`, `postgresql` and `buildkit` also
# take `nodeSelector`, `tolerations`, `affinity`, `topologySpreadConstraints`, `priorityClassName`,
# `podAnnotations` and `podLabels`.

# Required: the image that `deploy/Dockerfile` builds, such as `registry.example.com/runyard:1`.
image: ""
# For every pod in the release's namespace.
imagePullPolicy: IfNotPresent
# The Secrets with which those pods are pulled.
imagePullSecrets: []
# `debug`, `info`, `warning` or `error`.
logLevel: info

# For the API, the scheduler, the collector and the workers. Their root file systems are read-only.
podSecurityContext: {runAsUser: 8700, runAsGroup: 8700, fsGroup: 8700}

# A Secret with the keys `admin-token` and `worker-token`, and with `redis-password` and `postgresql-password` for
# the bundled servers. The passwords go into URLs, so use letters and digits. By default the chart generates one,
# once. Argo CD and `helm template` cannot read stored Secrets, and would generate new ones at each rendering, so
# with them set this and `buildkit.address`. To replace the workers' token, change `worker-token`, and restart the
# API and then the workers. Once the old workers have drained, revoke the old `preset-...` with `runyard tokens
# revoke`.
existingSecret: ""

# Subscriptions by name, as in a subscriptions file. The API checks their values and applies them whenever it starts.
subscriptions: {}

# Sign-in with your company's accounts. Its further settings go in `api.extraEnv`.
oidc:
  # The OpenID Connect issuer's URL.
  issuer: ""
  # The id of the application that you registered there.
  clientId: ""
  # The Secret that holds the client's secret, if it has one.
  clientSecret: {secret: "", key: client-secret}
  # Where browsers reach the pages. By default, the Ingress's address.
  publicUrl: ""
  # The role of each group.
  roles: {}
  # The role of people in none of those groups.
  defaultRole: ""

# Notices when a sweep ends, is blocked or spends its budget.
webhook:
  # The Secret that holds the webhook's URL.
  url: {secret: "", key: url}
  # The Secret that holds the key that signs its requests.
  signingKey: {secret: "", key: signing-key}

# With blobs on a `ReadWriteOnce` volume, the API is down while its pod is replaced. Workers and the command line
# wait for it.
api:
  # More than one needs blobs on S3, or on a `ReadWriteMany` volume.
  replicas: 1
  # Its requests and limits.
  resources: {requests: {cpu: 100m, memory: 256Mi}}
  # The type and annotations of its Service.
  service: {type: ClusterIP, annotations: {}}
  # For its service account, such as a role for S3.
  serviceAccountAnnotations: {}

scheduler:
  # The number of schedulers.
  replicas: 1
  # Its requests and limits.
  resources: {requests: {cpu: 50m, memory: 192Mi}}

collector:
  # The number of collectors.
  replicas: 1
  # Its requests and limits.
  resources: {requests: {cpu: 50m, memory: 256Mi}}

# In an upgrade, an old worker is stopped once a new one is in rotation.
worker:
  # The number of workers. Not used with KEDA.
  replicas: 1
  # The attempts that one worker runs at once.
  slots: 8
  # How long a stopping worker may finish its attempts, after which they are retried elsewhere. The default allows a
  # session of an hour, and its grading. It also holds for a scale-down or a node's drain, unless your node
  # autoscaler allows less.
  drainSeconds: 4500
  # Its requests and limits.
  resources: {requests: {cpu: 250m, memory: 512Mi}}
  # Secrets whose keys become the workers' variables, such as `OPENAI_API_KEY`.
  providerSecrets: []
  # The same, given here. Helm then stores them with the release.
  providerKeys: {}
  # A Secret of the type `kubernetes.io/dockerconfigjson`, with which workers read manifests and push built images.
  registrySecret: ""
  # For the workers' service account.
  serviceAccountAnnotations: {}

sandboxes:
  # By default `NAMESPACE-sandboxes` if the release is named after its namespace, else
  # `NAMESPACE-RELEASE-sandboxes`.
  namespace: ""
  # Whether the chart makes that namespace.
  createNamespace: true
  # The Pod Security level of a namespace that the chart creates. Where the cluster does not enforce NetworkPolicy,
  # a sandbox's firewall needs `privileged`. That level also lets a worker start a pod that is root on its node.
  podSecurity: baseline
  # The image of tasks that name none. If it is empty, BuildKit builds it. Set it to do without BuildKit, and so
  # without tasks that have a Dockerfile.
  image: ""
  # How pods' networks are closed: `auto`, `policy`, `firewall` or `none`.
  isolation: auto
  # Addresses that sandboxes and builds cannot reach.
  closedRanges: [169.254.0.0/16, "fe80::/10"]
  # They cannot reach these either. The list must cover your pods, Services and nodes. Yours replaces this one.
  clusterRanges: [10.0.0.0/8, 172.16.0.0/12, 192.168.0.0/16, 100.64.0.0/10, "fc00::/7"]
  # The cluster's DNS, as the peers of a NetworkPolicy. With NodeLocal DNSCache, add its address.
  dns:
    - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kube-system}}
      podSelector: {matchLabels: {k8s-app: kube-dns}}
  # Puts sandboxes on nodes of their own.
  nodeSelector: {}
  # For those nodes' taints.
  tolerations: []
  # Secrets in the sandboxes' namespace, with which nodes pull their images.
  pullSecrets: []
  # Such as `gvisor`.
  runtimeClass: ""
  # Such as `linux/arm64`.
  platform: ""
  # The CPUs of the largest sandbox. With null, the worker's default applies.
  maxCpus: null
  # The same for memory.
  maxMemoryMb: null
  # CPU requests, as a share of limits.
  cpuRequestRatio: 1
  # Such as `nvidia.com/gpu`. If it is empty, no GPUs are offered.
  gpuResource: ""

registry:
  # The repository for the images that are built from tasks' Dockerfiles.
  repository: ""
  # A registry that stands in for Docker Hub.
  hubMirror: ""
  # Registries without TLS, as `HOST` or `HOST:PORT`.
  plainHttp: []

buildkit:
  # A BuildKit of your own, such as `tcp://buildkit.builds:1234`.
  address: ""
  # If that one needs TLS, a Secret with `ca.crt`, and with the workers' `tls.crt` and `tls.key`.
  tlsSecret: ""
  # Or run one in the release's namespace, with certificates that the chart makes. Only workers hold its client
  # certificate. A build's steps share its processes.
  enabled: false
  # Its image.
  image: moby/buildkit:v0.25.1-rootless
  # With false, the container is privileged and needs the image without "-rootless".
  rootless: true
  # Further arguments for `buildkitd`.
  extraArgs: []
  # NetworkPolicy egress rules for what builds need inside `sandboxes.clusterRanges`, such as your registry.
  extraEgress: []
  # Its requests and limits.
  resources: {requests: {cpu: 500m, memory: 1Gi}}
  # The volume of its cache.
  persistence: {enabled: true, size: 100Gi, storageClass: ""}

# Where tasks and artifacts are kept.
blobs:
  # Not used with S3. Without persistence, tasks and artifacts are lost whenever the API's pod is replaced.
  persistence: {enabled: true, size: 100Gi, storageClass: "", accessMode: ReadWriteOnce, existingClaim: ""}
  s3:
    # `s3://BUCKET/PREFIX`.
    url: ""
    # The bucket's region.
    region: ""
    # For a server other than Amazon's.
    endpoint: ""
    # A Secret with `AWS_ACCESS_KEY_ID` and `AWS_SECRET_ACCESS_KEY`. Leave it empty for a service account's role.
    existingSecret: ""

redis:
  # To use a Redis of your own, set it up as for `runyard serve`, and name a Secret that holds its URL. The other
  # keys are then not used.
  external: {secret: "", key: url}
  # Its image.
  image: redis:7-alpine
  # Past 80% of it, submits are refused.
  maxMemory: 2gb
  # The user that this image runs as.
  podSecurityContext: {runAsUser: 999, runAsGroup: 1000, fsGroup: 1000}
  # Its requests and limits.
  resources: {requests: {cpu: 100m, memory: 512Mi}}
  # Its volume. Without one, it loses its data whenever its pod is replaced.
  persistence: {enabled: true, size: 10Gi, storageClass: ""}

postgresql:
  # To use a PostgreSQL of your own, name a Secret that holds `postgresql://USER:PASSWORD@HOST/DATABASE`.
  external: {secret: "", key: url}
  # Its image.
  image: postgres:17-alpine
  # The user that this image runs as.
  podSecurityContext: {runAsUser: 70, runAsGroup: 70, fsGroup: 70}
  # Its requests and limits.
  resources: {requests: {cpu: 100m, memory: 256Mi}}
  # Its volume. Without one, it loses its data whenever its pod is replaced.
  persistence: {enabled: true, size: 20Gi, storageClass: ""}

# The policies around the bundled Redis, PostgreSQL and BuildKit. The sandboxes' policies are always made.
networkPolicy:
  # Lets only Runyard's own pods reach them.
  enabled: true
  # Further peers that may reach Redis, such as workers outside the cluster or a backup job.
  redisPeers: []
  # The same for PostgreSQL.
  postgresqlPeers: []

ingress:
  # Publishes the API. Raise your controller's limit on bodies, since an upload may have 2 GB.
  enabled: false
  # The API's host name.
  host: ""
  # The Ingress's class.
  className: ""
  # Its annotations.
  annotations: {}
  # The Secret with the host's certificate. If it is empty, the Ingress has no TLS.
  tlsSecret: ""

# The same alerts and dashboards as under Compose. They assume one release for each Prometheus.
monitoring:
  # Has the Prometheus operator scrape the collectors. `labels` are what your Prometheus selects it by.
  serviceMonitor: {enabled: false, labels: {}}
  # The alerts, for the same operator.
  prometheusRule: {enabled: false, labels: {}}
  # A ConfigMap with the dashboards, for Grafana's sidecar.
  dashboards: {enabled: false, labels: {grafana_dashboard: "1"}, annotations: {}}

# Keeps as many workers as the metric `runyard_wanted_slots`, divided by `worker.slots`. So a long queue behind a
# rate limit adds none. If the metric is missing, the number stays as it is. Nodes are the job of your node
# autoscaler, which sees the sandbox pods that wait.
keda:
  # Whether KEDA sets the number of workers.
  enabled: false
  # A Prometheus that scrapes the collectors, such as `http://prometheus-operated.monitoring:9090`.
  prometheusUrl: ""
  # The query for the wanted slots. The default fits the labels that the ServiceMonitor gives.
  query: ""
  # The name of a TriggerAuthentication, if Prometheus needs one.
  authentication: ""
  # The fewest workers. With 0, a new sweep is `blocked` until the first has started.
  minReplicas: 1
  # The most workers.
  maxReplicas: 10
  # How long fewer slots must be wanted before a worker is drained.
  scaleDownSeconds: 300
