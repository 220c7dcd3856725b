scenario: a change is refused only for the faults that it brings
app:
  case_types:
    T:
      schema:
        required: [owner]
        additionalProperties: false
        properties:
          owner: {type: string}
          fee: {type: integer}
          note: {type: string}
          list: {items: {type: integer}}
          home: {anyOf: [{type: "null"}, {type: object, properties: {floor: {type: integer}, town: {type: string}}}]}
      stages: [{name: S, then: wait, steps: [{set: {data.fee: 1.5, data.extra: 1, data.list: [x], data.home.floor: top}}]}]
steps:
  - create: {type: T, id: T, data: {owner: ana}}
  - update: {case: T, data: {note: hi, fee: 1.5, list: [1, x], home: {town: Ely}}}
  - {update: {case: T, data: {fee: 2.5}}, refused: 422, says: data.fee}
  - {update: {case: T, data: {other: 1}}, refused: 422, says: data.other}
  - {update: {case: T, data: {owner: null}}, refused: 422, says: data.owner}
  - {update: {case: T, data: {list: [x, x]}}, refused: 422, says: data.list.1}
  - {update: {case: T, data: {home: {town: 5}}}, refused: 422, says: data.home.town}
---
scenario: no request sets, alters or removes what is read-only, but an action's reply and a schedule may
app:
  actions: {score: {url: {env: SCORE_URL}}}
  schedules: {daily: {cron: "0 12 * * *", create_case: {type: T, data: {score: 0}}}}
  case_types:
    T:
      schema:
        $defs: {fixed: {readOnly: true}}
        properties:
          score: {$ref: "#/$defs/fixed"}
          lines: {items: {properties: {total: {readOnly: true}}}}
          bank: {anyOf: [{type: "null"}, {type: object, properties: {checked: {readOnly: true}}}]}
      stages:
        - name: S
          steps:
            - call: {action: score, into: data.score}
            - set: {data.lines: [{total: 1}], data.bank.checked: false}
            - wait: {signal: s}
steps:
  - mock: {score: [{risk: 2}]}
  - create: {type: T, id: T}
  - update: {case: T, data: {score: {risk: 2.0}, lines: [{total: 1, note: a}, {}], bank: {name: Ours}}}
  - {update: {case: T, data: {score: {risk: 1}}}, refused: 422, says: "data.score: value is read-only"}
  - {update: {case: T, data: {score: null}}, refused: 422}
  - {update: {case: T, data: {bank: null}}, refused: 422, says: data.bank.checked}
  - {update: {case: T, data: {lines: [{total: 1}, {total: 0}]}}, refused: 422, says: data.lines.1.total}
  - {signal: {case: T, signal: s, data: {bank: {checked: true}}}, refused: 422}
  - advance: 4h
  - find: {type=T: [T, T-1]}
---
scenario: formats are checked, and the language's own spellings are valid
app:
  case_types:
    T:
      schema:
        properties:
          at: {items: {format: date-time}}
          hour: {items: {format: time}}
          for: {items: {format: duration}}
          mail: {format: email}
          colour: {format: colour}
      stages: [{name: S, then: wait}]
steps:
  - create:
      type: T
      id: T
      data:
        at: ["2027-01-04T09:00:00Z", "2027-01-04 09:00", "2027-01-04"]
        hour: ["09:00:00Z", "09:00"]
        for: [P1D, 3d]
        mail: ana@example.com
        colour: any
  - {update: {case: T, data: {at: ["2027-02-30 09:00"]}}, refused: 422}
  - {update: {case: T, data: {hour: ["25:00"]}}, refused: 422}
  - {update: {case: T, data: {for: [soon]}}, refused: 422}
  - {update: {case: T, data: {mail: ana}}, refused: 422}
---
scenario: a list that was at fault may get better, but not worse
app:
  case_types:
    T:
      schema: {properties: {tags: {maxItems: 1}, few: {minItems: 4}, once: {uniqueItems: true}}}
      stages: [{name: S, then: wait, steps: [{set: {data.tags: [a, b, c], data.few: [a, b], data.once: [a, a, b, c]}}]}]
steps:
  - create: {type: T, id: T}
  - {update: {case: T, data: {tags: [a, b, c, d]}}, refused: 422, says: data.tags}
  - {update: {case: T, data: {few: [a]}}, refused: 422, says: data.few}
  - {update: {case: T, data: {once: [a, a, a, a]}}, refused: 422, says: data.once}
  - update: {case: T, data: {tags: [a, b], few: [a, b, c], once: [a, a, b]}}
---
scenario: what is read-only depends on the branches that the value matches
app:
  case_types:
    T:
      schema:
        properties:
          any: {anyOf: [{properties: {a: {readOnly: true}}}, {properties: {b: {type: string}}}]}
          pay:
            oneOf:
              - properties: {kind: {enum: [card]}, id: {readOnly: true}, ref: {readOnly: true}}
              - properties: {kind: {enum: [bank]}, id: {readOnly: true}}
      stages: [{name: S, then: wait, steps: [{set: {data.pay: {kind: bank, id: 1}}}]}]
steps:
  - {create: {type: T, id: U, data: {any: {a: 1}}}, refused: 422, says: data.any.a}
  - create: {type: T, id: T, data: {any: {b: x}}}
  - update: {case: T, data: {pay: {ref: x}}}
  - {update: {case: T, data: {pay: {id: 2}}}, refused: 422, says: data.pay.id}
