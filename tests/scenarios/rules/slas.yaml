scenario: an SLA is pending until its start, from which goal and deadline count
app:
  slas: {s: {start: {at: =data.start}, urgency: 5, goal: {after: 1h}, deadline: {at: =data.end}}}
  case_types: {T: {sla: s, stages: [{name: S, then: wait}]}}
steps:
  - create: {type: T, id: T, data: {start: "2027-01-05", end: "2027-01-06"}}
  - expect: {T: {urgency: 10, slas: [{state: pending, goal_at: 2027-01-05T01:00:00Z, deadline_at: 2027-01-06T00:00:00Z}]}}
  - to: 2027-01-05T00:00:00Z
  - expect: {T: {urgency: 15, slas: [{state: running}]}}
  - advance: 1d
  - expect: {T: {revision: 1, slas: [{state: past_deadline}]}}
---
scenario: a flow's SLA adds to the case's urgency and ends with the flow
app:
  slas: {s: {goal: {after: 1h, urgency: 20}}}
  case_types: {T: {stages: [{name: S, flows: [{sla: s, steps: [{id: a, assignment: {}}]}, {steps: [{id: b, assignment: {}}]}]}]}}
steps:
  - create: {type: T, id: T}
  - advance: 1h
  - expect: {T: {urgency: 30, slas: [{level: flow}]}}
  - perform: {case: T, assignment: a, action: submit}
  - expect: {T: {urgency: 10, slas: []}}
---
scenario: repeats without times go on until the owner ends, and their steps run at any urgency
app:
  slas: {s: {deadline: {after: 1h}, passed_deadline: {every: 1h, urgency: 50, do: [{set: {data.sla: =sla}}]}}, calm: {urgency: -50}}
  case_types:
    T: {stages: [{name: A, sla: s, steps: [{wait: {timer: 390m}}]}, {name: B, sla: calm, then: wait}]}
steps:
  - create: {type: T, id: T}
  - advance: 6h
  - expect: {T: {urgency: 100}}
  - advance: 1d
  - expect: {T: {urgency: 0, data: {sla: {name: s, milestone: passed_deadline, repeat: 5, due_at: 2027-01-04T15:00:00Z}}}}
---
scenario: after downtime, what is due is applied by due time, and ties in the order scheduled
app:
  slas: {s: {goal: {after: 2h, do: [{set: {data.log: =data.log + 'g'}}]}, deadline: {after: 4h, do: [{set: {data.log: =data.log + 'd'}}]}}}
  flows: {timed: [{wait: {timer: =item.after}}, {set: {data.log: =data.log + item.name}}]}
  case_types: {T: {sla: s, stages: [{name: S, steps: [{split_for_each: {over: data.timers, flow: timed}}]}]}}
steps:
  - create: {type: T, id: T, data: {log: "", timers: [{name: a, after: 3h}, {name: b, after: 2h}, {name: c, after: 1h}, {name: e, after: 2h}]}}
  - jump: 1d
  - expect: {T: {data: {log: cgbea}}}
---
scenario: after downtime, repeats stop at the end of their timer
app:
  slas: {s: {deadline: {after: 1h}, passed_deadline: {every: 1h, do: [{set: {data.repeat: =sla.repeat}}]}}}
  case_types: {T: {stages: [{name: S, steps: [{wait: {timer: 270m, sla: s}}]}]}}
steps:
  - create: {type: T, id: T}
  - jump: 1d
  - expect: {T: {status: Resolved-Completed, data: {repeat: 3}}}
---
scenario: escalation steps can change the stage or resolve, and then finish
app:
  actions: {tell: {url: "http://127.0.0.1:9/"}}
  flows: {leave: [{change_stage: Late}, {set: {data.inner: true}}]}
  slas:
    stage: {deadline: {after: 1h, do: [{subflow: leave}, {set: {data.outer: true}}]}}
    whole: {deadline: {after: 2h, do: [{resolve: Resolved-Expired}, {call: tell}]}}
  case_types: {T: {sla: whole, stages: [{name: S, sla: stage, steps: [{assignment: {}}]}], alternate_stages: [{name: Late}]}}
steps:
  - create: {type: T, id: T}
  - advance: 1h
  - expect: {T: {stage: Late, open: [], data: {inner: true, outer: true}}}
  - advance: 1h
  - expect: {T: {status: Resolved-Expired}}
  - calls: {tell: 1}
---
scenario: a call in an escalation never waits, and advance gives its action to the flow
app:
  actions: {tell: {url: "http://127.0.0.1:9/"}}
  slas: {s: {deadline: {after: 1h, do: [{call: tell}, {advance: expire}]}}}
  case_types:
    T: {stages: [{name: S, steps: [{assignment: {actions: [done, expire], sla: s}}, {set: {data.how: =action, data.who: =actor}}]}]}
steps:
  - mock: {tell: [503]}
  - create: {type: T, id: T}
  - advance: 1h
  - expect: {T: {status: Resolved-Completed, data: {how: expire, who: "queue:sla"}}}
---
scenario: escalation steps inside a split see the SLA and reach its assignment
app:
  slas:
    s: {goal: {after: 1h, do: [{split_for_each: {over: data.bosses, steps: [{set: {data.at: =sla.milestone}}, {reassign: {operator: =item}}]}}]}}
  case_types: {T: {stages: [{name: S, steps: [{assignment: {workbasket: w, sla: s}}]}]}}
steps:
  - create: {type: T, id: T, data: {bosses: [mia]}}
  - advance: 1h
  - expect: {T: {data: {at: goal}, assignments: [{operator: mia}]}}
---
scenario: a broken escalation holds up no later milestone, and goes with its SLA
app:
  slas: {s: {goal: {after: 1h, do: [{id: bad, set: {data.x: =data.gap}}]}, deadline: {after: 2h, do: [{set: {data.late: true}}]}}}
  case_types: {T: {stages: [{name: S, steps: [{id: t, assignment: {sla: s}}], then: wait}]}}
steps:
  - create: {type: T, id: T}
  - advance: 2h
  - expect: {T: {data: {late: true}, broken: [{step: bad}]}}
  - perform: {case: T, assignment: t, action: submit}
  - expect: {T: {broken: []}}
---
scenario: a pause holds an SLA that starts during it, and repeats keep the time they had left
app:
  slas: {s: {deadline: {after: 1h}, passed_deadline: {every: 1h, urgency: 1}, pause_on: [Held]}}
  case_types: {T: {stages: [{name: S, status: Held, sla: s, then: wait}]}}
steps:
  - create: {type: T, id: T}
  - advance: 1d
  - set-status: {case: T, status: Open}
  - advance: 90m
  - set-status: {case: T, status: Held}
  - advance: 1d
  - set-status: {case: T, status: Open}
  - advance: 29m
  - expect: {T: {urgency: 10}}
  - advance: 61m
  - expect: {T: {urgency: 12}}
---
scenario: a pause keeps the business time that was left
app:
  calendars: {c: {hours: {mon-fri: ["09:00-17:00"]}}}
  slas: {s: {calendar: c, deadline: {after: 10h}, pause_on: [Held]}}
  case_types: {T: {sla: s, stages: [{name: S, then: wait}]}}
steps:
  - create: {type: T, id: T}
  - advance: 7h
  - set-status: {case: T, status: Held}
  - to: 2027-01-09T12:00:00Z
  - set-status: {case: T, status: Open}
  - expect: {T: {slas: [{deadline_at: 2027-01-11T12:00:00Z}]}}
---
scenario: business time starts at the next opening, keeps the time of day, and may end on closing time
start: 2027-01-07T16:30:00Z
app:
  calendars:
    c:
      hours: {mon-thu: ["09:00-12:00", "13:00-17:00"], fri: ["09:00-16:00"]}
      exceptions: {"2027-01-16": ["22:00-24:00"]}
  case_types:
    T: {stages: [{name: S, steps: [{split_for_each: {over: data.waits, steps: [{wait: {timer: =item, calendar: c}}]}}]}]}
steps:
  - create: {type: T, id: A, data: {waits: [30m, 1d, 2d, 11h]}}
  - expect: {A: {assignments: [{due_at: 2027-01-07T17:00:00Z}, {due_at: 2027-01-11T09:00:00Z}, {due_at: 2027-01-11T16:30:00Z}, {due_at: 2027-01-11T13:30:00Z}]}}
  - to: 2027-01-15T20:00:00Z
  - create: {type: T, id: B, data: {waits: [2h, 1w]}}
  - expect: {B: {assignments: [{due_at: 2027-01-17T00:00:00Z}], broken: [{}]}}
  - deploy:
      calendars: {c: {hours: {mon-fri: ["09:00-17:00"]}}}
      slas: {s: {calendar: c, deadline: {after: 1w}}}
      case_types: {T: {stages: [{name: S}]}}
    refused: 422
---
scenario: business hours count the time that really elapses when the clocks change
start: 2027-03-28T00:00:00Z
app:
  calendars: {c: {time_zone: Europe/London, hours: {sun: ["00:00-04:00"], mon: ["09:00-17:00"]}}}
  case_types: {T: {stages: [{name: S, steps: [{wait: {timer: 4h, calendar: c}}]}]}}
steps:
  - create: {type: T, id: T}
  - expect: {T: {assignments: [{due_at: 2027-03-29T10:00:00+01:00}]}}
---
scenario: an SLA can be rescheduled
app:
  slas: {s: {goal: {after: 1h, urgency: 5}, deadline: {after: 2h, urgency: 10}}}
  case_types: {T: {sla: s, stages: [{name: S, then: wait}]}}
steps:
  - create: {type: T, id: T}
  - reschedule: {case: T, sla: s, deadline_at: "2027-01-05T09:00:00Z"}
  - advance: 23h
  - expect: {T: {urgency: 15}}
  - advance: 1h
  - expect: {T: {urgency: 25}}
---
scenario: a pause while the calendar is closed moves nothing, then or when it is recalculated
start: 2027-01-09T10:00:00Z
app:
  calendars: {c: {hours: {mon-fri: ["09:00-17:00"]}}}
  slas: {s: {calendar: c, pause_on: [Held], goal: {after: 1d}, deadline: {after: 5d}, passed_deadline: {every: 5d, urgency: 1}}}
  case_types: {T: {sla: s, stages: [{name: S, then: wait}]}}
steps:
  - create: {type: T, id: T}
  - set-status: {case: T, status: Held}
  - advance: 1d
  - set-status: {case: T, status: Open}
  - recalculate: {calendar: c}
  - expect: {T: {slas: [{goal_at: 2027-01-12T09:00:00Z, deadline_at: 2027-01-18T09:00:00Z}]}}
  - to: 2027-01-18T20:00:00Z
  - set-status: {case: T, status: Held}
  - advance: 1h
  - set-status: {case: T, status: Open}
  - to: 2027-01-25T08:59:00Z
  - expect: {T: {urgency: 10}}
  - advance: 1m
  - expect: {T: {urgency: 11}}
---
scenario: a pause in a short month brings no later repeat forward
app:
  slas: {s: {pause_on: [Held], deadline: {at: "2027-01-31"}, passed_deadline: {every: 1mo, urgency: 1}}}
  case_types: {T: {sla: s, stages: [{name: S, then: wait}]}}
steps:
  - create: {type: T, id: T}
  - to: 2027-02-10T00:00:00Z
  - set-status: {case: T, status: Held}
  - advance: 1h
  - set-status: {case: T, status: Open}
  - to: 2027-03-31T00:59:00Z
  - expect: {T: {urgency: 11}}
  - advance: 1m
  - expect: {T: {urgency: 12}}
---
scenario: a milestone that is moved into the future is missed again at its new time, but fires only once
app:
  slas: {s: {pause_on: [Held], goal: {after: 1h}, deadline: {after: 2h, urgency: 10, do: [{set: {data.n: =data.n + 1}}]}}}
  case_types: {T: {sla: s, stages: [{name: S, then: wait}]}}
steps:
  - create: {type: T, id: T, data: {n: 0}}
  - advance: 3h
  - reschedule: {case: T, sla: s, deadline_at: "2027-01-04T18:00:00Z"}
  - expect: {T: {slas: [{state: past_goal}]}}
  - reschedule: {case: T, sla: s, goal_at: "2027-01-04T15:00:00Z"}
  - set-status: {case: T, status: Held}
  - advance: 1h
  - set-status: {case: T, status: Open}
  - expect: {T: {slas: [{state: running, deadline_at: 2027-01-04T19:00:00Z}]}}
  - to: 2027-01-04T18:59:00Z
  - expect: {T: {slas: [{state: past_goal}]}}
  - advance: 1m
  - expect: {T: {urgency: 20, data: {n: 1}, slas: [{state: past_deadline}]}}
---
scenario: behind a lock an SLA becomes late on time, and fires when the lock has gone
app:
  slas: {s: {start: {after: 1m}, goal: {after: 4m}, deadline: {after: 9m, urgency: 10}}}
  case_types:
    T: {sla: s, stages: [{name: S, then: wait}]}
    Tied: {sla: s, lock_parent: true, stages: [{name: S, then: wait}]}
steps:
  - create: [{type: T, id: T}, {type: Tied, parent: T}]
  - {lock: {case: T}, as: ana}
  - advance: 9m
  - expect: {T: {slas: [{state: past_goal}]}}
  - advance: 1m
  - expect: {T: {urgency: 10, slas: [{state: past_deadline}]}, T.1: {urgency: 10, slas: [{state: past_deadline}]}}
  - {reschedule: {case: T, sla: s, deadline_at: "2027-01-05"}, as: ana}
  - {unlock: {case: T}, as: ana}
  - expect: {T: {urgency: 10, slas: [{state: past_goal}]}, T.1: {urgency: 20, slas: [{state: past_deadline}]}}
