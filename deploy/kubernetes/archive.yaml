apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: sleepward-archive
spec:
  # The ingest and severity pods both write to it, perhaps from different nodes. `flock` must work across them.
  accessModes: [ReadWriteMany]
  resources:
    requests: { storage: 200Gi }
