# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#
# A pool on every node, a worker that joins it, and two unmodified pods in a domain.
# Its containers are tested under crun. The manifest itself has not met a cluster.
#
# Change the image, which needs the rdma-share package, perftest and cache_worker;
# the resource rdma/hca, by which a device plugin gives a pod /dev/infiniband; and DEVICE.

# The server. Its pool is a file on the node, which outlives every pod.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: cache-server
spec:
  selector:
    matchLabels: {app: cache-server}
  template:
    metadata:
      labels: {app: cache-server}
    spec:
      containers:
        - name: server
          image: registry.example/rdma-share
          command: [rdma-share, serve, cache, --device, all, --mode, "660",
                    --file, /memory/cache, --size, 64Mi, --max-size, 256Mi]
          readinessProbe:
            exec:
              command: [rdma-share, status, cache]
            timeoutSeconds: 5
          securityContext:
            # A pod cannot raise its memlock limit, and only root can use IPC_LOCK in one.
            runAsUser: 0
            # The socket's group, whose members may join
            runAsGroup: 4200
            capabilities: {drop: [ALL], add: [IPC_LOCK]}
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
          resources:
            # The pool's pages count against the pod that allocates them.
            limits: {memory: 384Mi, rdma/hca: 1}
          volumeMounts:
            - {name: pools, mountPath: /run/rdma-share}
            - {name: memory, mountPath: /memory}
      volumes:
        - name: pools
          hostPath: {path: /run/rdma-share, type: DirectoryOrCreate}
        - name: memory
          hostPath: {path: /dev/shm/rdma-share, type: DirectoryOrCreate}
---
# A worker. It needs no privilege, and gets the pool's memory through the socket.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: cache-worker
spec:
  selector:
    matchLabels: {app: cache-worker}
  template:
    metadata:
      labels: {app: cache-worker}
    spec:
      # For the adapters' addresses
      hostNetwork: true
      containers:
        - name: worker
          image: registry.example/rdma-share
          command: [cache_worker, cache, "7000", "2"]
          securityContext:
            runAsUser: 1000
            runAsGroup: 4200
            capabilities: {drop: [ALL]}
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
          resources:
            limits: {memory: 64Mi, rdma/hca: 1}
          volumeMounts:
            - {name: pools, mountPath: /run/rdma-share, readOnly: true}
      volumes:
        - name: pools
          hostPath: {path: /run/rdma-share, type: DirectoryOrCreate}
---
# Two programs that know nothing of sharing, and register the same file. They need no server.
apiVersion: v1
kind: Pod
metadata:
  name: engine-a
  labels: {app: engine-a}
spec:
  hostNetwork: true
  restartPolicy: OnFailure
  initContainers:
    - name: data
      image: registry.example/rdma-share
      command: [truncate, --size, ">4M", /engine/data]
      volumeMounts:
        - {name: engine, mountPath: /engine}
  containers:
    - name: engine
      image: registry.example/rdma-share
      command: [rdma-share, run, --auto, --domain, /engine/domain, --verbose, --,
                ib_read_bw, --mmap, /engine/data, -d, $(DEVICE), -F, -s, "2097152", -n, "5"]
      env:
        - {name: DEVICE, value: mlx5_0}
      securityContext:
        runAsUser: 0
        capabilities: {drop: [ALL], add: [IPC_LOCK]}
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
      resources:
        limits: {memory: 64Mi, rdma/hca: 1}
      volumeMounts:
        - {name: engine, mountPath: /engine}
  volumes:
    - name: engine
      hostPath: {path: /dev/shm/engine, type: DirectoryOrCreate}
---
apiVersion: v1
kind: Pod
metadata:
  name: engine-b
spec:
  hostNetwork: true
  restartPolicy: OnFailure
  affinity:
    podAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        - topologyKey: kubernetes.io/hostname
          labelSelector:
            matchLabels: {app: engine-a}
  containers:
    - name: engine
      image: registry.example/rdma-share
      command: [rdma-share, run, --auto, --domain, /engine/domain, --verbose, --,
                ib_read_bw, --mmap, /engine/data, -d, $(DEVICE), -F, -s, "2097152", -n, "5",
                127.0.0.1]
      env:
        - {name: DEVICE, value: mlx5_0}
      securityContext:
        runAsUser: 0
        capabilities: {drop: [ALL], add: [IPC_LOCK]}
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
      resources:
        limits: {memory: 64Mi, rdma/hca: 1}
      volumeMounts:
        - {name: engine, mountPath: /engine}
  volumes:
    - name: engine
      hostPath: {path: /dev/shm/engine, type: DirectoryOrCreate}
