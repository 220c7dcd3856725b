//! The layout of everything that 0.1.0 stored. It is a record of the past, and never changes.
//!
//! Fields and variants are in their stored order, and have the same numbers in today's types. Comments name the variants.

use Shape::*;

#[derive(Clone, Copy)]
pub(super) enum Shape {
    Unsigned,
    Signed,
    Byte,
    Flag,
    Float,
    Text,
    /// Bytes with their length, which is also how JSON was stored.
    Bytes,
    Fixed(usize),
    Maybe(&'static Shape),
    List(&'static Shape),
    Map(&'static Shape, &'static Shape),
    /// A struct or a tuple.
    Fields(&'static [Shape]),
    /// The fields of each variant.
    Variants(&'static [&'static [Shape]]),
    /// A value of the first shape, and one of the second that is no longer kept.
    Dropping(&'static Shape, &'static Shape),
    Table(&'static Shape, &'static Shape),
    /// The name of the page that has a case's data.
    DataPage,
    /// Bytes that hold a run of [`EVENT`]s.
    Events,
    /// A letter on its way, whose content depends on the kind of record that it is for.
    Letter,
}

const ID: Shape = Unsigned;
const TIME: Shape = Signed;
const JSON: Shape = Bytes;
const UNIT: Shape = Fields(&[]);
const SOME_ID: Shape = Maybe(&ID);
const SOME_TEXT: Shape = Maybe(&Text);
const SOME_TIME: Shape = Maybe(&TIME);
const TEXTS: Shape = List(&Text);

/// Operator, sla, flow-dependencies, an action's queue.
const ACTOR: Shape = Variants(&[&[Text], &[], &[], &[Text]]);
/// sla, flow-dependencies, inbox, chores, an action.
pub(super) const LANE: Shape = Variants(&[&[], &[], &[], &[], &[Text]]);
const PATH: Shape = List(&Variants(&[&[Text], &[Unsigned]]));
const PLACE: Shape = Fields(&[Unsigned, Unsigned]);
const CALLER: Shape = Fields(&[Text, ID, ID]);
const REQUIREMENT: Shape = Fields(&[Text, SOME_TEXT]);
const REPORTING: Shape = Variants(&[&[], &[], &[]]);
/// Then, after, enter.
const PROGRESS: Shape = Variants(&[&[], &[SOME_TEXT], &[Text]]);
/// Case, stage, flow, assignment.
const SLA_OWNER: Shape = Variants(&[&[], &[], &[ID], &[ID]]);
const BASIS: Shape = Fields(&[SOME_TIME, Text]);
const MILESTONE: Shape = Fields(&[TIME, Maybe(&BASIS), Flag]);
const TERMS: Shape = Fields(&[Text, TEXTS, SOME_TEXT, Variants(&[&[], &[]]), Flag, Flag, Flag, Flag]);
const OPERATION_ITEM: Shape = Fields(&[Text, Unsigned]);
/// Retry, skip, migrate, recalculate.
const MEND: Shape = Variants(&[&[ID], &[ID], &[Unsigned, Unsigned], &[SOME_TEXT]]);
const STEP_KEY: Shape = Fields(&[ID, Unsigned]);
const CALL_ORDER: Shape = Fields(&[Text, ID, Text, JSON, Text]);

const FLOW: Shape = Fields(&[
    Maybe(&PLACE),
    // Its owner: stage, caller, split, spin-off, remote, escalation.
    Variants(&[&[Unsigned], &[ID], &[ID], &[], &[CALLER], &[ID]]),
    // Unstarted, ready, assigned, calling, in a subflow, in another case, split, checking, broken.
    Variants(&[&[], &[], &[ID], &[ID], &[ID], &[Text, ID], &[SPLIT], &[], &[ID]]),
    Fields(&[Variants(&[&[], &[PATH, JSON], &[JSON]]), JSON, JSON, Text, Maybe(&ACTOR), SOME_TEXT, JSON, JSON]),
    SOME_ID,
    Unsigned,
]);
const SPLIT: Shape = Fields(&[ID, Unsigned, Unsigned, Unsigned, Unsigned, SOME_TEXT]);
/// Person, timer, until, children, cases, signal.
const AWAITS: Shape = Variants(&[
    &[Unsigned],
    &[TIME, Maybe(&Fields(&[Text, BASIS]))],
    &[TIME],
    &[],
    &[TERMS, SOME_ID, List(&Fields(&[STEP_KEY, Unsigned]))],
    &[Text],
]);
const OFFERED: Shape = Maybe(&Fields(&[TEXTS, TEXTS]));
const ASSIGNMENT: Shape =
    Fields(&[ID, PLACE, AWAITS, JSON, SOME_TEXT, SOME_TEXT, SOME_TEXT, JSON, OFFERED, SOME_ID, Signed, Signed]);
const REPEATS: Shape = Fields(&[Text, Maybe(&Unsigned), Unsigned, Fields(&[Unsigned, TIME]), SOME_TIME]);
const SLA: Shape = Fields(&[
    Text,
    SLA_OWNER,
    SOME_TEXT,
    TIME,
    MILESTONE,
    Maybe(&MILESTONE),
    Maybe(&MILESTONE),
    Maybe(&REPEATS),
    Signed,
    SOME_TIME,
    SOME_TIME,
    List(&ID),
]);
const CALL: Shape = Fields(&[Text, Text, JSON, Variants(&[&[ID], &[Maybe(&PATH)], &[]]), ID, Maybe(&OPERATION_ITEM)]);
/// Step, call, stage, SLA, wait, dependency.
const CAUSE: Shape = Variants(&[&[ID], &[CALL], &[PROGRESS], &[SLA_OWNER], &[ID], &[Text]]);
/// Unwatched, provisional, waiting, satisfied, failed.
const DEPENDENCY: Shape = Fields(&[ID, SOME_TEXT, Variants(&[&[SOME_TEXT], &[], &[], &[], &[SOME_ID]])]);
const DEPENDS_ON: Shape = List(&Fields(&[REQUIREMENT, SOME_TEXT]));
const BIRTH: Shape =
    Fields(&[Text, Text, Unsigned, JSON, DEPENDS_ON, ACTOR, Maybe(&Fixed(8)), TEXTS, Unsigned, REPORTING]);
const CHECK: Shape = Fields(&[SOME_ID, SOME_TEXT, List(&REQUIREMENT), TEXTS]);
const STACK: Shape = List(&Variants(&[&[ID], &[ID, ID], &[PROGRESS]]));
const RUN: Shape = Fields(&[ACTOR, STACK, Map(&STEP_KEY, &Unsigned), ID, Unsigned, Flag, List(&CHECK)]);
const SLOT: Shape = Fields(&[Variants(&[&[], &[], &[]]), TIME, ID]);

pub(super) const CASE: Shape = Fields(&[
    Fields(&[Text, TIME, Fixed(5), ACTOR, Maybe(&Fixed(8)), TEXTS, Unsigned]), // origin
    Unsigned,                                                                  // version
    Unsigned,                                                                  // revision
    Text,                                                                      // status
    SOME_TEXT,                                                                 // stage
    SOME_TEXT,                                                                 // interrupted
    TEXTS,                                                                     // past_statuses
    Signed,                                                                    // base_urgency
    Signed,                                                                    // added_urgency
    Signed,                                                                    // age
    Signed,                                                                    // updated_after
    Maybe(&ACTOR),                                                             // updated_by
    SOME_TIME,                                                                 // resolved_at
    JSON,                                                                      // result
    Fields(&[Variants(&[&[JSON], &[DataPage]])]),                              // data
    List(&Fields(&[Text, Text])),                                              // indexed
    Unsigned,                                                                  // last_id
    List(&ID),                                                                 // stage_flows
    SOME_ID,                                                                   // case_sla
    SOME_ID,                                                                   // stage_sla
    Table(&ID, &FLOW),                                                         // flows
    Table(&Fields(&[ID, Unsigned]), &Fields(&[JSON, Text, JSON])),             // ended
    Table(&ID, &ASSIGNMENT),                                                   // assignments
    Table(&ID, &SLA),                                                          // slas
    Table(&ID, &CALL),                                                         // calls
    Table(&ID, &Fields(&[CAUSE, Text, Text, Text, Unsigned, TIME])),           // broken
    Table(&Fields(&[Text, ID]), &UNIT),                                        // listeners
    Table(&Fields(&[Text, ID]), &Fields(&[JSON, ACTOR])),                      // signals
    Table(&ID, &Fields(&[Text, JSON])),                                        // feed
    Flag,                                                                      // feeding
    Table(&ID, &Fields(&[Text, Text, TIME, ACTOR])),                           // attachments
    Table(&Text, &Fields(&[Unsigned, Text, Maybe(&Fields(&[Text, JSON]))])),   // children
    Fields(&[Unsigned, Unsigned, Unsigned]),                                   // child_counts
    Table(&Text, &DEPENDENCY),                                                 // dependencies
    Unsigned,                                                                  // outstanding
    Unsigned,                                                                  // dependency_count
    Maybe(&Fields(&[Text, PROGRESS])),                                         // blocked
    Table(&Text, &UNIT),                                                       // watchers
    REPORTING,                                                                 // reporting
    Maybe(&Fields(&[Text, List(&Fields(&[Text, TIME]))])),                     // lock
    Table(&Text, &UNIT),                                                       // parked
    Table(&SLOT, &Variants(&[&[], &[], &[CASE_LETTER]])),                      // agenda
    SOME_TIME,                                                                 // last_letter
    Table(&ID, &Variants(&[&[Letter], &[BIRTH]])),                             // outgoing
    Maybe(&RUN),                                                               // run
    Maybe(&Fields(&[TIME, Text])),                                             // retirement
    Byte,                                                                      // due_lanes
    Fields(&[Unsigned, Unsigned, Events]),                                     // history
]);

const CASE_LETTER: Shape = Variants(&[
    &[Text],                                                          // Watch
    &[Text],                                                          // Park
    &[],                                                              // Wake
    &[],                                                              // Enlist
    &[],                                                              // Start
    &[Text, Text, JSON],                                              // ChildResolved
    &[Text],                                                          // ChildReopened
    &[Text, Text],                                                    // DependencyResolved
    &[Fields(&[Text, SOME_TEXT, Flag])],                              // Cascade
    &[ID, Flag, Flag, JSON],                                          // WaitEnded
    &[ID, Text],                                                      // WaitImpossible
    &[Fields(&[Maybe(&CALLER), Text, Maybe(&PATH), JSON, Unsigned])], // RunFlow
    &[CALLER],                                                        // CancelFlow
    &[ID, ID, Variants(&[&[JSON], &[Text]])],                         // FlowEnded
    &[Text, JSON, ACTOR],                                             // Signal
    &[ID, Text, Variants(&[&[JSON], &[CALL_FAILURE]])],               // CallEnded
    &[OPERATION_ITEM, ACTOR, MEND],                                   // Operate
]);
const CALL_FAILURE: Shape = Fields(&[Text, Maybe(&Unsigned), JSON, Unsigned]);

pub(super) const EVENT: Shape = Variants(&[
    &[Signed, ACTOR],                    // Heading
    &[],                                 // Created
    &[Text, Text],                       // StatusChanged
    &[Text],                             // StageEntered
    &[Text],                             // StageSkipped
    &[Text],                             // Resolved
    &[],                                 // Reopened
    &[Text, Text, SOME_TEXT, SOME_TEXT], // AssignmentOpened
    &[Text, Text, Text],                 // ActionPerformed
    &[Text, Text],                       // WaitBegan
    &[Text, Text, Text],                 // WaitEnded
    &[Text, Text],                       // AssignmentCancelled
    &[Text, Text, SOME_TEXT, SOME_TEXT], // Reassigned
    &[TEXTS],                            // DataUpdated
    &[Text, Text, TIME, Unsigned],       // SlaEscalated
    &[Text],                             // SlaPaused
    &[Text],                             // SlaResumed
    &[Text, SOME_TIME, SOME_TIME],       // SlaRescheduled
    &[Text, Text, TIME],                 // TimerRescheduled
    &[Unsigned, Text],                   // ChildrenCreated
    &[Text, Text],                       // ChildResolved
    &[Text],                             // DependencyAdded
    &[Text],                             // DependencyRemoved
    &[Text, Text],                       // DependencySatisfied
    &[Text, Text],                       // DependencyFailed
    &[Text, Flag],                       // TicketRaised
    &[Text],                             // SignalReceived
    &[Text, Text],                       // CallStarted
    &[Text, Text],                       // CallSucceeded
    &[Text, Text, Text, Unsigned],       // CallFailed
    &[Text, Text],                       // StepBroke
    &[Text],                             // StepRetried
    &[Text],                             // StepSkipped
    &[TIME],                             // Locked
    &[Text],                             // Unlocked
    &[Text],                             // Attached
    &[Unsigned, Unsigned],               // Migrated
    &[Text, Text],                       // UrgencyNotAdded
]);

const FAMILY: Shape = Fields(&[
    Unsigned,
    Table(&Fields(&[Text, Text]), &Fields(&[Unsigned, List(&Fields(&[Text, Unsigned])), JSON])),
    Table(&Fields(&[Text, ID]), &Fields(&[TERMS, Unsigned, Fields(&[Unsigned, Unsigned, Unsigned]), Flag])),
    Table(&Fields(&[Text, Text, Text, ID]), &UNIT),
]);
/// Member, await, forget, recheck.
const FAMILY_LETTER: Shape = Variants(&[&[Text, Text, TEXTS, JSON], &[Text, ID, TERMS], &[Text, ID], &[Text, ID]]);

const TARGET: Shape = Variants(&[&[Text, MEND], &[Text]]);
const OPERATION: Shape = Fields(&[
    Text,
    Maybe(&ACTOR),
    TIME,
    SOME_TIME,
    Unsigned,
    Unsigned,
    Unsigned,
    Unsigned,
    Table(&Unsigned, &TARGET),
    Table(&Unsigned, &Fields(&[TARGET, Text])),
]);

const ORDER: Shape = Fields(&[Unsigned, Text, SOME_TEXT, SOME_TEXT, Flag, JSON, List(&REQUIREMENT), Fixed(8)]);
/// Planned, done, short.
const PLAN: Shape = Variants(&[
    &[Fields(&[ACTOR, Maybe(&Unsigned), List(&ORDER), Flag, Flag, SOME_TEXT])],
    &[Fields(&[Unsigned, Unsigned, TEXTS])],
    &[Text],
]);

const CONFIG: Shape = Fields(&[
    Unsigned,
    List(&Dropping(&TIME, &Fixed(16))),
    Map(&Text, &JSON),
    Map(&Text, &SOME_TEXT),
    TEXTS,
    Map(&Text, &TIME),
    SOME_TIME,
    Flag,
]);

const ROLES: Shape = List(&Variants(&[&[], &[], &[]]));
const MEMBER: Shape = Fields(&[Text, ROLES, Text, Unsigned, Text, TEXTS, TIME, TIME, Flag]);
const QUEUE_SAMPLE: Shape = Fields(&[Unsigned, Unsigned, Unsigned, Maybe(&Signed), Float]);

/// The row that says why a record was set aside.
pub(super) const NOTE: Shape = Fields(&[LANE, Text, Text, TIME]);

/// A piece of an export: heads, rows, mail, due times, strikes and index entries.
pub(super) const PIECE: Shape = List(&Variants(&[
    &[Text, Bytes],
    &[Text, Bytes, Bytes],
    &[Text, List(&Bytes)],
    &[Text, Text, TIME],
    &[Text, Unsigned],
    &[Bytes],
]));

/// The head of a kind of record.
pub(super) fn head(kind: &str) -> Option<Shape> {
    Some(match kind {
        "" => CASE,
        "index" => FAMILY,
        "call" => Fields(&[CALL_ORDER, Unsigned, Maybe(&Fields(&[TIME, Text]))]),
        "outbox" => Fields(&[List(&Letter)]),
        "plan" => PLAN,
        "operation" => OPERATION,
        "schedule" => Fields(&[Fields(&[Text, Text]), SOME_TIME]),
        "config" => CONFIG,
        "once" => UNIT,
        "reply" => Fields(&[Unsigned, Unsigned, Bytes]),
        "seal" => Variants(&[&[], &[]]),
        "numbers" | "breaker" => Fields(&[Unsigned]),
        "pace" => Fields(&[Signed]),
        "member" => Fields(&[MEMBER, Map(&Unsigned, &Unsigned)]),
        "samples" => Fields(&[TIME, Map(&Text, &Unsigned)]),
        _ => return None,
    })
}

/// The rows of a kind of record that are neither pages nor history.
pub(super) fn row(kind: &str) -> Option<Shape> {
    match kind {
        "config" => Some(Fields(&[Map(&Text, &Text)])),
        "samples" => Some(Fields(&[TIME, Map(&Text, &QUEUE_SAMPLE), Maybe(&Fields(&[Unsigned, Unsigned]))])),
        _ => None,
    }
}

/// A letter to a kind of record, with the time at which it was sent.
pub(super) fn letter(kind: &str) -> Option<Shape> {
    Some(match kind {
        "" => Fields(&[TIME, CASE_LETTER]),
        "index" => Fields(&[TIME, FAMILY_LETTER]),
        "call" => Fields(&[TIME, Variants(&[&[CALL_ORDER], &[]])]),
        "operation" => Fields(&[TIME, Fields(&[Unsigned, SOME_TEXT])]),
        "schedule" => Fields(&[TIME, Fields(&[Unsigned])]),
        _ => return None,
    })
}
