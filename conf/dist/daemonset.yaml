# Runs emberd on every node: see docs/install.md. Put your registry's name into `image`.
apiVersion: v1
kind: Namespace
metadata:
  name: ember
  labels:
    pod-security.kubernetes.io/enforce: privileged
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
      automountServiceAccountToken: false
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
          resources:
            requests:
              cpu: 20m
              memory: 64Mi
          securityContext:
            runAsUser: 0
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
