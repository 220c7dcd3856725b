scenario: an email is a call, and one that no server would take breaks
app:
  actions: {mail: {smtp: {env: SMTP_URL}, from: help@bank.example}}
  case_types:
    T:
      stages:
        - name: S
          steps:
            - call: {action: mail, input: {to: =data.email, subject: Please send, text: =case.id}}
steps:
  - create: {type: T, id: A, data: {email: ana@a.example}}
  - create: {type: T, id: B, data: {email: ana at home}}
  - expect: {A: {status: Resolved-Completed}, B: {broken: [{attempts: 1}]}}
  - calls: {mail: {count: 1, inputs: [{to: ana@a.example, subject: Please send, text: A}]}}
