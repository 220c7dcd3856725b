//! Workbaskets that are kept for teams.

use std::collections::{BTreeMap, BTreeSet};

use super::Compiler;
use super::values::literal_text;
use crate::grammar::{Section, WORKBASKET_RULES};
use crate::{App, Name, Shape, Workbasket, normalize};

impl Compiler<'_> {
    pub(super) fn workbaskets(&mut self) -> BTreeMap<Name, Workbasket> {
        let normal = |name: &Name| Name::from(&*normalize(name));
        let mut workbaskets = BTreeMap::new();
        for (name, node) in self.written(Section::Workbaskets) {
            let fields = self.record(&node, &WORKBASKET_RULES);
            // Elsewhere a key with no value counts as absent, which here would open the workbasket to all.
            if let Some(blank) = fields.entries.iter().find(|entry| entry.value.is_null()) {
                self.refuse(blank.at, "expected teams, or `[]` for none, in `teams`, found nothing");
            }
            let teams = fields.get("teams").map(|_| self.fixed_list(&fields, "teams").iter().map(normal).collect());
            if workbaskets.insert(normal(&name), Workbasket { teams }).is_some() {
                self.refuse(&node, format!("the workbasket `{}` is defined twice, in two spellings", normal(&name)));
            }
        }
        workbaskets
    }

    /// A workbasket that is not declared is open to all, so a slip in its name gives its tasks away.
    pub(super) fn review_workbaskets(&mut self, app: &App) {
        let routings = app.flows.iter().flat_map(|flow| &flow.steps).filter_map(|step| match &step.shape {
            Shape::Assignment(task) => Some(&task.presentation.routing),
            Shape::Wait(wait) => Some(&wait.presentation.routing),
            Shape::Reassign(routing) => Some(routing),
            _ => None,
        });
        let used: BTreeSet<_> =
            routings.filter_map(|routing| literal_text(routing.workbasket.as_ref()?)).map(normalize).collect();
        let open = Vec::from_iter(used.iter().filter(|name| !app.unpinned.workbaskets.contains_key(&***name)));
        for (name, (key, _)) in self.declared[Section::Workbaskets as usize].clone() {
            let is_unused = !used.contains(&*normalize(&name));
            if let Some(near) = is_unused.then(|| self.closest(&name, open.iter().map(|name| &***name))).flatten() {
                let message =
                    format!("no step names the workbasket `{name}`, but one names `{near}`, which is open to all");
                self.warn(&key, message, Some(near));
            }
        }
    }
}
