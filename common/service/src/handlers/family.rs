//! A family's dependency index reads its mail, and tells the cases whose waits that ends.

use async_trait::async_trait;
use casework_engine::paged::Record as _;
use casework_engine::{Family, FamilyLetter, Kind};

use super::job::{Handler, Job};
use crate::error::Result;
use crate::storage::{Changes, Due, Reading};

pub(super) struct Families;

#[async_trait]
impl Handler for Families {
    fn kind(&self) -> Kind<'static> {
        Kind::FAMILY
    }

    async fn run(&self, Job { record, lane, batch, cases }: Job<'_>) -> Result<Changes> {
        let (mail, now) = (record.letters::<FamilyLetter>()?, batch.now());
        if mail.is_empty() && record.head.is_none() {
            return Ok(record.keep(Due::on(lane, None)).into());
        }
        let turn = |family: Option<Family>| {
            let mut family = family.unwrap_or_default();
            let was_behind = family.is_behind();
            let letters = family.turn(if was_behind { &[] } else { &mail }, now, cases.reader.config.limits())?;
            Ok((letters, was_behind, Due::on(lane, (was_behind || family.is_behind()).then_some(now)), family.store()))
        };
        let mut reading = Reading::leased(batch, record);
        let (letters, was_behind, due, saved) = reading.look(turn).await?;
        let update = reading.record.save(saved, due);
        Ok(Changes::from(if was_behind { update } else { update.with_mail_read(lane, now) }).sending(letters))
    }
}
