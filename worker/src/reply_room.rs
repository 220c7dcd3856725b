//! The memory that an action's reply takes, from its first large chunk until it is stored.

use casework_service::room::{self, Pool, Taken};

use crate::attempt::ActionError;

/// A reply that is no longer than this takes no room while it waits to be stored, among thousands.
const TINY: usize = 2 << 10;

pub(crate) struct ReplyRoom {
    replies: Pool,
    text: Option<Taken>,
    parsed: Option<Taken>,
}

impl ReplyRoom {
    pub fn new(replies: Pool) -> Self {
        Self { replies, text: None, parsed: None }
    }

    /// Waits, the first time, for room for a reply of this many bytes.
    pub async fn reserve(&mut self, bytes: usize) -> Result<(), ActionError> {
        if self.text.is_none() {
            self.text = Some(self.replies.take(bytes).await.map_err(ActionError::retryable)?);
        }
        Ok(())
    }

    /// Waits until the reply may be parsed. Nothing may be awaited from then until [`keep`](Self::keep).
    pub async fn parse(&mut self, bytes: usize) -> Result<(), ActionError> {
        self.parsed = room::parse(bytes).await.map_err(ActionError::retryable)?;
        Ok(())
    }

    /// Keeps only the room for the reply as text of this length, and waits for that if it has none yet. A reply that
    /// has been made is not given up for lack of it.
    pub async fn keep(mut self, bytes: usize) -> Option<Taken> {
        self.parsed = None;
        if bytes > TINY {
            _ = self.reserve(bytes).await;
        }
        self.text.and_then(|mut text| text.split(bytes).or(Some(text)))
    }
}
