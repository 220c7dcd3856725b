# Generated from /openapi.json by `clients/run generate`. Do not edit.
from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NotRequired, TypeAlias, TypedDict

class Act(TypedDict):
    action: str
    data: NotRequired[dict[str, Any] | None]
    revision: NotRequired[int | None]

class AddNote(TypedDict):
    revision: NotRequired[int | None]
    text: str

AssignmentKind: TypeAlias = Literal["task", "wait"]

class Attach(TypedDict):
    name: str
    revision: NotRequired[int | None]
    url: str

class Attachment(TypedDict):
    attached_at: str
    attached_by: str
    name: str
    url: str

class BatchOutcome(TypedDict):
    created: int
    existing: int
    ids: list[str]

class BrokenGroup(TypedDict):
    action: str | None
    count: int
    error: str
    example: str
    oldest_at: str
    queues: list[str]
    step: str
    types: list[str]

class BrokenItem(TypedDict):
    action: str | None
    at: str
    attempts: int
    case: str
    error: str
    id: str
    queue: str
    step: str
    type: str

class Broker(TypedDict):
    description: str | None
    error: str | None

BulkVerb: TypeAlias = Literal[
    "update",
    "set-status",
    "change-stage",
    "resolve",
    "reopen",
    "reassign",
    "release",
    "raise-ticket",
    "signal",
    "attach",
    "dependencies",
    "reschedule",
    "act",
    "note",
]

class Call(TypedDict):
    action: str
    attempt: int
    case: str
    input: Any
    key: str
    lease_ms: int
    token: str
    traceparent: str

class CallError(TypedDict):
    after: NotRequired[str | None]
    effect: NotRequired[bool | None]
    message: str
    retry: NotRequired[bool | None]

class CallResult(TypedDict):
    error: NotRequired[CallError | None]
    output: NotRequired[Any]
    token: str

class CaseCount(TypedDict):
    count: int
    stage: str | None
    status: str
    type: str
    version: int

class CaseFile(TypedDict):
    at: str
    by: str
    name: str
    size: int

class Caveat(TypedDict):
    cases: int
    examples: list[str]
    reason: str

class ChangeStage(TypedDict):
    revision: NotRequired[int | None]
    stage: str

class Children(TypedDict):
    open: int
    total: int

ChildrenFate: TypeAlias = Literal["leave", "cascade"]

class ClaimNext(TypedDict):
    workbaskets: list[str]

class Clock(TypedDict):
    manual: bool
    now: str

Contrast: TypeAlias = Literal[
    "only_new", "only_old", "more_often", "less_often", "sooner", "later", "other_value"
]

DataChange = TypedDict(
    "DataChange",
    {
        "from": Any,
        "omitted": NotRequired[list[str]],
        "path": str,
        "to": Any,
    },
)

class Database(TypedDict):
    description: str | None
    error: str | None
    lag_ms: int | None

class Dependency(TypedDict):
    case: str
    failed: bool
    satisfied: bool

class Deploy(TypedDict):
    files: dict[str, str]

class Deployed(TypedDict):
    changed: bool
    version: int

class EffectExamples(TypedDict):
    broken: list[str]
    calls: list[str]
    milestones_fired: list[str]
    resolved: list[str]
    stage_changed: list[str]
    times_moved: list[str]

class Effects(TypedDict):
    broken: int
    calls: int
    examples: EffectExamples
    milestones_fired: int
    resolved: int
    stage_changed: int
    times_moved: int

ExclusiveState: TypeAlias = Literal["waiting", "inside"]

class ExtendCalls(TypedDict):
    lease: str
    progress: NotRequired[Any]
    tokens: list[str]

class Failure(TypedDict):
    case: str
    error: str
    item: str | None

class Fault(TypedDict):
    column: NotRequired[int | None]
    field: NotRequired[str | None]
    file: NotRequired[str | None]
    length: NotRequired[int | None]
    line: NotRequired[int | None]
    message: str
    suggestion: NotRequired[str | None]

FeedEvent: TypeAlias = dict[str, Any]

FieldType: TypeAlias = Literal[
    "text", "number", "boolean", "date", "time", "textarea", "file"
]

class FinishCalls(TypedDict):
    results: list[CallResult]

class FormField(TypedDict):
    choices: list[Any]
    label: str | None
    name: str
    required: bool
    type: FieldType

class Group(TypedDict):
    name: str | None
    running: int
    waiting: int

class GroupLimits(TypedDict):
    concurrency: int | None
    rate: str | None

Happening: TypeAlias = Literal[
    "broken",
    "resolved",
    "stage",
    "status",
    "milestone",
    "call",
    "task",
    "reassigned",
    "children",
    "data",
]

class HeldLock(TypedDict):
    case: str
    expires_at: str
    operator: str

HistoryEntry: TypeAlias = dict[str, Any]

IndexValue: TypeAlias = str | float | bool

ItemOutcome: TypeAlias = Literal["pending", "failed", "gone", "succeeded", "cancelled"]

class KeptSignal(TypedDict):
    at: str
    by: str
    data: Any
    error: str | None
    expires_at: str
    id: str | None
    key: str
    offered_to: str | None
    signal: str

class LeftOut(TypedDict):
    id: str
    reason: str

class ListedBroken(TypedDict):
    action: str | None
    at: str
    attempts: int
    case: str
    error: str
    id: str
    queue: str
    step: str
    type: str
    operation: str | None

class Lock(TypedDict):
    expires_at: str
    operator: str

MemberRole: TypeAlias = Literal["api", "scheduler", "worker"]

Memory: TypeAlias = Literal["ok", "filling", "full"]

Migration = TypedDict(
    "Migration",
    {
        "dry_run": NotRequired[bool | None],
        "expect": NotRequired[int | None],
        "from": int,
        "to": int,
        "where": NotRequired[str | None],
    },
)

class MoveClock(TypedDict):
    advance: NotRequired[str | None]
    jump: NotRequired[bool | None]
    to: NotRequired[str | None]

class NewPerson(TypedDict):
    attributes: NotRequired[dict[str, Any] | None]
    email: NotRequired[str | None]
    manager: NotRequired[str | None]
    name: NotRequired[str | None]
    teams: NotRequired[list[str] | None]

class NewRate(TypedDict):
    rate: str | None

class NewValue(TypedDict):
    value: Any

class Note(TypedDict):
    at: str
    by: str
    text: str

Obstacle: TypeAlias = Literal["assigned", "not_allowed", "locked"]

class Occurrences(TypedDict):
    first_at: str | None
    last_at: str | None
    times: int

class OperationItem(TypedDict):
    case: str
    error: str | None
    item: str | None
    outcome: ItemOutcome

OperationKind: TypeAlias = Literal[
    "retry", "skip", "migrate", "recalculate", "retain", "bulk"
]

class OrCreate(TypedDict):
    data: NotRequired[dict[str, Any] | None]
    type: str

class PeopleChanged(TypedDict):
    changed: int
    removed: int
    unchanged: int

class Percentiles(TypedDict):
    p50: int
    p99: int

class Person(TypedDict):
    attributes: dict[str, Any]
    email: str | None
    manager: str | None
    name: str
    teams: list[str]

class Place(TypedDict):
    error: str | None
    warning: str | None

class Problem(TypedDict):
    detail: str
    errors: list[Fault]
    status: int
    title: str
    type: str

class Purge(TypedDict):
    revision: NotRequired[int | None]

class Purged(TypedDict):
    id: str
    purged: int

class QueueSample(TypedDict):
    broken: int
    done_per_s: float
    due: int
    in_flight: int
    oldest_due_ms: int | None

class RaiseTicket(TypedDict):
    revision: NotRequired[int | None]
    ticket: str

ReasonKind: TypeAlias = Literal[
    "assignment",
    "timer",
    "cases",
    "dependency",
    "signal",
    "condition",
    "call",
    "broken",
    "lock",
    "queue",
    "stage",
    "exclusive",
]

class Recalculation(TypedDict):
    calendar: NotRequired[str | None]
    dry_run: NotRequired[bool | None]
    expect: NotRequired[int | None]

class Redact(TypedDict):
    paths: list[str]
    revision: NotRequired[int | None]

class Redacted(TypedDict):
    copies: list[str]
    id: str
    not_found: list[str]

RefusalReason: TypeAlias = Literal["lost", "gone", "invalid"]

Rehearsal = TypedDict(
    "Rehearsal",
    {
        "files": dict[str, str],
        "for": NotRequired[str | None],
        "where": NotRequired[str | None],
    },
)

class ReleaseLock(TypedDict):
    force: NotRequired[bool | None]
    holder: NotRequired[str | None]
    revision: NotRequired[int | None]

class Reopen(TypedDict):
    revision: NotRequired[int | None]
    stage: NotRequired[str | None]

class Retention(TypedDict):
    dry_run: NotRequired[bool | None]
    expect: NotRequired[int | None]
    retain: str
    type: NotRequired[str | None]

Role: TypeAlias = Literal["worker", "viewer", "operator", "admin"]

class Sample(TypedDict):
    at: str
    lateness_ms: Percentiles | None
    queues: dict[str, QueueSample]

class SetStatus(TypedDict):
    revision: NotRequired[int | None]
    status: str

class Setting(TypedDict):
    name: str
    value: Any

class Signal(TypedDict):
    data: NotRequired[Any]
    revision: NotRequired[int | None]
    signal: str

class SignalsAccepted(TypedDict):
    accepted: int

SlaLevel: TypeAlias = Literal["case", "stage", "flow", "assignment"]

class SlaOutcomes(TypedDict):
    breached: int
    group: IndexValue | None
    met: int
    running: int
    sla: str

class SlaReport(TypedDict):
    items: list[SlaOutcomes]
    lag_ms: int
    time_zone: str

SlaState: TypeAlias = Literal[
    "paused", "pending", "running", "past_goal", "past_deadline"
]

class Source(TypedDict):
    files: dict[str, str]
    version: int

SpinOffsFate: TypeAlias = Literal["leave", "cancel"]

class Stage(TypedDict):
    alternate: bool
    name: str

class StageTimes(TypedDict):
    group: IndexValue | None
    mean_ms: int
    median_ms: int
    p90_ms: int
    stage: str
    type: str
    visits: int

class Started(TypedDict):
    caveats: NotRequired[list[Caveat]]
    effects: NotRequired[Effects]
    failed: int
    failures: list[Failure]
    matched: int
    operation: str | None

class Store(TypedDict):
    description: str
    fullness: float | None
    memory: Memory
    memory_advice: str | None
    risks: list[str]
    used_bytes: int
    warnings: list[str]

class TakeCalls(TypedDict):
    actions: list[str]
    lease: NotRequired[str | None]
    max: NotRequired[int | None]
    wait: NotRequired[str | None]
    worker: NotRequired[str | None]

class TakeLock(TypedDict):
    revision: NotRequired[int | None]

class TakenCall(TypedDict):
    case: str
    group: str | None
    progress: Any
    until: str
    worker: str | None

class TakenCalls(TypedDict):
    calls: list[Call]

class TaskTimes(TypedDict):
    group: IndexValue | None
    mean_ms: int
    mean_unclaimed_ms: int
    median_ms: int
    p90_ms: int
    step: str
    type: str
    visits: int

TextOrNumber: TypeAlias = str | float

Time: TypeAlias = str

class UnusedSignal(TypedDict):
    at: str | None
    by: str
    signal: str

class Update(TypedDict):
    data: dict[str, Any]
    revision: NotRequired[int | None]

class Version(TypedDict):
    deployed_at: str
    open_cases: int
    version: int

class Workbasket(TypedDict):
    count: int
    name: str

class ShowAppQuery(TypedDict):
    version: NotRequired[int]

class ListTypesQuery(TypedDict):
    version: NotRequired[int]
    limit: NotRequired[int]
    cursor: NotRequired[str]

class ListVersionsQuery(TypedDict):
    limit: NotRequired[int]
    cursor: NotRequired[str]

class ListAssignmentsQuery(TypedDict):
    workbasket: NotRequired[list[str]]
    operator: NotRequired[str]
    kind: NotRequired[Literal["task"]]
    limit: NotRequired[int]
    cursor: NotRequired[str]

class ListAuditQuery(TypedDict):
    event: NotRequired[str]
    limit: NotRequired[int]
    cursor: NotRequired[str]

class ListBrokenQuery(TypedDict):
    case: NotRequired[str]
    type: NotRequired[str]
    queue: NotRequired[str]
    action: NotRequired[str]
    step: NotRequired[str]
    error: NotRequired[str]
    exact_error: NotRequired[str]
    since: NotRequired[Time]
    ids: NotRequired[str]
    limit: NotRequired[int]
    cursor: NotRequired[str]

class SummarizeBrokenQuery(TypedDict):
    case: NotRequired[str]
    type: NotRequired[str]
    queue: NotRequired[str]
    action: NotRequired[str]
    step: NotRequired[str]
    error: NotRequired[str]
    exact_error: NotRequired[str]
    since: NotRequired[Time]
    ids: NotRequired[str]
    limit: NotRequired[int]
    cursor: NotRequired[str]

class ListCasesQuery(TypedDict):
    type: NotRequired[str]
    status: NotRequired[str]
    stage: NotRequired[str]
    parent: NotRequired[str]
    open: NotRequired[bool]
    version: NotRequired[int]
    index: NotRequired[Mapping[str, str | float | bool]]
    where: NotRequired[str]
    sort: NotRequired[str]
    limit: NotRequired[int]
    cursor: NotRequired[str]

class ExportCasesQuery(TypedDict):
    type: NotRequired[str]
    status: NotRequired[str]
    stage: NotRequired[str]
    parent: NotRequired[str]
    open: NotRequired[bool]
    version: NotRequired[int]
    index: NotRequired[Mapping[str, str | float | bool]]
    where: NotRequired[str]
    sort: NotRequired[str]
    fields: NotRequired[str]

class ShowHistoryQuery(TypedDict):
    limit: NotRequired[int]
    cursor: NotRequired[str]
    order: NotRequired[Literal["oldest", "newest"]]

class CensusQuery(TypedDict):
    limit: NotRequired[int]
    cursor: NotRequired[str]

class ListEventsQuery(TypedDict):
    after: NotRequired[str]
    limit: NotRequired[int]
    wait: NotRequired[str]

class ListSamplesQuery(TypedDict):
    limit: NotRequired[int]
    cursor: NotRequired[str]

class EventLogQuery(TypedDict):
    type: NotRequired[str]
    status: NotRequired[str]
    stage: NotRequired[str]
    parent: NotRequired[str]
    open: NotRequired[bool]
    version: NotRequired[int]
    index: NotRequired[Mapping[str, str | float | bool]]
    where: NotRequired[str]
    sort: NotRequired[str]
    format: NotRequired[str]

class ListLocksQuery(TypedDict):
    operator: NotRequired[str]
    limit: NotRequired[int]
    cursor: NotRequired[str]

class ListOperationsQuery(TypedDict):
    limit: NotRequired[int]
    cursor: NotRequired[str]

class ListOperationItemsQuery(TypedDict):
    outcome: NotRequired[Literal["pending", "failed", "gone", "succeeded", "cancelled"]]
    limit: NotRequired[int]
    cursor: NotRequired[str]

class ListPeopleQuery(TypedDict):
    team: NotRequired[str]
    limit: NotRequired[int]
    cursor: NotRequired[str]

class ListQueuesQuery(TypedDict):
    limit: NotRequired[int]
    cursor: NotRequired[str]

ReportSlasQuery = TypedDict(
    "ReportSlasQuery",
    {
        "type": NotRequired[str],
        "where": NotRequired[str],
        "by": NotRequired[str],
        "from": NotRequired[str],
        "to": NotRequired[str],
    },
)

ReportStagesQuery = TypedDict(
    "ReportStagesQuery",
    {
        "type": NotRequired[str],
        "where": NotRequired[str],
        "by": NotRequired[str],
        "from": NotRequired[str],
        "to": NotRequired[str],
    },
)

ReportTasksQuery = TypedDict(
    "ReportTasksQuery",
    {
        "type": NotRequired[str],
        "where": NotRequired[str],
        "by": NotRequired[str],
        "from": NotRequired[str],
        "to": NotRequired[str],
    },
)

ReportVolumeQuery = TypedDict(
    "ReportVolumeQuery",
    {
        "type": NotRequired[str],
        "where": NotRequired[str],
        "by": NotRequired[str],
        "from": NotRequired[str],
        "to": NotRequired[str],
    },
)

class ListSettingsQuery(TypedDict):
    limit: NotRequired[int]
    cursor: NotRequired[str]

class ListSignalsQuery(TypedDict):
    signal: NotRequired[str]
    key: NotRequired[str]
    limit: NotRequired[int]
    cursor: NotRequired[str]

class ListSlasQuery(TypedDict):
    state: NotRequired[Literal["past_goal", "past_deadline"]]
    name: NotRequired[str]
    type: NotRequired[str]
    limit: NotRequired[int]
    cursor: NotRequired[str]

class ListWorkbasketsQuery(TypedDict):
    limit: NotRequired[int]
    cursor: NotRequired[str]

class Assignment(TypedDict):
    actions: list[str]
    allow_continue: bool
    case: str
    condition: NotRequired[str]
    created_at: str
    due_at: str | None
    fields: list[FormField]
    id: str
    instructions: str | None
    key: Any
    kind: AssignmentKind
    local_actions: list[str]
    name: str
    operator: str | None
    screen: str | None
    signal: str | None
    signal_key: str | None
    urgency: int
    values: dict[str, Any]
    view: Any
    workbasket: str | None

class Backlog(TypedDict):
    action: str
    asked_at: str | None
    asked_by: str | None
    due: int
    groups: list[Group]
    limited: bool
    pulled: bool
    running: int
    served: bool
    taken: list[TakenCall]

class BulkRequest(TypedDict):
    body: NotRequired[dict[str, Any] | None]
    dry_run: NotRequired[bool | None]
    expect: NotRequired[int | None]
    rate: NotRequired[str | None]
    verb: BulkVerb
    where: str

class CaseAction(TypedDict):
    fields: list[FormField]
    name: str

class CaseOptions(TypedDict):
    archived: bool
    lockable: bool
    obstacles: dict[str, Obstacle]
    signals: list[str]
    tickets: list[str]
    workbaskets: list[str]

class CaseType(TypedDict):
    index: list[str]
    name: str
    schema: dict[str, Any] | None
    stages: list[Stage]

class ChangePeople(TypedDict):
    people: NotRequired[list[NewPerson]]
    remove: NotRequired[list[str]]

class DayVolume(TypedDict):
    created: int
    day: str
    group: IndexValue | None
    open: int
    resolved: int

class DifferenceExample(TypedDict):
    case: str
    new: Occurrences
    old: Occurrences

class ExclusiveBlock(TypedDict):
    key: str
    since: str
    state: ExclusiveState
    step: str

class Feed(TypedDict):
    items: list[FeedEvent]
    lag_ms: int
    next: str

class Identity(TypedDict):
    delegate: bool
    operator: str
    role: Role
    teams: list[str]
    tokens: bool
    workbaskets: list[str]

class ListedAssignment(TypedDict):
    actions: list[str]
    allow_continue: bool
    case: str
    condition: NotRequired[str]
    created_at: str
    due_at: str | None
    fields: list[FormField]
    id: str
    instructions: str | None
    key: Any
    kind: AssignmentKind
    local_actions: list[str]
    name: str
    operator: str | None
    screen: str | None
    signal: str | None
    signal_key: str | None
    urgency: int
    values: dict[str, Any]
    view: Any
    workbasket: str | None
    obstacle: Obstacle | None

class Member(TypedDict):
    alive: bool
    host: str
    id: str
    pid: int
    queues: list[str]
    roles: list[MemberRole]
    seen_at: str
    started_at: str
    telemetry_error: str | None
    version: str

class Mending(TypedDict):
    action: NotRequired[str | None]
    case: NotRequired[str | None]
    dry_run: NotRequired[bool | None]
    error: NotRequired[str | None]
    exact_error: NotRequired[str | None]
    expect: NotRequired[int | None]
    ids: NotRequired[list[str] | None]
    queue: NotRequired[str | None]
    since: NotRequired[Time | None]
    step: NotRequired[str | None]
    type: NotRequired[str | None]

class NewSignal(TypedDict):
    data: NotRequired[Any]
    id: NotRequired[TextOrNumber | None]
    key: TextOrNumber
    or_create: NotRequired[OrCreate | None]
    signal: str
    ttl: NotRequired[str | None]

class Operation(TypedDict):
    cancelled: int
    cancelled_by: str | None
    failed: int
    failures: list[Failure]
    filter: dict[str, Any] | None
    finished_at: str | None
    gone: int
    id: str
    kind: OperationKind
    matched: int
    pending: int
    started_at: str
    started_by: str
    succeeded: int

PartId: TypeAlias = TextOrNumber

class Perform(TypedDict):
    action: str
    assignment: PartId
    data: NotRequired[dict[str, Any] | None]
    revision: NotRequired[int | None]

class Queue(TypedDict):
    backlogs: list[Backlog]
    broken: int
    broker_messages: int | None
    consumers: int | None
    done: int
    due: int
    held_actions: list[str]
    in_flight: int
    name: str
    oldest_due_ms: int | None
    paused: bool
    per_group: GroupLimits
    pulled: bool
    rate: str | None
    retrying: int
    running: int
    scheduled: int
    unserved_actions: list[str]

class Reason(TypedDict):
    blocker_count: int
    blockers: list[str]
    case: str
    depth: int
    item: str | None
    kind: ReasonKind
    stuck: bool
    text: str
    until: str | None

class Reassign(TypedDict):
    assignment: PartId
    operator: NotRequired[str | None]
    revision: NotRequired[int | None]
    workbasket: NotRequired[str | None]

class Refusal(TypedDict):
    detail: NotRequired[str]
    reason: RefusalReason
    token: str

class Refusals(TypedDict):
    refused: list[Refusal]

class Release(TypedDict):
    assignment: PartId
    revision: NotRequired[int | None]

class RequiredStatus(TypedDict):
    case: TextOrNumber
    status: NotRequired[str | None]

class Reschedule(TypedDict):
    assignment: NotRequired[PartId | None]
    deadline_at: NotRequired[str | None]
    goal_at: NotRequired[str | None]
    id: NotRequired[PartId | None]
    revision: NotRequired[int | None]
    sla: NotRequired[str | None]
    until: NotRequired[str | None]

class Resolve(TypedDict):
    child_status: NotRequired[str | None]
    children: NotRequired[ChildrenFate | None]
    revision: NotRequired[int | None]
    spin_offs: NotRequired[SpinOffsFate | None]
    status: NotRequired[str | None]

class SignalBatch(TypedDict):
    signals: list[NewSignal]

class Sla(TypedDict):
    assignment: str | None
    case: str
    deadline_at: str | None
    goal_at: str | None
    id: str
    level: SlaLevel
    name: str
    operator: str | None
    paused_while: NotRequired[str]
    start_at: str
    state: SlaState
    task: str | None
    workbasket: str | None

class StageReport(TypedDict):
    items: list[StageTimes]
    lag_ms: int
    time_zone: str

class TaskReport(TypedDict):
    items: list[TaskTimes]
    lag_ms: int
    time_zone: str

class VolumeReport(TypedDict):
    items: list[DayVolume]
    lag_ms: int
    time_zone: str

class Why(TypedDict):
    reasons: list[Reason]

class Case(TypedDict):
    actions: list[CaseAction]
    assignments: list[Assignment]
    attachments: list[Attachment]
    broken: list[BrokenItem]
    children: Children
    created_at: str
    created_by: str
    data: dict[str, Any]
    dependencies: list[Dependency]
    exclusive: list[ExclusiveBlock]
    files: list[CaseFile]
    id: str
    lock: Lock | None
    notes: list[Note]
    parent: str | None
    resolved_at: str | None
    result: Any
    revision: int
    signals: list[UnusedSignal]
    slas: list[Sla]
    stage: str | None
    status: str
    teams: NotRequired[list[str]]
    type: str
    updated_at: str
    updated_by: str
    urgency: int
    version: int

class Continue(TypedDict):
    assignment: PartId
    data: NotRequired[dict[str, Any] | None]
    revision: NotRequired[int | None]

class Difference(TypedDict):
    cases: int
    change: Contrast
    examples: list[DifferenceExample]
    name: str
    what: Happening

class Fleet(TypedDict):
    archive: Place | None
    broker: Broker
    database: Database | None
    files: Place | None
    members: list[Member]
    namespace: str
    now: str
    store: Store

Prerequisite: TypeAlias = TextOrNumber | RequiredStatus

class Rehearsed(TypedDict):
    caveats: list[Caveat]
    complete: bool
    differences: list[Difference]
    differing: int
    effects: Effects
    failed: int
    failures: list[Failure]
    matched: int
    until: str

SendSignals: TypeAlias = NewSignal | SignalBatch

class Dependencies(TypedDict):
    add: NotRequired[Sequence[Prerequisite] | None]
    remove: NotRequired[Sequence[TextOrNumber] | None]
    revision: NotRequired[int | None]

class NewCase(TypedDict):
    data: NotRequired[dict[str, Any] | None]
    depends_on: NotRequired[Sequence[Prerequisite] | None]
    id: NotRequired[str | None]
    key: NotRequired[TextOrNumber | None]
    parent: NotRequired[str | None]
    type: str

class Batch(TypedDict):
    cases: list[NewCase]
    dry_run: NotRequired[bool | None]
