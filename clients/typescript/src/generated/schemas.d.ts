// Generated from /openapi.json by `clients/run generate`. Do not edit.
export type Act = {
  action: string;
  /** Values for the action's `fields`, which its steps see as `params`. */
  data?: Record<string, any> | null;
  /** Refuses the verb if the case is no longer at this revision. */
  revision?: number | null;
};
export type AddNote = {
  /** Refuses the verb if the case is no longer at this revision. */
  revision?: number | null;
  text: string;
};
export type Assignment = {
  actions: string[];
  allow_continue: boolean;
  case: string;
  /** The expression that it waits for, if it is a `condition` wait. */
  condition?: string;
  created_at: string;
  /** When a `timer` or an `until` ends. */
  due_at: string | null;
  fields: FormField[];
  id: string;
  instructions: string | null;
  /** The innermost branch's. */
  key: any;
  kind: AssignmentKind;
  local_actions: string[];
  name: string;
  operator: string | null;
  screen: string | null;
  /** The signal that it waits for, and the key by which that can find it. */
  signal: string | null;
  signal_key: string | null;
  urgency: number;
  /** What those fields hold now, in the page that the flow runs on or else in the data. */
  values: Record<string, any>;
  view: any;
  workbasket: string | null;
};
export type AssignmentKind = "task" | "wait";
export type Attach = {
  name: string;
  /** Refuses the verb if the case is no longer at this revision. */
  revision?: number | null;
  url: string;
};
export type Attachment = {
  attached_at: string;
  attached_by: string;
  name: string;
  url: string;
};
export type Backlog = {
  action: string;
  /** When a worker last asked for its calls, to within five seconds, on the real clock. */
  asked_at: string | null;
  /** That worker's name; `null` for one of casework's own. */
  asked_by: string | null;
  /** Calls that are due, and that no worker has taken. */
  due: number;
  /** The groups with the most calls waiting. */
  groups: Group[];
  /** Each call that is due waits for a limit of its group, so more workers would not help. */
  limited: boolean;
  /** It has no `url`, so its calls are left to users' own workers. */
  pulled: boolean;
  /** Calls that workers hold. */
  running: number;
  /** Whether a worker has asked in the last 15 seconds, or holds a call. */
  served: boolean;
  /** Calls that workers hold: those whose leases run out first. */
  taken: TakenCall[];
};
export type Batch = {
  cases: NewCase[];
  /** Checks the batch, and writes nothing. */
  dry_run?: boolean | null;
};
export type BatchOutcome = {
  created: number;
  /** Cases that the same request had created before. */
  existing: number;
  /** The id of each case, in the request's order. */
  ids: string[];
};
/** Broken items with one cause. */
export type BrokenGroup = {
  action: string | null;
  count: number;
  /** What the errors have in common, with `…` for each value. */
  error: string;
  /** The error of the oldest item. */
  example: string;
  oldest_at: string;
  queues: string[];
  step: string;
  types: string[];
};
export type BrokenItem = {
  action: string | null;
  at: string;
  attempts: number;
  case: string;
  error: string;
  id: string;
  queue: string;
  step: string;
  type: string;
};
/** One of the two is `null`. */
export type Broker = {
  description: string | null;
  error: string | null;
};
export type BulkRequest = {
  /** As for one case, with no `revision`. For `reassign` it is `from`, an operator, with `workbasket` or `operator`.
   *   For `release` it is `from` alone. */
  body?: Record<string, any> | null;
  /** Only counts the cases. */
  dry_run?: boolean | null;
  /** Refuses the request if more match than this. */
  expect?: number | null;
  /** Such as `100/s`; by default as fast as the workers go. */
  rate?: string | null;
  verb: BulkVerb;
  /** As in a search, such as `data.merchant == 'M7'`. */
  where: string;
};
export type BulkVerb = "update" | "set-status" | "change-stage" | "resolve" | "reopen" | "reassign" | "release" | "raise-ticket" | "signal" | "attach" | "dependencies" | "reschedule" | "act" | "note";
export type Call = {
  action: string;
  /** From 1. */
  attempt: number;
  case: string;
  input: any;
  /** The same for every attempt of the call. */
  key: string;
  lease_ms: number;
  /** Names this attempt to `finish` and `extend`. */
  token: string;
  /** A W3C `traceparent`: that of the request that caused the call, or else of a trace of its own. */
  traceparent: string;
};
export type CallError = {
  /** The least time before the next attempt, such as `5m`. */
  after?: string | null;
  /** Whether the attempt may have had its effect, and so needs the call's `undo`. By default, as `retry`. */
  effect?: boolean | null;
  message: string;
  /** If false, the call fails for good. It is true by default. */
  retry?: boolean | null;
};
export type CallResult = {
  error?: CallError | null;
  /** The reply, unless there is an `error`. */
  output?: any;
  token: string;
};
export type Case = {
  /** The case actions that the caller may take now, in the order written. */
  actions: CaseAction[];
  /** In the order they were made. */
  assignments: Assignment[];
  attachments: Attachment[];
  broken: BrokenItem[];
  children: Children;
  created_at: string;
  created_by: string;
  data: Record<string, any>;
  dependencies: Dependency[];
  /** The `exclusive` blocks that its flows are inside or waiting to enter. */
  exclusive: ExclusiveBlock[];
  /** Oldest first. */
  files: CaseFile[];
  id: string;
  lock: Lock | null;
  /** Oldest first. */
  notes: Note[];
  parent: string | null;
  resolved_at: string | null;
  result: any;
  /** Goes up when the data, the status, the stage or the set of assignments changes. */
  revision: number;
  /** Those that no wait has taken yet, oldest first. */
  signals: UnusedSignal[];
  /** The live ones. */
  slas: Sla[];
  stage: string | null;
  status: string;
  /** The teams that see it, besides admins and whoever has one of its tasks. Absent if everyone does. */
  teams?: string[];
  type: string;
  updated_at: string;
  updated_by: string;
  urgency: number;
  version: number;
};
export type CaseAction = {
  fields: FormField[];
  name: string;
};
export type CaseCount = {
  count: number;
  stage: string | null;
  status: string;
  type: string;
  version: number;
};
export type CaseFile = {
  at: string;
  by: string;
  name: string;
  /** In bytes. */
  size: number;
};
export type CaseOptions = {
  /** It can be read or purged, and not changed. */
  archived: boolean;
  /** Its type has locks. */
  lockable: boolean;
  /** By id, the assignments that the caller cannot work on now. */
  obstacles: Record<string, Obstacle>;
  /** The signals that it waits for now, then the others that its type can wait for. */
  signals: string[];
  /** The tickets that it would catch now. */
  tickets: string[];
  /** The workbaskets that are declared, or that its version names. */
  workbaskets: string[];
};
export type CaseType = {
  /** The names by which `index.NAME` finds its cases. */
  index: string[];
  name: string;
  /** The JSON Schema of its data. */
  schema: Record<string, any> | null;
  stages: Stage[];
};
/** Why more may happen to some cases than is reported. */
export type Caveat = {
  cases: number;
  examples: string[];
  reason: string;
};
export type ChangePeople = {
  people?: NewPerson[];
  /** Names. */
  remove?: string[];
};
export type ChangeStage = {
  /** Refuses the verb if the case is no longer at this revision. */
  revision?: number | null;
  stage: string;
};
export type Children = {
  open: number;
  total: number;
};
/** What becomes of the open children. */
export type ChildrenFate = "leave" | "cascade";
export type ClaimNext = {
  workbaskets: string[];
};
export type Clock = {
  manual: boolean;
  now: string;
};
export type Continue = {
  assignment: PartId;
  /** Values for the wait's `fields`, unless it waits for a signal. */
  data?: Record<string, any> | null;
  /** Refuses the verb if the case is no longer at this revision. */
  revision?: number | null;
};
/** How something happens under the new version, compared with the old one. */
export type Contrast = "only_new" | "only_old" | "more_often" | "less_often" | "sooner" | "later" | "other_value";
/** A place in a case's data that an event changed. `null` stands for a value that is absent. */
export type DataChange = {
  from: any;
  /** Which of `from` and `to` were too long to keep or have been redacted, and are `null` for that reason. */
  omitted?: string[];
  /** Such as `data.lines[2].amount`. */
  path: string;
  to: any;
};
/** One of `description` and `error` is `null`. */
export type Database = {
  description: string | null;
  /** Why this API cannot use it. */
  error: string | null;
  /** The age of the oldest change that it does not have yet; `null` until copying has begun. */
  lag_ms: number | null;
};
/** One day's cases. */
export type DayVolume = {
  created: number;
  day: string;
  group: IndexValue | null;
  /** At the end of the day. */
  open: number;
  resolved: number;
};
export type Dependencies = {
  add?: Prerequisite[] | null;
  remove?: TextOrNumber[] | null;
  /** Refuses the verb if the case is no longer at this revision. */
  revision?: number | null;
};
export type Dependency = {
  case: string;
  failed: boolean;
  satisfied: boolean;
};
export type Deploy = {
  /** The text of each file, by its name in the application's folder. */
  files: Record<string, string>;
};
export type Deployed = {
  /** False if the files were those of the latest version already. */
  changed: boolean;
  version: number;
};
/** Something that happens otherwise under the new version. */
export type Difference = {
  cases: number;
  change: Contrast;
  examples: DifferenceExample[];
  /** Such as the stage, the action, or the SLA and its milestone. For `children`, how many one step creates. */
  name: string;
  what: Happening;
};
export type DifferenceExample = {
  case: string;
  new: Occurrences;
  old: Occurrences;
};
/** The ids of up to five cases for each effect. */
export type EffectExamples = {
  broken: string[];
  calls: string[];
  milestones_fired: string[];
  resolved: string[];
  stage_changed: string[];
  times_moved: string[];
};
/** How many cases a migration would affect at once, in each way. Work that was due anyway does not count. */
export type Effects = {
  /** It gets a broken item. */
  broken: number;
  /** It makes a call. */
  calls: number;
  examples: EffectExamples;
  /** A goal, a deadline or a repeat of an SLA fires. */
  milestones_fired: number;
  resolved: number;
  stage_changed: number;
  /** The goal or the deadline of a running SLA gets another time. */
  times_moved: number;
};
export type ExclusiveBlock = {
  key: string;
  since: string;
  state: ExclusiveState;
  /** The block's id. */
  step: string;
};
export type ExclusiveState = "waiting" | "inside";
export type ExtendCalls = {
  /** From now, and at most `30d`. */
  lease: string;
  /** Up to 1,024 bytes to show to people. */
  progress?: any;
  tokens: string[];
};
export type Failure = {
  case: string;
  error: string;
  /** The broken item that was retried or skipped. */
  item: string | null;
};
/** A fault in data, which has a `field`, or an error in an application, which has the rest. */
export type Fault = {
  column?: number | null;
  /** Such as `data.lines.0.price`. */
  field?: string | null;
  file?: string | null;
  length?: number | null;
  line?: number | null;
  message: string;
  /** What was probably meant. */
  suggestion?: string | null;
};
export type Feed = {
  items: FeedEvent[];
  /** The age of the oldest change that the database does not have yet. */
  lag_ms: number;
  /** The `after` of the next request, even if there are no items. */
  next: string;
};
export type FeedEvent = {
  actor: string;
  at: string;
  case: string;
  event: string;
  /** Its number in the case's history, from 1. */
  sequence: number;
  type: string;
} & Record<string, any>;
export type FieldType = "text" | "number" | "boolean" | "date" | "time" | "textarea" | "file";
export type FinishCalls = {
  results: CallResult[];
};
export type Fleet = {
  archive: Place | null;
  broker: Broker;
  database: Database | null;
  files: Place | null;
  members: Member[];
  namespace: string;
  /** The store's real clock. */
  now: string;
  store: Store;
};
/** A field of a form. */
export type FormField = {
  /** Empty if any value will do, and also if an expression gives no choice or fails. */
  choices: any[];
  label: string | null;
  name: string;
  required: boolean;
  type: FieldType;
};
export type Group = {
  /** `null` for the calls that have no group. */
  name: string | null;
  running: number;
  waiting: number;
};
export type GroupLimits = {
  concurrency: number | null;
  rate: string | null;
};
/** A kind of thing that happens to a case. */
export type Happening = "broken" | "resolved" | "stage" | "status" | "milestone" | "call" | "task" | "reassigned" | "children" | "data";
export type HeldLock = {
  case: string;
  expires_at: string;
  operator: string;
};
/** One event, as users see it. */
export type HistoryEntry = {
  actor: string;
  at: string;
  /** What it changed in the data, if anything. */
  changes?: DataChange[];
  event: string;
} & Record<string, any>;
export type Identity = {
  /** Whether the `Casework-Operator` header may name anyone. */
  delegate: boolean;
  operator: string;
  role: Role;
  /** Those of the directory and of the token. */
  teams: string[];
  /** Whether this server asks for tokens. */
  tokens: boolean;
  /** The declared workbaskets that the caller may work in. */
  workbaskets: string[];
};
export type IndexValue = string | number | bigint | boolean;
/** In the order in which an operation's items are listed. */
export type ItemOutcome = "pending" | "failed" | "gone" | "succeeded" | "cancelled";
export type KeptSignal = {
  at: string;
  by: string;
  data: any;
  /** Why the last wait refused it, or why the case of its `or_create` could not be created. */
  error: string | null;
  expires_at: string;
  id: string | null;
  key: string;
  /** The case that is about to take it. That takes a moment, or as long as the case is locked. */
  offered_to: string | null;
  signal: string;
};
/** A case or another record that is damaged, or that a newer release wrote. */
export type LeftOut = {
  id: string;
  reason: string;
};
export type ListedAssignment = {
  actions: string[];
  allow_continue: boolean;
  case: string;
  /** The expression that it waits for, if it is a `condition` wait. */
  condition?: string;
  created_at: string;
  /** When a `timer` or an `until` ends. */
  due_at: string | null;
  fields: FormField[];
  id: string;
  instructions: string | null;
  /** The innermost branch's. */
  key: any;
  kind: AssignmentKind;
  local_actions: string[];
  name: string;
  operator: string | null;
  screen: string | null;
  /** The signal that it waits for, and the key by which that can find it. */
  signal: string | null;
  signal_key: string | null;
  urgency: number;
  /** What those fields hold now, in the page that the flow runs on or else in the data. */
  values: Record<string, any>;
  view: any;
  workbasket: string | null;
  obstacle: Obstacle | null;
};
export type ListedBroken = {
  action: string | null;
  at: string;
  attempts: number;
  case: string;
  error: string;
  id: string;
  queue: string;
  step: string;
  type: string;
  /** The retry or skip that has taken the item, and has yet to get to it. */
  operation: string | null;
};
export type Lock = {
  expires_at: string;
  operator: string;
};
/** One process. */
export type Member = {
  /** False once it has missed three heartbeats. */
  alive: boolean;
  host: string;
  id: string;
  pid: number;
  /** The queues that a worker is limited to; empty if it takes from all. */
  queues: string[];
  roles: MemberRole[];
  seen_at: string;
  started_at: string;
  /** Why its spans do not reach the collector, with the fix. */
  telemetry_error: string | null;
  version: string;
};
export type MemberRole = "api" | "scheduler" | "worker";
export type Memory = "ok" | "filling" | "full";
/** An item must pass every filter that is given. With none, all items are taken. */
export type Mending = {
  action?: string | null;
  case?: string | null;
  /** Only counts the items. */
  dry_run?: boolean | null;
  /** A text that the error contains. */
  error?: string | null;
  /** The whole error, or the `error` of a group in the summary. */
  exact_error?: string | null;
  /** The count that was confirmed. If more items match, the request is a conflict. */
  expect?: number | null;
  ids?: string[] | null;
  queue?: string | null;
  since?: Time | null;
  step?: string | null;
  type?: string | null;
};
export type Migration = {
  /** Only counts the cases, names those that do not fit, and reports the `effects`. */
  dry_run?: boolean | null;
  /** Refuses the request if more match than this. */
  expect?: number | null;
  from: number;
  to: number;
  /** Only the cases that satisfy this condition, as in a search. It needs no database. */
  where?: string | null;
};
export type MoveClock = {
  /** A duration, such as `3d`. */
  advance?: string | null;
  /** Stops only at the end, as after downtime. */
  jump?: boolean | null;
  /** A time. */
  to?: string | null;
};
export type NewCase = {
  data?: Record<string, any> | null;
  depends_on?: Prerequisite[] | null;
  /** Generated if absent. With an id or a key, the request is safe to send again. */
  id?: string | null;
  key?: TextOrNumber | null;
  parent?: string | null;
  type: string;
};
/** All that the directory is to say of someone. */
export type NewPerson = {
  attributes?: Record<string, any> | null;
  email?: string | null;
  /** They need not be listed themselves. */
  manager?: string | null;
  /** Required in a list of people. Beside a name in the path, it must be the same. */
  name?: string | null;
  teams?: string[] | null;
};
export type NewRate = {
  /** Such as `100/s`, `5/m` or `10/5s`; `null` lifts the limit. */
  rate: string | null;
};
export type NewSignal = {
  data?: any;
  id?: TextOrNumber | null;
  /** `7` and `"7"` are one key. */
  key: TextOrNumber;
  or_create?: OrCreate | null;
  signal: string;
  /** How long it is kept if nothing waits for it; `7d` by default. */
  ttl?: string | null;
};
export type NewValue = {
  value: any;
};
export type Note = {
  at: string;
  by: string;
  text: string;
};
/** Why an operator cannot work on an assignment. */
export type Obstacle = "assigned" | "not_allowed" | "locked";
/** How often something happens to a case under one version, and when. */
export type Occurrences = {
  first_at: string | null;
  last_at: string | null;
  times: number;
};
export type Operation = {
  /** Items that it never got to. One that was under way leaves this count when its outcome comes. */
  cancelled: number;
  cancelled_by: string | null;
  failed: number;
  /** The first thousand. */
  failures: Failure[];
  /** The request's fields that chose the items, with at most 100 `ids`. */
  filter: Record<string, any> | null;
  finished_at: string | null;
  /** Items that something else had dealt with by the time that their turn came. */
  gone: number;
  id: string;
  kind: OperationKind;
  matched: number;
  pending: number;
  started_at: string;
  started_by: string;
  succeeded: number;
};
export type OperationItem = {
  case: string;
  error: string | null;
  /** The broken item that is retried or skipped. */
  item: string | null;
  outcome: ItemOutcome;
};
export type OperationKind = "retry" | "skip" | "migrate" | "recalculate" | "retain" | "bulk";
/** A case to create, unless something waits or the last case that was created for this key is still open. */
export type OrCreate = {
  data?: Record<string, any> | null;
  type: string;
};
/** An assignment's or an SLA's id, as a text or as a number. */
export type PartId = TextOrNumber;
export type PeopleChanged = {
  /** Those who are new, or differ from what the directory had. */
  changed: number;
  removed: number;
  unchanged: number;
};
export type Percentiles = {
  p50: number;
  p99: number;
};
export type Perform = {
  action: string;
  assignment: PartId;
  data?: Record<string, any> | null;
  /** Refuses the verb if the case is no longer at this revision. */
  revision?: number | null;
};
export type Person = {
  attributes: Record<string, any>;
  email: string | null;
  manager: string | null;
  name: string;
  teams: string[];
};
export type Place = {
  /** Why this API cannot use it, with the fix. */
  error: string | null;
  /** What is amiss besides. */
  warning: string | null;
};
/** A case to depend on. */
export type Prerequisite = TextOrNumber | RequiredStatus;
/** An error, as RFC 9457 describes. */
export type Problem = {
  /** The cause. */
  detail: string;
  errors: Fault[];
  status: number;
  title: string;
  /** Always `about:blank`: the status says what kind of problem it is. */
  type: string;
};
export type Purge = {
  /** Refuses the verb if the case is no longer at this revision. */
  revision?: number | null;
};
export type Purged = {
  id: string;
  /** How many cases the family had. */
  purged: number;
};
export type Queue = {
  /** Those of its actions that have calls due or running. */
  backlogs: Backlog[];
  broken: number;
  /** Messages, each of one or many jobs, that no worker has taken; `null` if the broker is unreachable.
   *   Calls do not pass through the broker. */
  broker_messages: number | null;
  /** The workers that take those messages; `null` too for a queue that has only calls. */
  consumers: number | null;
  /** Jobs that have been run, and attempts of calls that have ended, ever. */
  done: number;
  /** Jobs whose time has come and that no scheduler has sent, and calls that no worker has taken. */
  due: number;
  /** The actions whose breaker is open. */
  held_actions: string[];
  /** Jobs that are with the broker or a worker, and calls that a worker holds. */
  in_flight: number;
  name: string;
  /** How long the oldest job that no worker has started has been due; `null` if there is none. */
  oldest_due_ms: number | null;
  paused: boolean;
  /** The limits on each group of its calls. */
  per_group: GroupLimits;
  /** All its work is calls of actions with no `url`, so it needs none of `casework worker`. */
  pulled: boolean;
  rate: string | null;
  /** Those of `scheduled` that are calls which failed and will be tried again. */
  retrying: number;
  /** Those of `in_flight` that a worker is running. */
  running: number;
  /** Jobs whose time has not come, or that wait behind an operator's lock. */
  scheduled: number;
  /** The actions with no `url` that have calls due, and that no worker has asked for lately or holds a call of. */
  unserved_actions: string[];
};
export type QueueSample = {
  broken: number;
  done_per_s: number;
  due: number;
  in_flight: number;
  oldest_due_ms: number | null;
};
export type RaiseTicket = {
  /** Refuses the verb if the case is no longer at this revision. */
  revision?: number | null;
  ticket: string;
};
export type Reason = {
  /** How many cases it waits for. */
  blocker_count: number;
  /** The cases that it waits for, or the first few. */
  blockers: string[];
  /** The case that is held up. */
  case: string;
  /** How many blockers lie between the case asked about and this reason. */
  depth: number;
  /** The id of the broken item, if it is one. */
  item: string | null;
  kind: ReasonKind;
  /** Only intervention can end it. */
  stuck: boolean;
  text: string;
  /** When it ends by itself. */
  until: string | null;
};
export type ReasonKind = "assignment" | "timer" | "cases" | "dependency" | "signal" | "condition" | "call" | "broken" | "lock" | "queue" | "stage" | "exclusive";
export type Reassign = {
  assignment: PartId;
  operator?: string | null;
  /** Refuses the verb if the case is no longer at this revision. */
  revision?: number | null;
  workbasket?: string | null;
};
export type Recalculation = {
  /** Every calendar by default. */
  calendar?: string | null;
  /** Only counts the cases. */
  dry_run?: boolean | null;
  /** Refuses the request if more match than this. */
  expect?: number | null;
};
export type Redact = {
  /** Places in the data, such as `data.lines[2].name`; fields of case actions, such as `params.email`; or notes, such as
   *   `notes[0]`. */
  paths: string[];
  /** Refuses the verb if the case is no longer at this revision. */
  revision?: number | null;
};
export type Redacted = {
  /** Up to 100 other places in the data that have or had one of the values. They are left as they are. */
  copies: string[];
  id: string;
  /** The paths at which the case has no value, and no past one. */
  not_found: string[];
};
export type Refusal = {
  detail?: string;
  reason: RefusalReason;
  token: string;
};
/** Why a token is no good. */
export type RefusalReason = "lost" | "gone" | "invalid";
export type Refusals = {
  refused: Refusal[];
};
export type Rehearsal = {
  /** As for a deploy. */
  files: Record<string, string>;
  /** How far to run the copies forward; `30d` by default. */
  for?: string | null;
  /** Only the open cases that satisfy this condition, as in a search. It needs no database. */
  where?: string | null;
};
export type Rehearsed = {
  caveats: Caveat[];
  /** False if it stopped after five minutes, and left cases out. */
  complete: boolean;
  /** Those of the most cases first. */
  differences: Difference[];
  /** How many cases have any of the differences. */
  differing: number;
  effects: Effects;
  /** How many of them cannot migrate, and the first thousand by id. */
  failed: number;
  failures: Failure[];
  /** The open cases that were rehearsed. */
  matched: number;
  /** How far the copies were run. */
  until: string;
};
export type Release = {
  assignment: PartId;
  /** Refuses the verb if the case is no longer at this revision. */
  revision?: number | null;
};
export type ReleaseLock = {
  /** Releases anyone's lock. It needs the role admin. */
  force?: boolean | null;
  /** Refuses the verb if someone else holds the lock. */
  holder?: string | null;
  /** Refuses the verb if the case is no longer at this revision. */
  revision?: number | null;
};
export type Reopen = {
  /** Refuses the verb if the case is no longer at this revision. */
  revision?: number | null;
  stage?: string | null;
};
export type RequiredStatus = {
  case: TextOrNumber;
  /** The status with which it must be resolved. */
  status?: string | null;
};
export type Reschedule = {
  assignment?: PartId | null;
  deadline_at?: string | null;
  goal_at?: string | null;
  id?: PartId | null;
  /** Refuses the verb if the case is no longer at this revision. */
  revision?: number | null;
  sla?: string | null;
  until?: string | null;
};
export type Resolve = {
  /** For `cascade`; `Resolved-Withdrawn` by default. */
  child_status?: string | null;
  children?: ChildrenFate | null;
  /** Refuses the verb if the case is no longer at this revision. */
  revision?: number | null;
  spin_offs?: SpinOffsFate | null;
  /** `Resolved-Completed` by default. */
  status?: string | null;
};
export type Retention = {
  /** Only counts the families. */
  dry_run?: boolean | null;
  /** Refuses the request if more match than this. */
  expect?: number | null;
  /** A duration, such as `7d`. */
  retain: string;
  /** The type of the top-level case; every type by default. */
  type?: string | null;
};
/** From `viewer` on, each role may do all that the one before it may. Only a worker and an admin may pull calls. */
export type Role = "worker" | "viewer" | "operator" | "admin";
export type Sample = {
  at: string;
  lateness_ms: Percentiles | null;
  queues: Record<string, QueueSample>;
};
export type SendSignals = NewSignal | SignalBatch;
export type SetStatus = {
  /** Refuses the verb if the case is no longer at this revision. */
  revision?: number | null;
  status: string;
};
export type Setting = {
  name: string;
  value: any;
};
export type Signal = {
  data?: any;
  /** Refuses the verb if the case is no longer at this revision. */
  revision?: number | null;
  signal: string;
};
export type SignalBatch = {
  signals: NewSignal[];
};
export type SignalsAccepted = {
  /** How many signals the request had, repeats included. */
  accepted: number;
};
export type Sla = {
  /** The id of its assignment, at that level. */
  assignment: string | null;
  case: string;
  deadline_at: string | null;
  goal_at: string | null;
  /** Tells it from the case's other SLAs. */
  id: string;
  level: SlaLevel;
  name: string;
  operator: string | null;
  /** Its `pause_when`, while that holds. */
  paused_while?: string;
  start_at: string;
  state: SlaState;
  /** That assignment's name, and whom it is with. */
  task: string | null;
  workbasket: string | null;
};
export type SlaLevel = "case" | "stage" | "flow" | "assignment";
/** What became of the SLAs of one name. */
export type SlaOutcomes = {
  /** Those that have passed their deadline, whether they have ended or not. */
  breached: number;
  group: IndexValue | null;
  met: number;
  running: number;
  sla: string;
};
export type SlaReport = {
  items: SlaOutcomes[];
  /** The age of the oldest change that the database does not have yet. */
  lag_ms: number;
  /** The application's. */
  time_zone: string;
};
export type SlaState = "paused" | "pending" | "running" | "past_goal" | "past_deadline";
export type Source = {
  files: Record<string, string>;
  version: number;
};
/** What becomes of the running spin-offs. */
export type SpinOffsFate = "leave" | "cancel";
export type Stage = {
  alternate: boolean;
  name: string;
};
export type StageReport = {
  items: StageTimes[];
  /** The age of the oldest change that the database does not have yet. */
  lag_ms: number;
  /** The application's. */
  time_zone: string;
};
/** The visits to one stage that have ended. */
export type StageTimes = {
  group: IndexValue | null;
  mean_ms: number;
  median_ms: number;
  p90_ms: number;
  stage: string;
  type: string;
  visits: number;
};
export type Started = {
  /** Only if there may be more `effects` than were seen. */
  caveats?: Caveat[];
  /** Only for a dry run of a migration. */
  effects?: Effects;
  /** For a dry run of a migration: how many of the cases do not fit, and the first thousand of them. */
  failed: number;
  failures: Failure[];
  matched: number;
  /** The operation's id; `null` for a dry run. */
  operation: string | null;
};
export type Store = {
  description: string;
  /** The share of its memory limit that the fullest node uses; `null` without a limit. */
  fullness: number | null;
  memory: Memory;
  /** What to do about it, unless `memory` is `ok`. */
  memory_advice: string | null;
  /** Each setting under which acknowledged data could be lost, with its fix. */
  risks: string[];
  used_bytes: number;
  /** What else an operator should know of. */
  warnings: string[];
};
export type TakeCalls = {
  /** Actions that have no `url`. */
  actions: string[];
  /** How long the calls are this worker's, on the real clock: each action's `timeout` by default, and at most `30d`. */
  lease?: string | null;
  /** 100 by default, and at most 10,000. */
  max?: number | null;
  /** How long to wait for a call, such as `20s`: `0s` by default, and at most `60s`. */
  wait?: string | null;
  /** A name to show to people. By default it is the token's operator. */
  worker?: string | null;
};
export type TakeLock = {
  /** Refuses the verb if the case is no longer at this revision. */
  revision?: number | null;
};
export type TakenCall = {
  case: string;
  group: string | null;
  progress: any;
  /** When its lease runs out, on the real clock. */
  until: string;
  /** The name of a worker that pulls; `null` for one of casework's own. */
  worker: string | null;
};
export type TakenCalls = {
  calls: Call[];
};
export type TaskReport = {
  items: TaskTimes[];
  /** The age of the oldest change that the database does not have yet. */
  lag_ms: number;
  /** The application's. */
  time_zone: string;
};
/** The tasks of one step that have ended. */
export type TaskTimes = {
  group: IndexValue | null;
  mean_ms: number;
  /** The part of `mean_ms` in which a task had no operator. */
  mean_unclaimed_ms: number;
  median_ms: number;
  p90_ms: number;
  step: string;
  type: string;
  visits: number;
};
/** `7` and `"7"` mean the same. */
export type TextOrNumber = string | number | bigint;
export type Time = string;
export type UnusedSignal = {
  /** Absent if 0.1.0 received it. */
  at: string | null;
  by: string;
  signal: string;
};
export type Update = {
  /** A merge patch: `null` removes a field. */
  data: Record<string, any>;
  /** Refuses the verb if the case is no longer at this revision. */
  revision?: number | null;
};
export type Version = {
  deployed_at: string;
  open_cases: number;
  version: number;
};
export type VolumeReport = {
  items: DayVolume[];
  /** The age of the oldest change that the database does not have yet. */
  lag_ms: number;
  /** The application's. */
  time_zone: string;
};
export type Why = {
  reasons: Reason[];
};
export type Workbasket = {
  count: number;
  name: string;
};
export type ShowAppQuery = {
  /** The latest by default. */
  version?: number;
};
export type ListTypesQuery = {
  /** The latest by default. */
  version?: number;
  /** 100 by default; more than 10,000 counts as 10,000. A page of large items ends early, at about 4 MiB. */
  limit?: number;
  /** The `next` of the page before. */
  cursor?: string;
};
export type ListVersionsQuery = {
  /** 100 by default; more than 10,000 counts as 10,000. A page of large items ends early, at about 4 MiB. */
  limit?: number;
  /** The `next` of the page before. */
  cursor?: string;
};
export type ListAssignmentsQuery = {
  /** May be repeated. */
  workbasket?: string[];
  operator?: string;
  /** Leaves out the waits. */
  kind?: "task";
  /** 100 by default; more than 10,000 counts as 10,000. A page of large items ends early, at about 4 MiB. */
  limit?: number;
  /** The `next` of the page before. */
  cursor?: string;
};
export type ListAuditQuery = {
  /** Only the entries of this kind, such as `deployed`. */
  event?: string;
  /** 100 by default; more than 10,000 counts as 10,000. A page of large items ends early, at about 4 MiB. */
  limit?: number;
  /** The `next` of the page before. */
  cursor?: string;
};
export type ListBrokenQuery = {
  case?: string;
  type?: string;
  queue?: string;
  action?: string;
  step?: string;
  /** A text that the error contains. */
  error?: string;
  /** The whole error, or the `error` of a group in the summary. */
  exact_error?: string;
  /** Leaves out the items that broke before this time. */
  since?: Time;
  /** The items' ids, separated by commas. */
  ids?: string;
  /** 100 by default; more than 10,000 counts as 10,000. A page of large items ends early, at about 4 MiB. */
  limit?: number;
  /** The `next` of the page before. */
  cursor?: string;
};
export type SummarizeBrokenQuery = {
  case?: string;
  type?: string;
  queue?: string;
  action?: string;
  step?: string;
  /** A text that the error contains. */
  error?: string;
  /** The whole error, or the `error` of a group in the summary. */
  exact_error?: string;
  /** Leaves out the items that broke before this time. */
  since?: Time;
  /** The items' ids, separated by commas. */
  ids?: string;
  /** 100 by default; more than 10,000 counts as 10,000. A page of large items ends early, at about 4 MiB. */
  limit?: number;
  /** The `next` of the page before. */
  cursor?: string;
};
export type ListCasesQuery = {
  type?: string;
  status?: string;
  stage?: string;
  /** Lists this case's direct children. */
  parent?: string;
  /** Whether the case is unresolved. */
  open?: boolean;
  version?: number;
  /** Values of the type's `index`, by name. Each is sent as `index[NAME]=VALUE` or `index.NAME=VALUE`. */
  index?: Record<string, string | number | bigint | boolean>;
  /** A condition over `data`, `case` and `now`, such as `data.amount > 500`. It also finds archived cases. */
  where?: string;
  /** The field to sort by, such as `data.amount`, or `-data.amount` for the highest first. */
  sort?: string;
  /** 100 by default; more than 10,000 counts as 10,000. A page of large items ends early, at about 4 MiB. */
  limit?: number;
  /** The `next` of the page before. */
  cursor?: string;
};
export type ExportCasesQuery = {
  type?: string;
  status?: string;
  stage?: string;
  /** Lists this case's direct children. */
  parent?: string;
  /** Whether the case is unresolved. */
  open?: boolean;
  version?: number;
  /** Values of the type's `index`, by name. Each is sent as `index[NAME]=VALUE` or `index.NAME=VALUE`. */
  index?: Record<string, string | number | bigint | boolean>;
  /** A condition over `data`, `case` and `now`, such as `data.amount > 500`. It also finds archived cases. */
  where?: string;
  /** The field to sort by, such as `data.amount`, or `-data.amount` for the highest first. */
  sort?: string;
  /** The top-level fields of the data that get a column, separated by commas. */
  fields?: string;
};
export type ShowHistoryQuery = {
  /** 100 by default; more than 10,000 counts as 10,000. A page of large items ends early, at about 4 MiB. */
  limit?: number;
  /** The `next` of the page before. */
  cursor?: string;
  /** Which events come first; the oldest by default. */
  order?: "oldest" | "newest";
};
export type CensusQuery = {
  /** 100 by default; more than 10,000 counts as 10,000. A page of large items ends early, at about 4 MiB. */
  limit?: number;
  /** The `next` of the page before. */
  cursor?: string;
};
export type ListEventsQuery = {
  /** The `next` of the last reply. Without it, the feed is read from its beginning. */
  after?: string;
  /** 100 by default; more than 10,000 counts as 10,000. A reply ends early at about 2 MiB. */
  limit?: number;
  /** How long to wait for an event, such as `20s`: `0s` by default, and at most `60s`. */
  wait?: string;
};
export type ListSamplesQuery = {
  /** 100 by default; more than 10,000 counts as 10,000. A page of large items ends early, at about 4 MiB. */
  limit?: number;
  /** The `next` of the page before. */
  cursor?: string;
};
export type EventLogQuery = {
  type?: string;
  status?: string;
  stage?: string;
  /** Lists this case's direct children. */
  parent?: string;
  /** Whether the case is unresolved. */
  open?: boolean;
  version?: number;
  /** Values of the type's `index`, by name. Each is sent as `index[NAME]=VALUE` or `index.NAME=VALUE`. */
  index?: Record<string, string | number | bigint | boolean>;
  /** A condition over `data`, `case` and `now`, such as `data.amount > 500`. It also finds archived cases. */
  where?: string;
  /** The field to sort by, such as `data.amount`, or `-data.amount` for the highest first. */
  sort?: string;
  /** Always `csv`. */
  format?: string;
};
export type ListLocksQuery = {
  operator?: string;
  /** 100 by default; more than 10,000 counts as 10,000. A page of large items ends early, at about 4 MiB. */
  limit?: number;
  /** The `next` of the page before. */
  cursor?: string;
};
export type ListOperationsQuery = {
  /** 100 by default; more than 10,000 counts as 10,000. A page of large items ends early, at about 4 MiB. */
  limit?: number;
  /** The `next` of the page before. */
  cursor?: string;
};
export type ListOperationItemsQuery = {
  outcome?: "pending" | "failed" | "gone" | "succeeded" | "cancelled";
  /** 100 by default; more than 10,000 counts as 10,000. A page of large items ends early, at about 4 MiB. */
  limit?: number;
  /** The `next` of the page before. */
  cursor?: string;
};
export type ListPeopleQuery = {
  /** Only those whom the directory has in this team. */
  team?: string;
  /** 100 by default; more than 10,000 counts as 10,000. A page of large items ends early, at about 4 MiB. */
  limit?: number;
  /** The `next` of the page before. */
  cursor?: string;
};
export type ListQueuesQuery = {
  /** 100 by default; more than 10,000 counts as 10,000. A page of large items ends early, at about 4 MiB. */
  limit?: number;
  /** The `next` of the page before. */
  cursor?: string;
};
export type ReportSlasQuery = {
  type?: string;
  /** Only the cases for which this holds, as in a search. */
  where?: string;
  /** The field whose value is each item's `group`, such as `data.team`. */
  by?: string;
  /** When the period starts: a date or a time, in the application's zone unless it has an offset. */
  from?: string;
  /** The last date in the period, or the first time after it. */
  to?: string;
};
export type ReportStagesQuery = {
  type?: string;
  /** Only the cases for which this holds, as in a search. */
  where?: string;
  /** The field whose value is each item's `group`, such as `data.team`. */
  by?: string;
  /** When the period starts: a date or a time, in the application's zone unless it has an offset. */
  from?: string;
  /** The last date in the period, or the first time after it. */
  to?: string;
};
export type ReportTasksQuery = {
  type?: string;
  /** Only the cases for which this holds, as in a search. */
  where?: string;
  /** The field whose value is each item's `group`, such as `data.team`. */
  by?: string;
  /** When the period starts: a date or a time, in the application's zone unless it has an offset. */
  from?: string;
  /** The last date in the period, or the first time after it. */
  to?: string;
};
export type ReportVolumeQuery = {
  type?: string;
  /** Only the cases for which this holds, as in a search. */
  where?: string;
  /** The field whose value is each item's `group`, such as `data.team`. */
  by?: string;
  /** When the period starts: a date or a time, in the application's zone unless it has an offset. */
  from?: string;
  /** The last date in the period, or the first time after it. */
  to?: string;
};
export type ListSettingsQuery = {
  /** 100 by default; more than 10,000 counts as 10,000. A page of large items ends early, at about 4 MiB. */
  limit?: number;
  /** The `next` of the page before. */
  cursor?: string;
};
export type ListSignalsQuery = {
  signal?: string;
  key?: string;
  /** 100 by default; more than 10,000 counts as 10,000. A page of large items ends early, at about 4 MiB. */
  limit?: number;
  /** The `next` of the page before. */
  cursor?: string;
};
export type ListSlasQuery = {
  /** Both by default. */
  state?: "past_goal" | "past_deadline";
  name?: string;
  type?: string;
  /** 100 by default; more than 10,000 counts as 10,000. A page of large items ends early, at about 4 MiB. */
  limit?: number;
  /** The `next` of the page before. */
  cursor?: string;
};
export type ListWorkbasketsQuery = {
  /** 100 by default; more than 10,000 counts as 10,000. A page of large items ends early, at about 4 MiB. */
  limit?: number;
  /** The `next` of the page before. */
  cursor?: string;
};
