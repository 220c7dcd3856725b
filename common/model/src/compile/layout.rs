//! Laying a flow's steps out in one list, with their ids. A loop's steps stand between its start and its end, and
//! those of an `exclusive` block follow its step.

use std::collections::HashMap;

use super::Compiler;
use super::fields::{Entry, Fields, elements};
use super::scope::Scope;
use super::values::stand_in;
use crate::grammar::{EXCLUSIVE, LOOP, STEP, is_shape};
use crate::{Name, Node, Shape, Step};

#[derive(Default)]
pub(super) struct Layout<'n> {
    pub slots: Vec<Slot<'n>>,
    /// By id. A loop's id gives its start.
    pub positions: HashMap<Name, usize>,
}

/// One step of the compiled flow.
pub(super) struct Slot<'n> {
    pub at: &'n Node,
    pub id: Name,
    pub part: Part<'n>,
}

pub(super) enum Part<'n> {
    Step { fields: Fields<'n>, shape: Option<Entry<'n>> },
    LoopStart { fields: Fields<'n>, end: usize, tests_first: bool },
    LoopEnd { start: usize, test: Option<Entry<'n>> },
    Exclusive { fields: Fields<'n>, shape: Entry<'n>, block: Fields<'n>, last: usize },
}

impl Compiler<'_> {
    /// Default ids begin with `prefix`, so a change inside a loop or a block renames no step outside it.
    pub(super) fn lay_out<'n>(&mut self, steps: &'n [Node], prefix: &str, layout: &mut Layout<'n>) {
        for (at, number) in steps.iter().zip(1..) {
            let fields = self.record(at, &STEP);
            let shape = self.shape_key(&fields);
            let default = || format!("{prefix}{}-{number}", shape.map_or("step", |shape| shape.key.name)).into();
            let (id, start) = (self.fixed(&fields, "id").unwrap_or_else(default), layout.slots.len());
            if let Some(first) = layout.positions.insert(id.clone(), start) {
                let place = |step: &'n Node| step.get("id").unwrap_or(step);
                let first = place(layout.slots[first].at).place();
                self.refuse(place(at), format!("the step id `{id}` is defined twice: here and at {first}"));
            }
            if let Some(shape) = shape.filter(|shape| shape.key.name == "exclusive") {
                let (block, prefix) = (self.record(shape.value, &EXCLUSIVE), format!("{id}."));
                let inner = block.get("steps").map(elements).unwrap_or_default();
                layout.slots.push(Slot { at, id, part: Part::Exclusive { fields, shape, block, last: start } });
                self.lay_out(inner, &prefix, layout);
                let count = layout.slots.len();
                if let Part::Exclusive { last, .. } = &mut layout.slots[start].part {
                    *last = count - 1;
                }
                continue;
            }
            let Some(shape) = shape.filter(|shape| shape.key.name == "loop") else {
                layout.slots.push(Slot { at, id, part: Part::Step { fields, shape } });
                continue;
            };
            let inner = self.record(shape.value, &LOOP);
            let test = self.exactly_one(&inner, &["while", "until"]);
            let tests_first = test.is_some_and(|test| test.key.name == "while");
            layout.slots.push(Slot { at, id: id.clone(), part: Part::LoopStart { fields, end: start, tests_first } });
            self.lay_out(inner.get("steps").map(elements).unwrap_or_default(), &format!("{id}."), layout);
            let last = layout.slots.len();
            if let Part::LoopStart { end, .. } = &mut layout.slots[start].part {
                *end = last;
            }
            layout.slots.push(Slot { at, id, part: Part::LoopEnd { start, test } });
        }
    }

    /// A shape counts even with no value, as in `assignment:`.
    fn shape_key<'n>(&mut self, fields: &Fields<'n>) -> Option<Entry<'n>> {
        let mut shapes = fields.entries.iter().filter(|entry| is_shape(entry.key.name));
        let first = *shapes.next()?;
        for other in shapes {
            let (first, second) = (first.key.name, other.key.name);
            let message = format!("expected one shape in a step, found `{first}` and `{second}`; make two steps");
            self.not_understood(other.at, message, None);
        }
        Some(first)
    }

    /// `around` has the steps of the blocks that this one lies in.
    pub(super) fn exclusive(
        &mut self,
        shape: Entry,
        block: &Fields,
        last: usize,
        around: &[&Step],
        scope: Scope,
    ) -> Shape {
        self.check_may_wait(shape, scope);
        let Some(key) = self.shared_key(block, scope) else { return Shape::Exclusive { key: stand_in(), last } };
        let has_it = |outer: &&&Step| matches!(&outer.shape, Shape::Exclusive { key: held, .. } if key.literal().is_some() && held.literal() == key.literal());
        if let Some((outer, at)) = around.iter().find(has_it).zip(block.get("key")) {
            self.require(format!("a key that the flow does not hold already in the block `{}`", outer.id), at);
        }
        Shape::Exclusive { key, last }
    }

    pub(super) fn loop_end(&mut self, start: usize, test: Entry, scope: Scope) -> Shape {
        let condition = self.template(test.value, test.key.kind, scope);
        Shape::LoopEnd { start, condition, repeats_if: test.key.name == "while" }
    }
}
