# A Postgres and a Temporal for trying Branchyard in kind or Docker Desktop. Neither asks for a password.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: postgres}
spec:
  serviceName: postgres
  selector:
    matchLabels: {app: postgres}
  template:
    metadata:
      labels: {app: postgres}
    spec:
      containers:
        - name: postgres
          image: postgres:18
          env:
            - {name: POSTGRES_HOST_AUTH_METHOD, value: trust}
          readinessProbe:
            tcpSocket: {port: 5432}
          volumeMounts:
            - {name: data, mountPath: /var/lib/postgresql}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 5Gi}
---
apiVersion: v1
kind: Service
metadata: {name: postgres}
spec:
  selector: {app: postgres}
  ports: [{port: 5432}]
---
# It keeps nothing across a restart. Branchyard starts the workflows again from Postgres.
apiVersion: apps/v1
kind: Deployment
metadata: {name: temporal}
spec:
  selector:
    matchLabels: {app: temporal}
  template:
    metadata:
      labels: {app: temporal}
    spec:
      enableServiceLinks: false
      containers:
        - name: temporal
          image: temporalio/temporal
          args: [server, start-dev, --ip=0.0.0.0]
          readinessProbe:
            tcpSocket: {port: 7233}
---
apiVersion: v1
kind: Service
metadata: {name: temporal}
spec:
  selector: {app: temporal}
  ports:
    - {name: grpc, port: 7233}
    - {name: ui, port: 8233}
