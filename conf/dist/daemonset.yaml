# Runs emberd on every node: see docs/install.md. Put your registry's name into `image`.
apiVersion: v1
kind: Namespace
metadata:
  name: ember
  labels:
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: ember
  namespace: ember
---
# For the pods' owners and labels. Without it, workloads are told from the pods' names.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ember
rules:
  - {apiGroups: [""], resources: [pods], verbs: [watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: ember
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: ember}
subjects:
  - {kind: ServiceAccount, name: ember, namespace: ember}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: ember
  namespace: ember
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: ember
  template:
    metadata:
      labels:
        app.kubernetes.io/name: ember
    spec:
      hostPID: true
      serviceAccountName: ember
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        - name: emberd
          image: localhost/ember:@VERSION@
          env:
            - name: EMBER_HOSTNAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            - name: EMBER_HOST_ROOT
              value: /proc/1/root
          resources:
            requests:
              cpu: 20m
              memory: 64Mi
          securityContext:
            # No runAsUser: the kubelet would then hide the token from emberd's unprivileged server.
            readOnlyRootFilesystem: true
            # emberd has a filter of its own. AppArmor's default hides other processes' files.
            seccompProfile:
              type: Unconfined
            appArmorProfile:
              type: Unconfined
            capabilities:
              drop: [ALL]
              # The collector keeps those of the first line, and the server none.
              add: [BPF, PERFMON, SYS_PTRACE, DAC_READ_SEARCH, CHECKPOINT_RESTORE, SYSLOG,
                    SYS_ADMIN, SETUID, SETGID, SETPCAP, CHOWN, KILL, SYS_NICE]
          volumeMounts:
            - {name: history, mountPath: /var/lib/ember}
            - {name: run, mountPath: /run}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: history, hostPath: {path: /var/lib/ember, type: DirectoryOrCreate}}
        - {name: run, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
