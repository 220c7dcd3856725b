//! Walks an expression's tree.

use std::borrow::Cow;
use std::cell::OnceCell;

use indexmap::IndexMap;
use serde_json::Value;

use super::budget::{Budget, ELEMENT, Outcome};
use super::tree::{Access, Element, Loop, LoopKind, Node};
use super::val::{List, Val};
use super::{Scope, Var, clipped};
use crate::suggest;

/// Wording an error is work too, and a loop can swallow any number of them.
const ERROR_STEPS: usize = 100;
/// No author sees this error, as the scope fetches the person and evaluates again.
pub(super) const UNFETCHED: &str = "a person has yet to be fetched";
const MAX_KEYS_TO_SUGGEST_FROM: usize = 100;

/// The value, and the steps that it took to copy it out.
pub(super) fn run(tree: &Node, scope: &dyn Scope, budget: &Budget) -> Outcome<(Value, usize)> {
    with_value(tree, scope, budget, |value| {
        let before = budget.left();
        Ok((value.to_json(budget)?, before - budget.left()))
    })
}

pub(super) fn with_value<T>(
    tree: &Node,
    scope: &dyn Scope,
    budget: &Budget,
    read: impl FnOnce(&Val) -> Outcome<T>,
) -> Outcome<T> {
    let fetched = Default::default();
    read(&Evaluation { scope, budget, fetched: &fetched }.eval(tree, None)?)
}

/// One evaluation. Values borrow for `'a`, from the tree and from what was fetched from a scope that lives for `'s`.
pub(super) struct Evaluation<'a, 's> {
    pub scope: &'s dyn Scope,
    pub budget: &'a Budget,
    fetched: &'a [OnceCell<Cow<'s, Value>>; Var::ALL.len()],
}

/// The innermost variable that a macro has bound.
struct Binding<'b, 'a> {
    value: Val<'a>,
    outer: Locals<'b, 'a>,
}

type Locals<'b, 'a> = Option<&'b Binding<'b, 'a>>;

impl<'a> Evaluation<'a, '_> {
    fn eval(&self, node: &'a Node, locals: Locals<'_, 'a>) -> Outcome<Val<'a>> {
        self.budget.spend(1)?;
        match node {
            Node::Literal(value) => Ok(value.into()),
            Node::Bytes(bytes) => Ok(Val::Bytes(bytes.clone())),
            Node::Type(name) => Ok(Val::Type(name)),
            Node::Duration(duration) => Ok(Val::Duration(duration)),
            Node::Pattern(pattern) => Ok(Val::Pattern(pattern)),
            Node::Var(Var::Now) => Ok(Val::Time(self.scope.now())),
            Node::Var(var) => Ok(self.fetched[*var as usize].get_or_init(|| self.scope.get(*var)).as_ref().into()),
            Node::Local { hops, name } => {
                let binding = std::iter::successors(locals, |binding| binding.outer).nth(*hops);
                binding.map(|binding| binding.value.clone()).ok_or_else(|| format!("`{name}` has no value"))
            }
            Node::Access { from, key, mode } => self.access(from, key, *mode, locals),
            Node::List(items) => self.list(items, locals),
            Node::Map(entries) => self.map(entries, locals),
            Node::Not(value) => self.test(value, locals).map(|flag| Val::Bool(!flag)),
            Node::Negate(value) => self.negate(&self.eval(value, locals)?),
            Node::Logic { decisive, sides } => self.search(*decisive, sides.iter().map(|side| self.test(side, locals))),
            Node::Binary(operator, sides) => {
                self.binary(*operator, &self.eval(&sides[0], locals)?, &self.eval(&sides[1], locals)?)
            }
            Node::Choice(parts) => self.eval(&parts[if self.test(&parts[0], locals)? { 1 } else { 2 }], locals),
            Node::Bind(parts) => {
                self.eval(&parts[1], Some(&Binding { value: self.eval(&parts[0], locals)?, outer: locals }))
            }
            Node::Loop(each) => self.each(each, locals),
            Node::Call(function, args) => {
                let args = args.iter().map(|arg| self.eval(arg, locals)).collect::<Outcome<Vec<_>>>()?;
                self.call(function, args)
            }
        }
    }

    fn test(&self, node: &'a Node, locals: Locals<'_, 'a>) -> Outcome<bool> {
        match self.eval(node, locals)? {
            Val::Bool(flag) => Ok(flag),
            other => Err(mismatch(node, &other, "true or false")),
        }
    }

    /// CEL's logic: one decisive answer settles the matter, even if others fail.
    fn search(&self, decisive: bool, answers: impl Iterator<Item = Outcome<bool>>) -> Outcome<Val<'a>> {
        let mut result = Ok(Val::Bool(!decisive));
        for answer in answers {
            match answer {
                Ok(answer) if answer == decisive => return Ok(Val::Bool(decisive)),
                Ok(_) => {}
                Err(error) => {
                    self.budget.spend(ERROR_STEPS)?;
                    result = result.and(Err(error));
                }
            }
        }
        result
    }

    fn access(&self, from: &'a Node, key: &'a Node, mode: Access, locals: Locals<'_, 'a>) -> Outcome<Val<'a>> {
        // After `.?`, the rest of a chain is optional too.
        let (container, mode) = match self.eval(from, locals)? {
            Val::Optional(inner) => (
                inner.map_or(Val::Null, |inner| inner.content.clone()),
                if mode == Access::Test { mode } else { Access::Optional },
            ),
            container => (container, mode),
        };
        let key = self.eval(key, locals)?;
        let found = match (&container, &key) {
            (Val::Map(map), key) => map.get(&self.key(key)?),
            (Val::List(list), Val::Int(_) | Val::Decimal(_)) => {
                let index = key.whole("a whole number as an index", self.budget)?;
                usize::try_from(index).ok().and_then(|index| list.get(index))
            }
            (Val::Null, _) => None,
            _ => return Err(self.absent(from, &container, &key)),
        };
        match mode {
            Access::Required => found.ok_or_else(|| self.absent(from, &container, &key)),
            Access::Optional => Val::optional(found),
            Access::Test => Ok(Val::Bool(found.is_some())),
        }
    }

    #[cold]
    fn absent(&self, from: &Node, container: &Val, key: &Val) -> String {
        let name = from.name();
        match (container, key) {
            (Val::Map(map), key) => {
                let key = self.key(key).map(|key| clipped(&key, 60)).unwrap_or_default();
                let keys = map.entries().take(MAX_KEYS_TO_SUGGEST_FROM);
                let keys: Vec<_> = keys.map(|(key, _)| clipped(&key, 60)).collect();
                if let Err(error) = self.budget.spend(keys.len() * (10 + key.len())) {
                    return error;
                }
                let hint =
                    suggest(&key, keys.iter().map(String::as_str)).map(|key| format!(" (did you mean {key:?}?)"));
                format!("{} has no field {key:?}{}", name.as_deref().unwrap_or("the map"), hint.unwrap_or_default())
            }
            (Val::List(list), Val::Int(_) | Val::Decimal(_)) => {
                let index = self.key(key).map(|index| index.to_string()).unwrap_or_default();
                format!("{} has no element {index}: its size is {}", name.as_deref().unwrap_or("the list"), list.len())
            }
            (_, Val::Text(field)) => {
                mismatch(from, container, &format!("a map with the field {:?}", clipped(field, 60)))
            }
            (Val::List(_), key) => key.unexpected("a whole number as an index"),
            _ => mismatch(from, container, "a list or a map"),
        }
    }

    fn element(&self, element: &'a Element, locals: Locals<'_, 'a>) -> Outcome<Option<Val<'a>>> {
        self.budget.spend(ELEMENT)?;
        match self.eval(&element.value, locals)? {
            Val::Optional(inner) if element.optional => Ok(inner.map(|inner| inner.content.clone())),
            other if element.optional => Err(other.unexpected("an optional value after `?`")),
            value => Ok(Some(value)),
        }
    }

    fn list(&self, items: &'a [Element], locals: Locals<'_, 'a>) -> Outcome<Val<'a>> {
        let mut list = Vec::with_capacity(items.len());
        for item in items {
            list.extend(self.element(item, locals)?);
        }
        Val::list(list)
    }

    fn map(&self, entries: &'a [(Node, Element)], locals: Locals<'_, 'a>) -> Outcome<Val<'a>> {
        let mut map = IndexMap::with_capacity(entries.len());
        for (key, value) in entries {
            let given = self.eval(key, locals)?;
            let key = self.key(&given)?;
            if map.contains_key(&key) {
                return Err(format!("expected each key of a map once, found {:?} twice", clipped(&key, 60)));
            }
            map.extend(self.element(value, locals)?.map(|value| (key, (given, value))));
        }
        Val::map(map)
    }

    /// What a macro runs over: a list's elements, or a map's keys in sorted order. Keys of several kinds are
    /// sorted by their text.
    fn range(&self, over: &'a Node, locals: Locals<'_, 'a>) -> Outcome<List<'a>> {
        match self.eval(over, locals)? {
            Val::List(list) => Ok(list),
            Val::Map(map) => {
                let keys = map.keys();
                let are_numbers = keys.iter().all(Val::is_number);
                let by =
                    if are_numbers { keys.clone() } else { map.entries().map(|(key, _)| Val::Text(key)).collect() };
                List::build(self.sorted(keys, &by)?)
            }
            other => Err(mismatch(over, &other, "a list or a map")),
        }
    }

    fn each(&self, each: &'a Loop, locals: Locals<'_, 'a>) -> Outcome<Val<'a>> {
        let range = self.range(&each.over, locals)?;
        let bindings = range.iter().map(|value| Binding { value, outer: locals });
        match &each.kind {
            LoopKind::Search { decisive, test } => {
                self.search(*decisive, bindings.map(|binding| self.test(test, Some(&binding))))
            }
            LoopKind::ExistsOne(test) => {
                let mut count = 0;
                self.through(bindings, |binding| {
                    self.test(test, Some(binding)).map(|holds| count += usize::from(holds))
                })?;
                Ok(Val::Bool(count == 1))
            }
            LoopKind::Collect { test, value } => {
                let mut list = Vec::new();
                self.through(bindings, |binding| {
                    if test.as_ref().map_or(Ok(true), |test| self.test(test, Some(binding)))? {
                        self.budget.spend(ELEMENT)?;
                        list.push(self.eval(value, Some(binding))?);
                    }
                    Ok(())
                })?;
                Val::list(list)
            }
        }
    }

    /// It stops at an error, but goes on past a person who has yet to be fetched, so that the scope hears of them all at once.
    fn through<T>(&self, items: impl Iterator<Item = T>, mut visit: impl FnMut(&T) -> Outcome<()>) -> Outcome<()> {
        let mut result = Ok(());
        for item in items {
            match visit(&item) {
                Err(error) if error == UNFETCHED => result = Err(error),
                visited => visited?,
            }
        }
        result
    }
}

#[cold]
fn mismatch(node: &Node, found: &Val, wanted: &str) -> String {
    found.unexpected(&node.name().map_or_else(|| wanted.to_owned(), |name| format!("{name} to be {wanted}")))
}
