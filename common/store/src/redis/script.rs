//! The Lua scripts, the keys that they work on, and the building of a call. `lua/prelude.lua` describes the layout.

use std::sync::LazyLock;
use std::time::Duration;

use redis::cluster_routing::Slot;
use redis::{Cmd, Script, ToRedisArgs};

use super::node::{Effect, Request};
use crate::{Epoch, Partition, RecordId, Token};

/// The `#!lua` line makes Redis refuse a script whole, rather than fail in the middle, when it is full or a replica.
macro_rules! script {
    ($name:ident, $($file:literal)+, $flags:literal) => {
        pub(super) static $name: LazyLock<Script> = LazyLock::new(|| {
            Script::new(concat!(
                concat!("#!lua", $flags, "\n", include_str!("lua/prelude.lua"), include_str!("lua/pieces.lua")),
                $(include_str!($file)),+
            ))
        });
    };
}

script!(COMMIT, "lua/commit.lua", "");
script!(COMMIT_FREEING, "lua/commit.lua", " flags=allow-oom");
script!(ANNOUNCE, "lua/announce.lua", " flags=allow-oom");
script!(DISPATCH, "lua/dispatch.lua", " flags=allow-oom");
script!(LEASE, "lua/lease.lua", " flags=allow-oom");
script!(RECOVER, "lua/recover.lua", " flags=allow-oom");
script!(REGISTER, "lua/register.lua", " flags=allow-oom");
script!(RENEW, "lua/renew.lua", " flags=allow-oom");
script!(SURVEY, "lua/survey.lua", " flags=allow-oom");
script!(SNAPSHOT, "lua/snapshot.lua", " flags=allow-oom");
script!(SPLIT, "lua/split.lua", " flags=allow-oom");
script!(EDIT_BACKLOG, "lua/backlog.lua" "lua/edit_backlog.lua", " flags=allow-oom");
script!(TAKE, "lua/backlog.lua" "lua/take.lua", " flags=allow-oom");
script!(SHOW_BACKLOG, "lua/backlog.lua" "lua/show_backlog.lua", " flags=no-writes");
script!(DEPTHS, "lua/depths.lua", " flags=no-writes");
script!(ENTRIES, "lua/entries.lua", " flags=no-writes");
script!(GROUPS, "lua/groups.lua", " flags=no-writes");
script!(READ, "lua/read.lua", " flags=no-writes");
script!(SCAN, "lua/scan.lua", " flags=no-writes");

pub(super) const RECEIPT_MILLIS: u32 = 60_000;
const PARTITION_KEYS: [&str; 14] = [
    "meta",
    "heads",
    "rows",
    "mail",
    "mailboxes",
    "strikes",
    "index",
    "leased",
    "holds",
    "expiry",
    "lanes",
    "snapshot",
    "pieces",
    "absent",
];
const LANE_KEYS: [&str; 5] = ["due", "sent", "flights", "handed", "deferred"];

/// The names of one namespace's keys, which all start with `casework:{NAMESPACE:PARTITION}:`.
pub(super) struct Keys {
    namespace: String,
    pub channel: String,
}

impl Keys {
    /// Channels are common to all of a server's databases, so the channel's name includes the database.
    pub fn new(namespace: &str, database: i64) -> Self {
        Self { namespace: namespace.to_owned(), channel: format!("casework:{namespace}:hints:{database}") }
    }

    pub fn pattern(&self) -> String {
        format!("casework:{{{}:*", self.namespace)
    }

    /// The key that also holds the namespace's format and number of partitions.
    pub fn root(&self) -> String {
        self.meta(Partition(0))
    }

    pub fn meta(&self, partition: Partition) -> String {
        self.prefix(partition) + PARTITION_KEYS[0]
    }

    pub fn receipt(&self, partition: Partition, receipt: Token) -> String {
        format!("{}{receipt}", self.prefix(partition))
    }

    fn prefix(&self, partition: Partition) -> String {
        format!("casework:{{{}:{}}}:", self.namespace, partition.0)
    }

    /// Starts a plain command on one of a partition's keys, which costs Redis a fraction of any script.
    pub fn command(&self, name: &str, partition: Partition, key: &str) -> Call {
        let key = self.prefix(partition) + key;
        Call(Request::plain(redis::cmd(name).arg(&key).take(), &key))
    }

    /// Starts a call with the keys and arguments that the prelude reads.
    pub fn call(&self, script: &'static Script, partition: Partition, lanes: &[&str], own_keys: &[String]) -> Call {
        let prefix = self.prefix(partition);
        let mut command = Cmd::with_capacity(64, 2048);
        let key_count = PARTITION_KEYS.len() + lanes.len() * LANE_KEYS.len() + own_keys.len();
        command.arg("EVALSHA").arg(script.get_hash()).arg(key_count);
        for key in PARTITION_KEYS {
            command.arg([&prefix, key].concat());
        }
        for lane in lanes {
            for key in LANE_KEYS {
                command.arg([&prefix, key, ":", lane].concat());
            }
        }
        for key in own_keys {
            command.arg([&prefix[..], key].concat());
        }
        command.arg(&self.channel).arg(partition.0).arg(lanes.len()).arg(lanes);
        Call(Request { command, slot: Slot::for_key(prefix), script: Some(script), effect: Effect::Unlogged })
    }
}

/// A script with its keys, to which its own arguments are added in the order in which it reads them.
pub(super) struct Call(pub Request);

impl Call {
    pub fn arg(&mut self, value: impl ToRedisArgs) -> &mut Self {
        self.0.command.arg(value);
        self
    }

    /// `None` is sent as an empty argument.
    pub fn optional(&mut self, value: Option<impl ToRedisArgs>) -> &mut Self {
        match value {
            Some(value) => self.arg(value),
            None => self.arg(""),
        }
    }

    /// A count and then the elements, each of which may be a tuple of arguments.
    pub fn run(&mut self, elements: impl IntoIterator<Item: ToRedisArgs, IntoIter: ExactSizeIterator>) -> &mut Self {
        let elements = elements.into_iter();
        self.arg(elements.len());
        for element in elements {
            self.arg(element);
        }
        self
    }

    /// In microseconds, capped at about 30 years so that a deadline stays exact in Lua.
    pub fn span(&mut self, span: Duration) -> &mut Self {
        self.arg(span.as_micros().min(1_000_000_000_000_000) as u64)
    }

    /// The call usually writes to Redis's log, and so waits for a sync.
    pub fn logged(&mut self) -> &mut Self {
        self.0.effect = Effect::Logged;
        self
    }

    /// The call is done only when the replicas have what it wrote.
    pub fn replicated(&mut self) -> &mut Self {
        self.0.effect = Effect::Replicated;
        self
    }
}

/// Wide enough that scripts can compare epochs as text.
pub(super) fn epoch_text(epoch: Epoch) -> String {
    format!("{:020}", epoch.0)
}

pub(super) fn row_field(id: &str, key: &[u8]) -> Vec<u8> {
    [id.as_bytes(), &[0], key].concat()
}

/// Scripts join ids with NUL, as one long reply is much cheaper to parse than many short ones.
pub(super) fn split_ids(joined: &str) -> impl Iterator<Item = RecordId> {
    joined.split('\0').map(RecordId::from)
}
