scenario: people, workbaskets, statuses, signals and indexed values have one spelling
app:
  slas: {s: {pause_on: ["Gele\u0301 "], deadline: {after: 1d}}}
  case_types:
    T:
      sla: s
      index: {town: =data.town}
      stages:
        - name: "Re\u0301vision"
          steps:
            - {id: own, assignment: {operator: =data.owner}}
            - {id: shared, status: " Gel\u00e9", assignment: {workbasket: " de\u0301sk"}}
            - {wait: {signal: "re\u0301ponse "}}
            - {change_stage: "Re\u0301vision"}
steps:
  - create: {type: T, id: T, data: {owner: "bob \n", town: " Orle\u0301ans"}}
  - find: {"index.town=Orl\u00e9ans": [T], "index.town=Orle\u0301ans%20": [T]}
  - {perform: {case: T, assignment: own, action: submit}, as: bob}
  - expect: {T: {status: "Gel\u00e9", slas: [{state: paused}], assignments: [{workbasket: "d\u00e9sk"}], data: {owner: "bob \n"}}}
  - find: {"status=Gele\u0301": [T]}
  - reassign: {case: T, assignment: shared, operator: " Zo\u00eb"}
  - {perform: {case: T, assignment: shared, action: submit}, as: "Zoe\u0308"}
  - signal: {case: T, signal: " r\u00e9ponse"}
  - expect: {T: {open: [own], broken: []}}
  - {set-status: {case: T, status: " Resolved"}, refused: 422}
  - resolve: {case: T, status: " Resolved-Done "}
  - expect: {T: {status: Resolved-Done}}
---
scenario: a refused creation uses no number
app:
  case_types:
    T: {schema: {properties: {n: {type: integer}}}, stages: [{name: S, then: wait}]}
steps:
  - {create: {type: T, data: {n: x}}, refused: 422}
  - {create: [{type: T}, {type: T, depends_on: [nothing]}], refused: 422}
  - create: {type: T}
  - {create: {type: T, data: {n: x}}, refused: 422}
  - create: [{type: T}, {type: T}]
  - find: {type=T: [T-1, T-2, T-3]}
---
scenario: a family leaves for the archive when its retain has passed
app:
  case_types: {T: {retain: 1d, stages: [{name: S}]}}
steps:
  - create: {type: T, id: T}
  - advance: 23h
  - find: {type=T: [T]}
  - advance: 2h
  - find: {type=T: []}
  - expect: {T: {status: Resolved-Completed}}
  - {reopen: {case: T}, refused: 409, says: archived}
