//! The JSON Schema that a case type may lay down for its data.

mod exact;

use std::fmt;

use serde_json::Value;

const FAULTS_NAMED: usize = 10;

pub struct Schema {
    source: Value,
    validator: jsonschema::Validator,
}

impl Schema {
    /// References to other documents are refused: nothing is ever fetched.
    pub fn new(source: Value) -> Result<Self, String> {
        match exact::options().offline().build(&source) {
            Ok(validator) => Ok(Self { source, validator }),
            Err(error) => Err(format!("{}: {error}", dotted("schema", &error))),
        }
    }

    pub fn source(&self) -> &Value {
        &self.source
    }

    pub(crate) fn validator(&self) -> &jsonschema::Validator {
        &self.validator
    }

    /// The error names the paths at fault. It leaves the values out, as they may be large or confidential.
    pub fn check(&self, data: &Value) -> Result<(), String> {
        if self.validator.is_valid(data) {
            return Ok(());
        }
        let mut errors = self.validator.iter_errors(data);
        let named = errors.by_ref().take(FAULTS_NAMED);
        let mut faults: Vec<_> = named.map(|error| format!("{}: {}", dotted("data", &error), error.masked())).collect();
        match errors.count() {
            0 => {}
            more => faults.push(format!("and {more} more")),
        }
        Err(faults.join("; "))
    }
}

fn dotted(root: &str, error: &jsonschema::ValidationError<'_>) -> String {
    format!("{root}{}", error.instance_path().as_str().replace('/', ".").replace("~1", "/").replace("~0", "~"))
}

impl fmt::Debug for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Schema").field(&self.source).finish()
    }
}
