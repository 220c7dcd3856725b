//! Reading a reply to `INFO`.

use std::collections::HashMap;

/// The `name:value` lines of a reply to `INFO`.
pub(super) fn fields(info: &str) -> HashMap<&str, &str> {
    info.lines().filter_map(|line| line.split_once(':')).collect()
}
