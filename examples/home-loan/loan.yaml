# A home loan. It waits for two things at once, a search vendor and its own valuation case, before an underwriter
# decides and the applicant is sent an offer.
time_zone: Europe/London

settings:
  search_wait: 7d
  underwriting_goal: 1d
  underwriting_deadline: 3d
  offer_reminder: 3w
  offer_lapses: 1mo
  lowest_credit_score: 560

case_types:
  Loan:
    prefix: L
    schema:
      type: object
      required: [customer, amount, address]
      properties:
        customer: {type: string}
        amount: {type: number, exclusiveMinimum: 0}
        address: {type: string}
    index: {customer: =data.customer}
    stages:
      - name: Application
        status: Open
        steps:
          - id: credit-check
            call: {action: credit-score, input: {customer: =data.customer}, into: data.credit}
          - when: =data.credit.score < settings.lowest_credit_score
            resolve: Resolved-Declined

      - name: Checks
        status: Pending-Checks
        flows:
          - steps:
              - id: order-searches
                call: {action: order-searches, input: {address: =data.address}}
              # The vendor has a week to object. A clerk who hears back sooner continues the wait.
              - id: searches
                wait:
                  timer: =settings.search_wait
                  workbasket: with-vendors
                  instructions: Continue once the vendor's searches are back.
                  local_actions: [add-note]
                  allow_continue: true
          - parallel: true
            steps:
              - create_case: {type: Valuation, key: valuation, data: {address: =data.address}}
              - id: valuation
                wait:
                  cases: {type: Valuation, status: Resolved-Completed, if_impossible: continue}
                  into: data.valuations
              - when: =action == 'impossible'
                resolve: Resolved-Declined

      - name: Underwriting
        status: Pending-Underwriting
        steps:
          - set: {data.loan_to_value: "=data.amount / data.valuations[0].result"}
          - id: underwrite
            assignment:
              workbasket: underwriters
              instructions: Decide whether to lend.
              view: {amount: =data.amount, loan_to_value: =data.loan_to_value, credit_score: =data.credit.score}
              actions: [approve, decline]
              allow: =actor != case.created_by
              sla: underwriting
          - when: =action == 'decline'
            resolve: Resolved-Declined

      - name: Offer
        status: Pending-Applicant
        steps:
          - id: send-offer
            call: {action: write-to-applicant, input: {letter: offer, customer: =data.customer}}
          - id: acceptance
            wait: {signal: offer-accepted, workbasket: with-applicants, sla: offer}

slas:
  underwriting:
    goal: {after: =settings.underwriting_goal, urgency: 20}
    deadline:
      after: =settings.underwriting_deadline
      urgency: 40
      do: [{reassign: {workbasket: senior-underwriters}}]
  offer:
    goal:
      after: =settings.offer_reminder
      do: [{call: {action: write-to-applicant, input: {letter: reminder, customer: =data.customer}}}]
    deadline:
      after: =settings.offer_lapses
      do: [{resolve: Resolved-Lapsed}]

actions:
  credit-score: {url: "http://127.0.0.1:9000/credit-score", queue: bureau, timeout: 5s}
  order-searches: {url: "http://127.0.0.1:9000/order-searches"}
  write-to-applicant: {url: "http://127.0.0.1:9000/write-to-applicant"}

queues:
  # The applicant is waiting for an answer, so the retries are quick.
  bureau: {max_attempts: 3, initial_delay: 1s}
