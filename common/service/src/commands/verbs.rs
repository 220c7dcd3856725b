//! Verbs on one case.

use casework_engine::view::CaseView;
use casework_engine::{Case, Command, Context, Halt, Instruction, Requirement, Verb};

use crate::caller::Caller;
use crate::cases::CaseWriter;
use crate::cases::drive::drive;
use crate::error::{Result, case_id, invalid};

/// Applies a verb, and returns the case as that left it.
pub async fn apply(
    writer: &CaseWriter,
    caller: &Caller,
    id: &str,
    revision: Option<u64>,
    verb: Verb,
) -> Result<CaseView> {
    apply_and(writer, caller, id, revision, verb, |case, cx| case.view(cx)).await
}

/// Applies a verb and returns only the revision, at a cost that does not grow with the case.
pub async fn apply_quietly(
    writer: &CaseWriter,
    caller: &Caller,
    id: &str,
    revision: Option<u64>,
    verb: Verb,
) -> Result<u64> {
    apply_and(writer, caller, id, revision, verb, |case, _| Ok(case.revision())).await
}

async fn apply_and<T>(
    writer: &CaseWriter,
    caller: &Caller,
    id: &str,
    revision: Option<u64>,
    verb: Verb,
    look: impl Fn(Case, &Context) -> Result<T, Halt>,
) -> Result<T> {
    let id = case_id(id)?;
    if caller.is_repeat {
        return writer.reader.one(&id, look).await;
    }
    let added: Vec<Requirement> = if let Verb::Dependencies { add, .. } = &verb { add.clone() } else { Vec::new() };
    let look = |case: Case, cx: &Context| {
        for Requirement { case: dependency, .. } in &added {
            if !case.depends_on(dependency)? {
                let detail = format!(
                    "depending on {dependency} forms a cycle with a dependency that was added at the same time"
                );
                return Ok(Err(invalid(detail)));
            }
        }
        look(case, cx).map(Ok)
    };
    let command = Instruction::Command(Command { actor: caller.actor.clone(), revision, verb });
    drive(writer, &id, Some(caller), Some(&command), look).await?
}
