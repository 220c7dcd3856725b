# A cardholder disputes some payments. The bank has ten working days to decide or else pay a provisional credit, and
# forty-five days to decide in any event. If it upholds the dispute, it claims the money back from each merchant.
time_zone: Europe/London
settings: {foreign_fee: 0.0275, high_risk: 0.8}

case_types:
  Dispute:
    prefix: D
    access: {teams: "=[data.team, 'gateway']"} # North and south cannot see each other. The bank's systems see both.
    schema:
      required: [team, account, email, transactions]
      properties:
        team: {enum: [north, south]}
        email: {type: string, format: email}
        transactions:
          type: array
          minItems: 1
          items: {required: [id, merchant, amount, abroad], properties: {amount: {type: number, exclusiveMinimum: 0}}}
      patternProperties: {"^(fee|total|fraud|requested|analyst|credited)$": {readOnly: true}}

    stages:
      - name: Intake
        steps:
          - set: # The fee on payments abroad is refunded too.
              data.fee: =math.round(data.transactions.map(t, t.abroad, t.amount).sum() * settings.foreign_fee, 2)
              data.total: =data.transactions.map(t, t.amount).sum() + data.fee
              data.requested: []
              data.credited: false
      - name: Investigation
        sla: [provisional-credit, decision]
        steps:
          - id: score
            call: {action: fraud-model, input: {transactions: =data.transactions}, into: data.fraud}
          - id: review
            status: Pending-Review
            assignment:
              workbasket: "=data.fraud.risk < settings.high_risk ? 'disputes' : 'fraud'"
              actions: [uphold, reject]
              fields: [] # So that the analyst cannot change the account.
              allow: =data.requested.all(document, document in data)
          - set: {data.analyst: =actor}
          - when: =action == 'uphold'
            status: Pending-Approval
            loop: # Up the reporting line, to someone whose limit is high enough.
              until: =action == 'reject' || person(actor).attributes.?limit.orValue(0) >= data.total
              steps:
                - id: approve
                  assignment:
                    operator: =person(actor).manager
                    actions: [approve, reject]
                    fields: []
                    allow: =actor != data.analyst # Four eyes, even if the task is reassigned.
          - when: =action == 'reject'
            resolve: Resolved-Rejected
      - name: Recovery
        status: Pending-Merchants
        steps:
          - subflow: credit-once
          - create_case: {type: Chargeback, for_each: =data.transactions, key: =item.id, data: =item}
          - id: chargebacks
            wait: {children: resolved, into: data.chargebacks}
        then: {resolve: Resolved-Upheld}

    case_actions:
      request-document:
        when: =case.status == 'Pending-Review'
        fields: [{name: document, required: true, choices: [receipt, statement]}]
        steps:
          - set: {data.requested: "=data.requested + [params.document]"}
          - call: &ask
              action: mail
              input: {to: =data.email, subject: "='Please send your ' + params.document", text: =case.id}
          - id: document
            wait:
              condition: =params.document in data
              local_actions: [upload]
              fields: [{name: receipt, type: file}, {name: statement, type: file}]
              sla: reminder
      withdraw:
        steps: [{resolve: {status: Resolved-Withdrawn, children: cascade}}]

    on_resolve:
      - when: =case.status in ['Resolved-Withdrawn', 'Resolved-Rejected', 'Resolved-Lapsed']
        subflow: take-back

  Chargeback:
    stages:
      - name: Claim
        steps:
          - id: file
            call: {action: file-chargeback, group: =data.merchant, input: {transaction: =data.id, amount: =data.amount}}
          - id: answer
            wait:
              {signal: answer, key: =data.id, sla: merchant, fields: [{name: accepted, type: boolean, required: true}]}
        then: {resolve: "=data.?accepted.orValue(true) ? 'Resolved-Recovered' : 'Resolved-Written-Off'"}

flows:
  credit-once:
    - when: =data.credited
      end: Done
    - set: {data.credited: true}
    - call:
        action: credit-account
        input: &payment {reference: =case.id, account: =data.account, amount: =data.total}
        undo: {action: reverse-credit, input: *payment}
        wait: false
  take-back:
    - compensate: true # Reverses the credit only if it may have been paid.
    - set: {data.credited: false}

slas:
  provisional-credit: {calendar: bank, deadline: {after: 10d, do: [{subflow: credit-once}]}}
  decision:
    pause_when: =data.requested.exists(document, !(document in data))
    goal: {after: 30d, urgency: 20}
    deadline: {after: 45d, urgency: 50}
  reminder:
    goal: {after: 7d, do: [{call: *ask}]}
    deadline: {after: 21d, do: [{resolve: Resolved-Lapsed}]}
  merchant: {deadline: {after: 30d, do: [{advance: silence}]}} # Silence accepts the chargeback.

calendars:
  bank: {hours: {mon-fri: "09:00-17:00"}, holidays: [2027-01-01, 2027-03-26, 2027-03-29]}
actions:
  fraud-model: {} # No URL: fraud_model.py pulls its calls.
  mail: {smtp: {env: SMTP_URL}, from: Disputes <disputes@bank.example>}
  credit-account: {url: "http://127.0.0.1:9000/credit-account"}
  reverse-credit: {url: "http://127.0.0.1:9000/reverse-credit"}
  file-chargeback: {url: "http://127.0.0.1:9000/file-chargeback", queue: card-network}
queues:
  card-network: {rate: 20/s, per_group: {concurrency: 2}} # Merchants take turns.
