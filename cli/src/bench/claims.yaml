# The application of `casework bench claims` and `import`. It has only what 0.1.0 has too, so that `--program` can be that.
calendars:
  office:
    time_zone: Europe/London
    hours: {mon-fri: ["09:00-17:00"]}
slas:
  claim:
    goal: {after: 10d, urgency: 10}
    deadline: {after: 30d, urgency: 30}
  task:
    calendar: office
    goal: {after: 4h, urgency: 10}
    deadline: {after: 2d, urgency: 20}
actions:
  ping: {url: "ACTION_URL"}
  cover: {url: "ACTION_URL"}
  pay: {url: "ACTION_URL"}
case_types:
  Claim:
    prefix: CLAIM
    sla: claim
    index: {policy: =data.policy, region: =data.region, amount: =data.amount}
    stages:
      - name: Intake
        status: Open-Intake
        steps:
          - {id: register, assignment: {workbasket: intake, local_actions: [save], sla: task}}
          - {id: verify, assignment: {workbasket: intake, sla: task}}
          - call: {action: cover, input: {policy: =data.policy, amount: =data.amount}, into: data.cover}
      - name: Assessment
        status: Open-Assessment
        steps:
          - create_case: {type: Estimate, data: {part: repair, amount: =data.amount}}
          - create_case: {type: Estimate, data: {part: hire, amount: =data.amount}}
          - wait: {children: resolved}
          - {id: assess, assignment: {workbasket: assessors, sla: task}}
          - {id: review, assignment: {workbasket: reviewers, sla: task}}
      - name: Settlement
        status: Open-Settlement
        steps:
          - {id: approve, assignment: {workbasket: managers, sla: task}}
          - call: {action: pay, input: {policy: =data.policy, amount: =data.amount}, into: data.payment}
  Estimate:
    stages: [{name: Estimate, steps: [{set: {data.estimate: =data.amount * 0.4}}]}]
  Caller:
    stages: [{name: Work, steps: [{call: {action: ping, into: data.reply}}]}]
