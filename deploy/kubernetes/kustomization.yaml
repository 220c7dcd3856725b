# The three roles. Redis, RabbitMQ, PostgreSQL, Prometheus, KEDA and the Secret `casework` are yours to provide:
# see docs/operating.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [api.yaml, scheduler.yaml, worker.yaml, keda.yaml]
images:
  - {name: casework, newName: registry.example.com/casework, newTag: 0.1.0}
patches:
  - path: role.patch.yaml
    target: {kind: Deployment}
