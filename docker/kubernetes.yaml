# Two replicas behind nginx, as in the compose profile `scale`. docs/deployment.md has the commands.
apiVersion: apps/v1
kind: StatefulSet
metadata: { name: replica }
spec:
  serviceName: replica
  replicas: 2
  ordinals: { start: 1 }
  selector: { matchLabels: { app: handcue } }
  template:
    metadata: { labels: { app: handcue } }
    spec:
      # Otherwise the Service below would set HANDCUE_PORT to an address.
      enableServiceLinks: false
      securityContext: { runAsNonRoot: true }
      containers:
        - name: handcue
          image: handcue:0.1.0
          args: [serve]
          envFrom: [{ secretRef: { name: handcue } }]
          startupProbe: { httpGet: { path: /healthz, port: 8000 }, periodSeconds: 2, failureThreshold: 60 }
          livenessProbe: { httpGet: { path: /healthz, port: 8000 } }
          resources: { requests: { cpu: "1", memory: 512Mi } }
          volumeMounts: [{ name: state, mountPath: /var/lib/handcue }]
      volumes: [{ name: state, emptyDir: {} }]
---
# A Service for each replica gives nginx an address that outlives the pod.
apiVersion: v1
kind: Service
metadata: { name: replica-1 }
spec: { selector: { statefulset.kubernetes.io/pod-name: replica-1 }, ports: [{ port: 8000 }] }
---
apiVersion: v1
kind: Service
metadata: { name: replica-2 }
spec: { selector: { statefulset.kubernetes.io/pod-name: replica-2 }, ports: [{ port: 8000 }] }
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: handcue-proxy }
spec:
  selector: { matchLabels: { app: handcue-proxy } }
  template:
    metadata: { labels: { app: handcue-proxy } }
    spec:
      containers:
        - name: nginx
          image: nginxinc/nginx-unprivileged:stable-alpine
          # A Service's address is stable, and Docker's DNS server is absent here, so `resolve` is removed.
          command: [sh, -c]
          args: ["sed 's/ resolve;/;/' /config/default.conf > /etc/nginx/conf.d/default.conf && exec nginx -g 'daemon off;'"]
          volumeMounts: [{ name: config, mountPath: /config }, { name: generated, mountPath: /etc/nginx/conf.d }]
      volumes: [{ name: config, configMap: { name: handcue-proxy } }, { name: generated, emptyDir: {} }]
---
apiVersion: v1
kind: Service
metadata: { name: handcue }
spec: { selector: { app: handcue-proxy }, ports: [{ port: 8080 }] }
