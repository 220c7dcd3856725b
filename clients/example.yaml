# The application of both clients' examples: casework dev clients/example.yaml --memory
case_types:
  Order:
    index: {customer: =data.customer}
    stages:
      - name: Scoring
        steps:
          - call: {action: score, input: {amount: =data.amount}, into: data.score}
actions:
  score: {}
