workbaskets:
  north: {teams: [north]}
  north-appeals: {teams: [north]}
  south: {teams: [south]}
case_types:
  Dispute:
    access: {teams: "=[data.team]"}
    case_actions:
      send-proof:
        fields:
          - {name: proof, type: file, required: true}
          - {name: remarks, type: textarea}
        steps: [{set: {data.proof: =params.proof, data.remarks: =params.remarks}}]
      hand-over:
        steps: [{set: {data.team: south}}]
      write-off:
        allow: =actor == 'ada'
        steps: [{resolve: Resolved-Withdrawn}]
    stages:
      - name: Review
        steps:
          - id: review
            assignment:
              workbasket: =data.team
              actions: [accept]
              local_actions: [save]
              fields: [{name: reason, type: textarea}]
          - {id: cool, wait: {timer: 7d, allow_continue: true, fields: [{name: waiver, required: true}]}}
          - {id: hear, wait: {signal: ruling, into: data.ruling, fields: [{name: amount, type: number, required: true}]}}
  Letter:
    stages:
      - name: Posting
        steps: [{id: post, assignment: {workbasket: post}}]
  Audit:
    access: {teams: [south]}
    stages:
      - name: Asking
        steps:
          - create_case: {type: Dispute, data: {team: north}}
          - wait: {children: resolved}
