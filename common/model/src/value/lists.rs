//! The functions over lists. The `cel` crate's own would make doubles of the numbers in them.

use std::cmp::Ordering;
use std::collections::HashSet;

use super::budget::{ELEMENT, Outcome};
use super::eval::Evaluation;
use super::val::{List, Val};

impl<'a> Evaluation<'a, '_> {
    /// `None` if no function of this name takes such arguments.
    pub fn on_list(&self, name: &str, list: &List<'a>, args: &[Val<'a>]) -> Outcome<Option<Val<'a>>> {
        let count = |value: &Val| {
            let wanted = "a whole number that is not negative";
            usize::try_from(value.whole(wanted, self.budget)?).map_err(|_| value.unexpected(wanted))
        };
        Ok(Some(match (name, args) {
            ("contains", [wanted]) => Val::Bool(self.is_among(wanted, list.iter())?),
            ("reverse", []) => self.pick(list, (0..list.len()).rev())?,
            ("slice", [start, end]) => {
                let (start, end, size) = (count(start)?, count(end)?, list.len());
                if start > end || end > size {
                    return Err(format!("expected a slice within a list of {size}, found {start} to {end}"));
                }
                self.pick(list, start..end)?
            }
            ("flatten", levels) => {
                let mut flat = Vec::new();
                self.flatten(list, levels.first().map_or(Ok(1), count)?, &mut flat)?;
                Val::list(flat)?
            }
            ("sets.intersects", [Val::List(other)]) => Val::Bool(self.has_one(list, other, true)?),
            ("sets.contains", [Val::List(other)]) => Val::Bool(!self.has_one(other, list, false)?),
            ("sets.equivalent", [Val::List(other)]) => {
                Val::Bool(!self.has_one(other, list, false)? && !self.has_one(list, other, false)?)
            }
            _ => return Ok(None),
        }))
    }

    fn pick(&self, list: &List<'a>, places: impl ExactSizeIterator<Item = usize>) -> Outcome<Val<'a>> {
        self.budget.spend(places.len() * ELEMENT)?;
        Val::list(places.filter_map(|place| list.get(place)).collect())
    }

    fn flatten(&self, list: &List<'a>, levels: usize, flat: &mut Vec<Val<'a>>) -> Outcome<()> {
        self.budget.spend(list.len() * ELEMENT)?;
        for item in list.iter() {
            match item {
                Val::List(inner) if levels > 0 => self.flatten(&inner, levels - 1, flat)?,
                item => flat.push(item),
            }
        }
        Ok(())
    }

    /// Whether the list has an element that is in `other`, or one that is not.
    fn has_one(&self, list: &List<'a>, other: &List<'a>, is_in_other: bool) -> Outcome<bool> {
        for item in list.iter() {
            self.budget.spend(1)?;
            if self.is_among(&item, other.iter())? == is_in_other {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The items in the order of their keys; ties stay as they are.
    pub fn sorted(&self, items: Vec<Val<'a>>, keys: &[Val<'a>]) -> Outcome<Vec<Val<'a>>> {
        self.budget.spend(keys.len() * ELEMENT)?;
        let passes = keys.len().max(2).ilog2() as usize;
        if keys.iter().all(Val::is_number) && keys.iter().any(|key| matches!(key, Val::Decimal(_))) {
            let keys = keys.iter().map(|key| key.decimal(self.budget)).collect::<Outcome<Vec<_>>>()?;
            self.budget.spend(passes * keys.iter().map(|key| 1 + key.width() / 16).sum::<usize>())?;
            return Ok(in_order(items, &keys, Ord::cmp));
        }
        // Sorting may panic unless the order is total, so it must neither fail halfway nor read texts as times.
        for key in keys {
            self.order(&keys[0], key)?;
            if matches!(key, Val::Text(_)) != matches!(keys[0], Val::Text(_)) {
                return Err(format!("cannot sort {} with {}", keys[0].describe(), key.describe()));
            }
            let bytes = if matches!(key, Val::Text(_) | Val::Bytes(_)) { self.size(key)? } else { 0 };
            self.budget.spend(passes * (1 + bytes / 64))?;
        }
        Ok(in_order(items, keys, |a, b| a.cmp_alike(b).unwrap_or(Ordering::Equal)))
    }

    pub fn distinct(&self, list: &List<'a>) -> Outcome<Val<'a>> {
        let (mut kept, mut others) = (Vec::new(), Vec::new());
        let (mut texts, mut numbers) = (HashSet::new(), HashSet::new());
        for item in list.iter() {
            self.budget.spend(ELEMENT)?;
            let is_new = match &item {
                Val::Text(_) => texts.insert(self.key(&item)?),
                Val::Int(_) | Val::Decimal(_) => numbers.insert(self.key(&item)?),
                _ if self.is_among(&item, others.iter().cloned())? => false,
                _ => {
                    others.push(item.clone());
                    true
                }
            };
            kept.extend(is_new.then_some(item));
        }
        Val::list(kept)
    }
}

fn in_order<T, K>(items: Vec<T>, keys: &[K], order: impl Fn(&K, &K) -> Ordering) -> Vec<T> {
    let mut pairs: Vec<_> = keys.iter().zip(items).collect();
    pairs.sort_by(|(a, _), (b, _)| order(a, b));
    pairs.into_iter().map(|(_, item)| item).collect()
}
