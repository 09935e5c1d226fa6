# Needs the Dask operator, the image of deploy/docker, and the secrets dakm-tls and, for S3, dakm-s3.
apiVersion: kubernetes.dask.org/v1
kind: DaskCluster
metadata:
  name: dakm
spec:
  scheduler:
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, fsGroup: 1000}
      containers:
        - name: scheduler
          image: dakm:0.2.0
          args: [dask, scheduler, --protocol, tls, --no-dashboard, --dashboard-address, "127.0.0.1:8787"]
          ports:
            - {name: tcp-comm, containerPort: 8786}
          resources:
            requests: {cpu: "1", memory: 2Gi}
          volumeMounts:
            - {name: tls, mountPath: /etc/dakm/tls, readOnly: true}
      volumes:
        - name: tls
          secret: {secretName: dakm-tls, defaultMode: 0440}
    service:
      type: ClusterIP
      selector:
        dask.org/cluster-name: dakm
        dask.org/component: scheduler
      ports:
        - {name: tcp-comm, port: 8786, targetPort: tcp-comm, protocol: TCP}
  worker:
    replicas: 4
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, fsGroup: 1000}
      containers:
        - name: worker
          image: dakm:0.2.0
          args:
            - dask
            - worker
            - --name=$(DASK_WORKER_NAME)
            - --protocol=tls
            - --nthreads=4
            - --memory-limit=15GiB
            - --no-dashboard
            - --dashboard-address=127.0.0.1:0
          env:
            # Left out, the operator sets a tcp:// address.
            - {name: DASK_SCHEDULER_ADDRESS, value: "tls://dakm-scheduler:8786"}
          envFrom:
            - secretRef: {name: dakm-s3, optional: true}
          resources:
            requests: {cpu: "4", memory: 16Gi}
            limits: {memory: 16Gi}
          volumeMounts:
            - {name: tls, mountPath: /etc/dakm/tls, readOnly: true}
            - {name: scratch, mountPath: /scratch}
      volumes:
        - name: tls
          secret: {secretName: dakm-tls, defaultMode: 0440}
        - name: scratch
          emptyDir: {}
