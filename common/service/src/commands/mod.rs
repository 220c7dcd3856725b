//! Commands: all that users can change.

mod clock;
mod deploy;
mod next_task;
mod once;
mod operations;
mod people;
mod rivals;
mod settings;
mod signals;
mod verbs;

pub use clock::{ClockMove, move_clock, start_manual_clock, use_real_clock, wait_until_idle};
pub use deploy::{Deployed, deploy};
pub use next_task::TaskGiver;
pub use once::once;
pub use operations::{Bulk, Precautions, Started, bulk, cancel, migrate, recalculate, retain, retry, skip};
pub use people::{MOST_PEOPLE, NewPerson, PeopleChanged, change_people, remove_person, set_person};
pub use settings::{set_paused, set_rate, set_setting};
pub use signals::{NewSignal, OrCreate, send_signals};
pub use verbs::{apply, apply_quietly};

pub use crate::cases::create::{create, create_batch};
pub use crate::cases::file_transfer::{delete_file, upload};
pub use crate::cases::redact::{Redacted, redact};
pub use crate::cases::remove::purge::purge;
pub use crate::cases::reply::StoredReply;
