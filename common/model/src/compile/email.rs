//! Actions that send email, and the calls of them.

use super::Compiler;
use super::actions::check_url;
use super::fields::{Fields, alternatives};
use super::values::literal_text;
use crate::{App, Node, Shape, Smtp};

const REQUIRED: [&str; 3] = ["to", "subject", "text"];
const OPTIONAL: [&str; 2] = ["cc", "html"];

impl Compiler<'_> {
    pub(super) fn smtp(&mut self, action: &Fields) -> Option<Smtp> {
        self.only_with(action, "from", action.get("smtp").is_some(), "`smtp`");
        self.only_with(action, "smtp", action.get("from").is_some(), "`from`");
        if let Some(smtp) = action.entry("smtp").filter(|_| action.get("url").is_some()) {
            self.refuse(smtp.at, "expected either `url` or `smtp`, found both");
        }
        let has_address = |text: &str| match text.contains('@') {
            true => Ok(()),
            false => Err("expected an email address, such as `Bank <help@bank.example>`, found no `@`".into()),
        };
        let url = self.configured(action.get("smtp")?, |text| check_url(text, "smtp"));
        Some(Smtp { from: self.configured(action.get("from")?, has_address)?, url: url? })
    }

    /// An `input` that is one expression is checked when it is sent.
    pub(super) fn review_emails(&mut self, app: &App) {
        let sends_email = |name| app.unpinned.actions.get(name).is_some_and(|action| action.smtp.is_some());
        for flow in &app.flows {
            for (position, step) in flow.steps.iter().enumerate() {
                if let Shape::Call(call) = &step.shape
                    && literal_text(&call.action).is_some_and(sends_email)
                    && let Some(written) = self.written_step(flow, position)
                {
                    self.review_email(written.get("call").unwrap_or(&written));
                }
            }
        }
    }

    fn review_email(&mut self, call: &Node) {
        let input = call.get("input");
        let Some(entries) = input.map_or(Some(&[][..]), Node::entries) else { return };
        let known = || REQUIRED.into_iter().chain(OPTIONAL);
        for (key, _) in entries.iter().filter(|(key, _)| known().all(|known| known != key.key())) {
            self.refuse(key, format!("expected {} in an email, found `{}`", alternatives(known()), key.key()));
        }
        for key in REQUIRED.into_iter().filter(|key| entries.iter().all(|(written, _)| written.key() != *key)) {
            self.refuse(input.unwrap_or(call), format!("expected the `input` of an email to have `{key}`, found none"));
        }
    }
}
