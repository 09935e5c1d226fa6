# Trains on the cluster of cluster.yaml, and leaves the model on a volume. Set the store's URL.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: dakm-models
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 10Gi}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: dakm-train
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, fsGroup: 1000}
      containers:
        - name: dakm
          image: dakm:0.2.0
          args:
            - dakm
            - train
            - s3://BUCKET/store.zarr
            - --output=/data/model.dakm
            - --scheduler=tls://dakm-scheduler:8786
            - --wait-for-workers=4
          envFrom:
            - secretRef: {name: dakm-s3, optional: true}
          resources:
            requests: {cpu: "1", memory: 4Gi}
          volumeMounts:
            - {name: tls, mountPath: /etc/dakm/tls, readOnly: true}
            - {name: models, mountPath: /data}
      volumes:
        - name: tls
          secret: {secretName: dakm-tls, defaultMode: 0440}
        - name: models
          persistentVolumeClaim: {claimName: dakm-models}
