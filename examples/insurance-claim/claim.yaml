# An insurance claim: a form of three screens, investigations side by side, two approvals out of three for a large
# amount, and a recovery that goes on after the claim is paid. Its SLAs count the office's opening hours.
time_zone: Europe/London

settings:
  fraud_review_above: 10000
  approval_above: 5000

case_types:
  Claim:
    prefix: CL
    sla: settlement
    schema:
      type: object
      required: [policy]
      properties:
        policy: {type: string}
        amount: {type: number, exclusiveMinimum: 0}
    index: {policy: =data.policy}
    stages:
      - name: Intake
        status: Open
        steps:
          - id: report
            assignment:
              workbasket: claims-desk
              instructions: Take down the details of the claim.
              screens:
                - name: Incident
                  fields:
                    - {name: kind, label: What happened, required: true, choices: [collision, theft, water, fire]}
                    - {name: happened_on, label: Date, type: date, required: true}
                - name: Loss
                  fields:
                    - {name: amount, label: Amount claimed, type: number, required: true}
                    - {name: description, label: Description}
                - name: Liability
                  fields:
                    - {name: third_party, label: Someone else is at fault, type: boolean, required: true}

      - name: Investigation
        status: Pending-Investigation
        flows:
          - flow: check-cover
          - {flow: assess-damage, parallel: true}
          - {flow: review-fraud, parallel: true, when: =data.amount > settings.fraud_review_above}

      - name: Approval
        status: Pending-Approval
        skip_when: =data.assessed <= settings.approval_above
        steps:
          - id: approvals
            split_join:
              branches:
                - {key: claims, flow: approval, params: {team: claims-managers}}
                - {key: finance, flow: approval, params: {team: finance}}
                - {key: legal, flow: approval, params: {team: legal}}
              join: {count: 2, status: Approved, if_unmet: continue}
          - when: =size(branches.filter(branch, branch.status == 'Approved')) < 2
            resolve: Resolved-Rejected

      - name: Settlement
        status: Pending-Payment
        steps:
          - when: =data.third_party
            subflow: {flow: recovery, spin_off: true}
          - id: pay
            call: {action: pay-claim, input: {policy: =data.policy, amount: =data.assessed}, into: data.payment}
        then: {resolve: Resolved-Paid}
    alternate_stages:
      # A handler moves a claim here to ask its owner something. The status pauses the settlement SLA.
      - name: Query
        status: Pending-Customer
        steps:
          - wait: {signal: answered, allow_continue: true}
          - change_stage: return

actions:
  policy-cover: {url: "http://127.0.0.1:9000/policy-cover"}
  pay-claim: {url: "http://127.0.0.1:9000/pay-claim", queue: payments}
  chase-assessor: {url: "http://127.0.0.1:9000/chase-assessor"}

queues:
  payments: {max_attempts: 5, initial_delay: 30s, rate: 20/s}
