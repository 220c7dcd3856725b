settings: {fee: 5}
case_types:
  Invoice:
    index: {customer: =data.customer}
    stages:
      - name: Pricing
        steps:
          - {id: price, set: {data.total: =data.amount + 1}}
  Hold:
    stages:
      - name: Waiting
        steps:
          - {id: pause, wait: {until: =data.until}}
  Review:
    stages:
      - name: Reading
        steps:
          - {id: read, assignment: {workbasket: readers, instructions: =data.note, view: {note: =data.note}, sla: prompt}}
  Notice:
    stages:
      - name: Sending
        steps:
          - {id: send, call: {action: post, input: =data}}
  Claim:
    locking: optimistic
    stages:
      - name: Intake
        steps:
          - id: describe
            assignment:
              workbasket: intake
              actions: [accept, refuse]
              screens:
                - name: Loss
                  fields:
                    - {name: what, type: text, required: true, label: What happened}
                    - {name: amount, type: number}
                - name: Cover
                  fields:
                    - {name: insured, type: boolean, required: true}
                    - {name: excess, type: number, choices: [100, 250]}
          - set: {data.decision: =action}
  Payout:
    schema: {properties: {amount: {maximum: 1e30}, payee: {maxLength: 20}}}
    stages:
      - name: Checking
        steps:
          - id: check
            assignment:
              workbasket: clerks
              actions: [approve, reject]
              local_actions: [save]
              allow: =actor != 'intern'
              fields:
                - {name: amount, type: number}
                - {name: payee, type: text}
                - {name: due, type: date}
          - set: {data.decision: =action}
  Query:
    stages:
      - name: Asking
        steps:
          - {id: answer, wait: {signal: reply, allow_continue: true, local_actions: [note]}}
          - {id: give-up, ticket: GiveUp, set: {data.over: true}}
  Dispute:
    stages:
      - name: Waiting
        steps:
          - {id: hear, wait: {signal: ruling, key: =data.reference, into: data.ruling, allow: =actor != 'intern'}}
  Survey:
    stages:
      - name: Asking
        steps:
          - {id: hear, wait: {signal: vote, allow_continue: true, local_actions: [note], fields: [{name: mark}]}}
  Pair:
    stages:
      - name: Signing
        steps:
          - split_join:
              branches:
                - steps: [{id: left, assignment: {operator: lea, sla: prompt}}]
                - steps: [{id: right, assignment: {workbasket: signers, sla: prompt}}]
  Mess:
    stages:
      - name: Failing
        steps:
          - split_join:
              branches:
                - steps: [{id: first, set: {data.a: =data.missing}}]
                - steps: [{id: second, set: {data.b: =data.missing}}]
  Batch:
    stages:
      - name: Fanning
        steps:
          - create_case: {type: Part, for_each: =lists.range(data.size), data: {number: =item}}
          - {id: gather, wait: {children: resolved}}
  Part:
    stages:
      - name: Making
        steps:
          - {id: cast, when: =data.number == 27, set: {data.a: =data.missing}}
          - {id: make, wait: {signal: made}}
  Errand:
    retain: 1h
    stages:
      - {name: Planning, steps: [{set: {data.planned: true}}]}
      - {name: Vetting, skip_when: =true, steps: [{set: {data.vetted: true}}]}
      - {name: Running, steps: [{wait: {signal: ran}}]}
slas:
  prompt: {goal: {after: 1h}, deadline: {after: 2h}}
actions:
  post: {url: "ACTION_URL"}
