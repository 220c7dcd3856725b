//! Warnings of unknown keywords in a case type's schema, which JSON Schema ignores in silence.

use super::Compiler;
use super::fields::elements;
use crate::Node;
use crate::grammar::Section;

// The keywords of drafts 4 to 2020-12, by what their values are.
const WITH_NAMED_SCHEMAS: &str = "properties patternProperties dependentSchemas dependencies $defs definitions";
const WITH_SCHEMAS: &str = "allOf anyOf oneOf not if then else items prefixItems additionalItems unevaluatedItems \
    contains additionalProperties unevaluatedProperties propertyNames contentSchema";
const OTHERS: &str = "type enum const format pattern minLength maxLength minimum maximum exclusiveMinimum \
    exclusiveMaximum multipleOf minItems maxItems uniqueItems minContains maxContains required dependentRequired \
    minProperties maxProperties title description default examples deprecated readOnly writeOnly contentEncoding \
    contentMediaType $schema $id $ref $anchor $dynamicRef $dynamicAnchor $recursiveRef $recursiveAnchor $vocabulary \
    $comment";

fn is_among(word: &str, words: &str) -> bool {
    words.split(' ').any(|known| known == word)
}

/// Each keyword with its value, in a schema and in all the schemas inside it.
pub(super) fn keywords(schema: &Node) -> Vec<&(Node, Node)> {
    let (mut found, mut left) = (Vec::new(), vec![schema]);
    while let Some(schema) = left.pop() {
        for entry @ (keyword, value) in schema.entries().unwrap_or_default() {
            if is_among(keyword.key(), WITH_NAMED_SCHEMAS) {
                left.extend(value.entries().unwrap_or_default().iter().map(|(_, schema)| schema));
            } else if is_among(keyword.key(), WITH_SCHEMAS) {
                left.extend(elements(value));
            }
            found.push(entry);
        }
    }
    found
}

impl Compiler<'_> {
    pub(super) fn review_schemas(&mut self) {
        let known: Vec<_> =
            [WITH_NAMED_SCHEMAS, WITH_SCHEMAS, OTHERS].iter().flat_map(|words| words.split(' ')).collect();
        for (_, case_type) in self.written(Section::CaseTypes) {
            for (at, _) in case_type.get("schema").map(keywords).unwrap_or_default() {
                if !known.contains(&at.key()) && !at.key().starts_with("x-") {
                    let message = format!(
                        "{} is no JSON Schema keyword, so it has no effect; start a keyword of your own with `x-`",
                        at.describe()
                    );
                    let suggestion = self.closest(at.key(), known.iter().copied());
                    self.warn(at, message, suggestion);
                }
            }
        }
    }
}
