//! Values in an application: literals, CEL expressions, and paths into JSON.
//!
//! The `cel` crate parses expressions and supplies their function library. They are evaluated here, over borrowed
//! JSON, because the language needs what its interpreter lacks: exact decimal numbers, times that mix with
//! text, maps with an order, a cost limit that covers sizes, and no copy of a case's data.

mod budget;
mod decimal;
mod eval;
mod exact;
mod expr;
mod functions;
mod json;
mod library;
mod lists;
mod lower;
mod numbers;
mod operators;
mod path;
mod pattern;
mod scope;
pub mod search;
mod template;
#[cfg(test)]
mod tests;
mod text;
mod tree;
mod val;

pub use budget::with_allowance;
pub use decimal::Decimal;
pub use exact::{
    canonical, check_json_text, check_key, check_storable, double_text, lasting_text, number_text, respelt,
};
pub use expr::{EvalError, Expr, ExprError};
pub use json::{depth, get_at, merge_patch, set_at};
pub use path::{Path, Root, Segment};
pub(crate) use scope::NO_PEOPLE;
pub use scope::{Scope, Var};
pub use template::Template;
pub use text::{Json, Lean, structure_bytes};

/// The start of a text that may be of any length, for a message.
fn clipped(text: &str, chars: usize) -> String {
    match text.char_indices().nth(chars) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}
