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

    async fn run(&self, Job { record, lane, batch, .. }: Job<'_>) -> Result<Changes> {
        let (mail, now, due) = (record.letters::<FamilyLetter>()?, batch.now(), Due::on(lane, None));
        if mail.is_empty() {
            return Ok(record.keep(due).into());
        }
        let turn = |family: Option<Family>| {
            let mut family = family.unwrap_or_default();
            Ok((family.turn(&mail, now)?, family.store()))
        };
        let mut reading = Reading::leased(batch, record);
        let (letters, saved) = reading.look(turn).await?;
        Ok(Changes::from(reading.record.save(saved, due).with_mail_read(lane, now)).sending(letters))
    }
}
