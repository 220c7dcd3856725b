# yaml-language-server: $schema=casework.schema.json

# An expense claim: a manager reviews a large one, and it is paid three days later.
time_zone: UTC

settings:
  review_above: 100 # `casework settings set` changes this while cases run

case_types:
  Expense:
    prefix: E # generated ids: E-1, E-2, ...
    schema: # what a case's data must look like
      type: object
      required: [amount]
      properties:
        amount: {type: number, minimum: 0}
    stages:
      - name: Review
        status: Pending-Review
        skip_when: =data.amount <= settings.review_above # `=` starts an expression
        steps:
          - id: review
            assignment:
              workbasket: managers
              instructions: Approve or reject this claim.
              actions: [approve, reject]
              fields: [] # without a form, the manager could change any data
              sla: review
          - when: =action == 'reject'
            resolve: Resolved-Rejected
      - name: Payment
        status: Pending-Payment
        steps:
          - id: payday
            wait: {timer: 3d, allow_continue: true}

slas:
  review:
    goal: {after: 1d, urgency: 10}
    deadline:
      after: 2d
      urgency: 30
      do:
        - reassign: {workbasket: directors}
