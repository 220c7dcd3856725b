//! One partition's heads, rows, mailboxes and strikes.

use std::collections::BTreeMap;

use bytes::Bytes;

use super::effects::{Effects, Key, Value};
use super::values::Values;
use crate::{LeaseRequest, Loaded, Read, RecordId, RowKey};

/// Change these through the methods only, which tell the disk.
#[derive(Default)]
pub(super) struct Records {
    pub heads_and_rows: Values,
    /// Mail by number, oldest first. No mailbox is empty.
    pub mail: BTreeMap<RecordId, BTreeMap<u64, Bytes>>,
    /// None is 0.
    pub strikes: BTreeMap<RecordId, u32>,
}

impl Records {
    pub fn read(&self, read: &Read) -> Option<Bytes> {
        self.heads_and_rows.get(&match read {
            Read::Head(id) => Key::Head(id.clone()),
            Read::Row(id, key) => Key::Row(id.clone(), key.clone()),
        })
    }

    pub fn read_some(&self, reads: &[Read], byte_limit: u32) -> Vec<Option<Bytes>> {
        let mut bytes = 0;
        let fits = |answer: &Option<Bytes>| {
            bytes += answer.as_ref().map_or(0, Bytes::len);
            bytes <= byte_limit as usize
        };
        reads.iter().map(|read| self.read(read)).take_while(fits).collect()
    }

    /// With `may_stop`, only the first of the records, as far as the request's byte limit goes.
    pub fn load(&self, ids: &[RecordId], request: &LeaseRequest, may_stop: bool) -> Vec<Loaded> {
        let (mut records, mut bytes, byte_limit) = (Vec::with_capacity(ids.len()), 0, request.byte_limit as usize);
        for id in ids {
            let (head, mailbox, mut mail) = (self.read(&Read::Head(id.clone())), self.mail.get(id), Vec::new());
            bytes += head.as_ref().map_or(0, Bytes::len);
            for body in mailbox.into_iter().flat_map(BTreeMap::values).take(request.mail_limit as usize) {
                if mail.len() >= 2 && bytes >= byte_limit {
                    break;
                }
                bytes += body.len();
                mail.push(body.clone());
            }
            let more_mail = mail.len() < mailbox.map_or(0, BTreeMap::len);
            let strikes = self.strikes.get(id).copied().unwrap_or(0);
            records.push(Loaded { id: id.clone(), head, mail, more_mail, strikes });
            if may_stop && bytes >= byte_limit {
                break;
            }
        }
        records
    }

    pub fn set_head(&mut self, id: &RecordId, value: Option<&Bytes>, effects: &mut Effects) {
        self.heads_and_rows.set(Key::Head(id.clone()), value.cloned(), effects);
    }

    pub fn set_row(&mut self, id: &RecordId, key: &RowKey, value: Option<&Bytes>, effects: &mut Effects) {
        self.heads_and_rows.set(Key::Row(id.clone(), key.clone()), value.cloned(), effects);
    }

    pub fn set_strikes(&mut self, id: &RecordId, count: u32, effects: &mut Effects) {
        let old = if count == 0 { self.strikes.remove(id) } else { self.strikes.insert(id.clone(), count) };
        if old.unwrap_or(0) != count {
            effects.persist(|| (Key::Strikes(id.clone()), (count > 0).then_some(Value::Count(count.into()))));
        }
    }

    pub fn append_mail(&mut self, id: &RecordId, body: &Bytes, effects: &mut Effects) {
        let number = self.mail.get(id).and_then(BTreeMap::last_key_value).map_or(0, |(last, _)| last + 1);
        self.set_mail(id, number, body, effects);
    }

    pub fn set_mail(&mut self, id: &RecordId, number: u64, body: &Bytes, effects: &mut Effects) {
        effects.persist(|| (Key::Mail(id.clone(), number), Some(Value::Bytes(body.clone()))));
        self.mail.entry(id.clone()).or_default().insert(number, body.clone());
    }

    /// Drops the oldest mail, and returns whether any remains.
    pub fn consume(&mut self, id: &RecordId, count: u32, effects: &mut Effects) -> bool {
        let Some(mailbox) = self.mail.get_mut(id) else { return false };
        for (number, _) in std::iter::from_fn(|| mailbox.pop_first()).take(count as usize) {
            effects.persist(|| (Key::Mail(id.clone(), number), None));
        }
        let remains = !mailbox.is_empty();
        if !remains {
            self.mail.remove(id);
        }
        remains
    }
}
