scenario: an amount is shared out to the cent
app:
  settings: {fee: 0.10}
  case_types:
    Bill:
      stages:
        - name: S
          steps:
            - set: {data.share: "=math.round((data.amount + settings.fee) / 3, 2)", data.quarter: =data.amount / 4}
            - set: {data.rest: =data.amount + settings.fee - 3 * data.share}
steps:
  - create: [{type: Bill, id: X, data: {amount: 10}}, {type: Bill, id: Y, data: {amount: 10.00}}]
  - expect: {X: {data: &shares {share: 3.370, quarter: 2.5, rest: -0.01}}, Y: {data: *shares}}
---
scenario: a long number reaches an action, and comes back, with all its digits
app:
  actions: {swap: {url: {env: SWAP_URL}}}
  case_types:
    Sim:
      stages:
        - name: S
          steps:
            - call: {action: swap, input: {old: =data.sim, spare: 89014103211118510723}, into: data.reply}
            - set: {data.gap: =data.reply.sim - data.sim, data.rate: =string(data.reply.rate)}
steps:
  - mock: {swap: [{sim: 89014103211118510722, rate: 0.1234567890123456789012345678901234}]}
  - create: {type: Sim, id: X, data: {sim: 89014103211118510721}}
  - calls: {swap: {inputs: [{old: 89014103211118510721, spare: 89014103211118510723}]}}
  - expect: {X: {data: {gap: 1, rate: "0.1234567890123456789012345678901234"}}}
---
scenario: a choice is matched by its exact value
app:
  case_types:
    T:
      stages:
        - name: S
          steps: [{id: pick, assignment: {fields: [{name: n, type: number, choices: [2.50, 89014103211118510720]}]}}]
steps:
  - create: {type: T, id: X}
  - {perform: {case: X, assignment: pick, action: submit, data: {n: 89014103211118510721}}, refused: 422, says: one of}
  - perform: {case: X, assignment: pick, action: submit, data: {n: 2.5}}
---
scenario: a schema tells close numbers apart
app:
  case_types:
    T:
      schema: {properties: {amount: {multipleOf: 0.01, maximum: 99999999999999999999.98}}}
      stages: [{name: S}]
steps:
  - create: {type: T, data: {amount: 99999999999999999999.98}}
  - {create: {type: T, data: {amount: 99999999999999999999.99}}, refused: 422, says: maximum}
  - {create: {type: T, data: {amount: 12345678901234567890.125}}, refused: 422, says: multiple of 0.01}
---
scenario: an index finds a number by its value, and text as it is written
app:
  case_types:
    T: {index: {n: =data.n}, stages: [{name: S, steps: [{assignment: {}}]}]}
steps:
  - create:
      - {type: T, id: A, data: {n: 7.00}}
      - {type: T, id: B, data: {n: "007"}}
      - {type: T, id: C, data: {n: 89014103211118510720}}
      - {type: T, id: D, data: {n: 89014103211118510721}}
  - find: {index.n=7: [A], index.n=007: [B], index.n=89014103211118510721: [D]}
---
scenario: a whole number names a child however it is written
app:
  case_types:
    Order: {stages: [{name: S, steps: [{create_case: {type: Line, for_each: =data.lines, key: =item}}, {assignment: {}}]}]}
    Line: {stages: [{name: S}]}
steps:
  - create: {type: Order, id: O, data: {lines: [2.0, 1e1, 89014103211118510721]}}
  - expect: {O.2: {type: Line}, O.10: {type: Line}, O.89014103211118510721: {type: Line}}
---
scenario: a key that would be read back as a number is never stored
app:
  case_types:
    T: {stages: [{name: S, steps: [{set: {data.kept: "={data.name: 'x'}"}}]}]}
steps:
  - create: {type: T, id: X, data: {name: "$serde_json::private::Number"}}
  - expect: {X: {broken: [{}], data: {kept: null}}}
---
scenario: a query's number may be written in any way, and never finds other text
app:
  case_types:
    T: {index: {n: =data.n}, stages: [{name: S, steps: [{assignment: {}}]}]}
steps:
  - create:
      - {type: T, id: A, data: {n: 10}}
      - {type: T, id: B, data: {n: "10.0"}}
      - {type: T, id: C, data: {n: "10"}}
  - find: {index.n=10: [A, C], index.n=10.0: [A, B], index.n=1e1: [A], index.n=010: []}
---
scenario: a creation is a repeat however its numbers are written
app:
  case_types:
    T: {stages: [{name: S, steps: [{assignment: {}}]}]}
steps:
  - create: {type: T, id: A, data: {amount: 10.5, sim: 89014103211118510720}}
  - {create: {type: T, id: A, data: {amount: 10.50, sim: 89014103211118510720}}, status: 200}
  - {create: {type: T, id: A, data: {amount: 10.5, sim: 89014103211118510721}}, refused: 409}
