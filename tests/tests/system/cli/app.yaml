settings: {pause: 7d, divisor: 0}
case_types:
  Loan:
    index: {customer: =data.customer}
    case_actions:
      flag: {fields: [{name: why, type: textarea}], steps: [{set: {data.flagged: =params.why}}]}
    stages:
      - name: Review
        steps:
          - id: review
            assignment:
              workbasket: credit & risk
              instructions: Read it all.
              actions: [approve, reject]
              local_actions: [note]
              sla: review
      - name: Cooling
        steps:
          - id: cool
            wait: {timer: =settings.pause, allow_continue: true}
          - id: papers
            wait: {signal: signed}
          - id: file
            ticket: Hurry
            assignment: {workbasket: clerks, fields: [{name: shelf, type: text}]}
  Vote:
    stages:
      - name: Vote
        steps:
          - set: {data.voters: {ana: {}, ben: {}}}
          - split_for_each: {over: data.voters, steps: [{id: vote, assignment: {workbasket: voters}}]}
  Sum:
    stages:
      - name: Sum
        steps:
          - id: divide
            set: {data.share: =data.total / settings.divisor}
slas:
  review: {calendar: office, goal: {after: 1h}, deadline: {after: 4h}}
calendars:
  office: {hours: {mon-fri: ["09:00-17:00"]}}
