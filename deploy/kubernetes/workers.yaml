# They name no count, so that `kubectl scale` outlasts the next `kubectl apply`.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: sleepward-loopgain
spec:
  selector:
    matchLabels: { app.kubernetes.io/component: loopgain }
  template:
    metadata:
      labels: { app.kubernetes.io/component: loopgain }
    spec:
      containers:
        - name: service
          args: [serve, loopgain, --port, "8750"]
          resources:
            requests: { cpu: 250m, memory: 384Mi }
            limits: { memory: 2Gi }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: sleepward-oximetry
spec:
  selector:
    matchLabels: { app.kubernetes.io/component: oximetry }
  template:
    metadata:
      labels: { app.kubernetes.io/component: oximetry }
    spec:
      containers:
        - name: service
          args: [serve, oximetry, --port, "8750"]
          resources:
            requests: { cpu: 250m, memory: 384Mi }
            limits: { memory: 2Gi }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: sleepward-ecg
spec:
  selector:
    matchLabels: { app.kubernetes.io/component: ecg }
  template:
    metadata:
      labels: { app.kubernetes.io/component: ecg }
    spec:
      containers:
        - name: service
          args: [serve, ecg, --port, "8750"]
          resources:
            requests: { cpu: 250m, memory: 384Mi }
            limits: { memory: 2Gi }
