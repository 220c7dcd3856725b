# What every role's Deployment has.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    metadata:
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8080"}
    spec:
      automountServiceAccountToken: false
      # A Service called casework-anything would otherwise add variables that start with CASEWORK_.
      enableServiceLinks: false
      # A role drains for at most 27 seconds, after the API's pause of 5.
      terminationGracePeriodSeconds: 35
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: casework
          # CASEWORK_REDIS, CASEWORK_AMQP, CASEWORK_DATABASE, CASEWORK_TOKEN_LIST and any CASEWORK_OIDC_ options.
          envFrom:
            - secretRef: {name: casework}
          ports:
            - {name: http, containerPort: 8080}
          # It does not depend on Redis or RabbitMQ: a restart would not bring them back.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
          resources:
            requests: {cpu: 250m, memory: 128Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
