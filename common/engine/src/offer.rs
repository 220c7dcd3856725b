//! What an open assignment offers a person: its actions, its screen and its fields.

use casework_model::{Field, Form, Presentation, Screen, Shape, Step, Task, Template};

use crate::case::parts::{Assignment, Awaits, Offered};

pub(crate) const NEXT: &str = "next";
pub(crate) const BACK: &str = "back";

impl Assignment {
    /// Its step's task and the screen that it is on, unless it is a wait.
    pub fn task<'a>(&self, step: Option<&'a Step>) -> Option<(&'a Task, u32)> {
        match (&step?.shape, &self.awaits) {
            (Shape::Assignment(task), Awaits::Person { screen }) => Some((task, *screen)),
            _ => None,
        }
    }

    /// `None` if anything may be submitted.
    pub fn fields<'a>(&self, step: Option<&'a Step>) -> Option<&'a [Field]> {
        match self.task(step) {
            Some((Task { form: Form::Fields(fields), .. }, _)) => Some(fields),
            Some((task, screen)) => shown_screen(task, screen).map(|screen| &*screen.fields),
            None if let Shape::Wait(wait) = &step?.shape => wait.fields.as_deref(),
            None => None,
        }
    }

    /// What may be performed now; `next` and `back` count as primary.
    pub fn actions(&self, step: Option<&Step>) -> Offered {
        let mut offered = self.offered.as_deref().cloned().unwrap_or_else(|| {
            let (primary, local) = written_actions(step);
            let names = |actions: Option<&Template>| actions.and_then(Template::fixed_names).unwrap_or_default();
            Offered { primary: names(primary), local: names(local) }
        });
        if let Some((task, screen)) = self.task(step) {
            if shown_screen(task, screen + 1).is_some() {
                offered.primary = vec![NEXT.into()];
            }
            offered.primary.extend((screen > 0).then(|| BACK.into()));
        }
        offered
    }
}

/// A step's `actions` and `local_actions`.
pub(crate) fn written_actions(step: Option<&Step>) -> (Option<&Template>, Option<&Template>) {
    let primary =
        step.and_then(|step| if let Shape::Assignment(task) = &step.shape { Some(&task.actions) } else { None });
    (primary, step.and_then(presentation).and_then(|shown| shown.local_actions.as_ref()))
}

pub(crate) fn presentation(step: &Step) -> Option<&Presentation> {
    match &step.shape {
        Shape::Assignment(task) => Some(&task.presentation),
        Shape::Wait(wait) => Some(&wait.presentation),
        _ => None,
    }
}

pub(crate) fn shown_screen(task: &Task, screen: u32) -> Option<&Screen> {
    if let Form::Screens(screens) = &task.form { screens.get(screen as usize) } else { None }
}
