//! What was taken from a file, for the report of a command.

use std::fmt;

use serde_json::Value;

#[derive(serde::Serialize)]
pub(crate) struct Description {
    /// The fields of its JSON object.
    #[serde(flatten)]
    pub(crate) fields: Value,
    /// The line that describes the input in the summary.
    #[serde(skip)]
    pub(crate) line: String,
}

impl fmt::Display for Description {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.line)
    }
}

/// All of `names` after their `title`, or nothing if there are none. They are escaped so that none can drive the terminal.
pub(crate) fn listed(title: &str, names: &[String]) -> String {
    let names = Vec::from_iter(names.iter().map(|name| name.escape_debug().to_string()));
    if names.is_empty() { String::new() } else { format!("{title}{}", names.join(", ")) }
}
