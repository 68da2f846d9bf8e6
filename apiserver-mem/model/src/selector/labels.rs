//! Label selectors, from the API's JSON and from kubectl's text.

use std::fmt;
use std::str::FromStr;

use crate::json::same_text;
use crate::{Json, Map, Str, names};

/// Conditions on labels, all of which must hold. The default selects everything.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Selector(Vec<Requirement>);

#[derive(Clone, Debug, PartialEq)]
struct Requirement {
    key: Str,
    test: Test,
}

#[derive(Clone, Debug, PartialEq)]
enum Test {
    Is(Str),
    IsNot(Str),
    In(Vec<Str>),
    NotIn(Vec<Str>),
    Exists,
    Absent,
    Above(i64),
    Below(i64),
}

impl Selector {
    /// Selects what has all of these labels, as the selector of a Service does.
    pub fn from_labels(labels: &Map) -> Selector {
        let is = |(key, value): (&Str, &Json)| Requirement { key: key.clone(), test: Test::Is(value.to_str()) };
        Selector(labels.iter().map(is).collect())
    }

    /// From a `LabelSelector`: `matchLabels` and `matchExpressions`. As in the API, null selects nothing.
    pub fn from_json(selector: &Json) -> Selector {
        if selector.is_null() {
            // No value is in an empty list, so this matches nothing.
            return Selector(vec![Requirement { key: Str::default(), test: Test::In(Vec::new()) }]);
        }
        let labels = Selector::from_labels(selector["matchLabels"].map());
        match selector["matchExpressions"].items() {
            [] => labels,
            expressions => labels.and(expressions),
        }
    }

    /// Adds conditions of the form `{key, operator, values}`. One that makes no sense matches nothing.
    pub fn and(mut self, expressions: &[Json]) -> Selector {
        self.0.extend(expressions.iter().map(|expression| {
            let values: Vec<Str> = expression["values"].items().iter().map(Json::to_str).collect();
            let number = values.first().and_then(|value| value.parse().ok());
            let test = match (expression["operator"].str(), number) {
                ("In", _) => Test::In(values),
                ("NotIn", _) => Test::NotIn(values),
                ("Exists", _) => Test::Exists,
                ("DoesNotExist", _) => Test::Absent,
                ("Gt", Some(number)) => Test::Above(number),
                ("Lt", Some(number)) => Test::Below(number),
                _ => Test::In(Vec::new()),
            };
            Requirement { key: expression["key"].to_str(), test }
        }));
        // Kubernetes prints a selector in the order of its keys.
        self.0.sort_by(|left, right| left.key.cmp(&right.key));
        self
    }

    /// Whether it has no condition, and so selects everything.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Labels that whatever it selects must have.
    pub fn required_labels(&self) -> impl Iterator<Item = (&Str, &Str)> {
        self.0.iter().filter_map(|Requirement { key, test }| match test {
            Test::Is(value) => Some((key, value)),
            Test::In(values) if values.len() == 1 => Some((key, &values[0])),
            _ => None,
        })
    }

    pub fn matches(&self, labels: &Map) -> bool {
        self.0.iter().all(|requirement| requirement.test.passes(labels.get_str(&requirement.key)))
    }
}

impl Test {
    /// `value` is `None` if the object lacks the label, which satisfies the negative tests.
    fn passes(&self, value: Option<&str>) -> bool {
        let is_among = |values: &[Str]| values.iter().any(|other| Some(other.as_str()) == value);
        let number = || value.and_then(|value| value.parse::<i64>().ok());
        match self {
            Test::Is(wanted) => value.is_some_and(|value| same_text(value, wanted)),
            Test::IsNot(unwanted) => value != Some(unwanted),
            Test::In(values) => is_among(values),
            Test::NotIn(values) => !is_among(values),
            Test::Exists => value.is_some(),
            Test::Absent => value.is_none(),
            Test::Above(bound) => number().is_some_and(|number| number > *bound),
            Test::Below(bound) => number().is_some_and(|number| number < *bound),
        }
    }
}

impl FromStr for Selector {
    type Err = String;

    /// Reads kubectl's form: `app=web,tier in (a, b),!retired`.
    fn from_str(text: &str) -> Result<Selector, String> {
        if text.trim().is_empty() {
            return Ok(Selector::default());
        }
        // A comma ends a term, except in the list of an `in` or a `notin`.
        let mut in_parentheses = false;
        let terms = text.split(|c| {
            in_parentheses = (in_parentheses || c == '(') && c != ')';
            c == ',' && !in_parentheses
        });
        let requirement = |term: &str| {
            read_requirement(term.trim()).map_err(|why| format!("unable to parse requirement {:?}: {why}", term.trim()))
        };
        terms.map(requirement).collect::<Result<_, _>>().map(Selector)
    }
}

/// The text without the spaces around it, if it follows the rule.
fn checked(text: &str, rule: names::Rule) -> Result<Str, &'static str> {
    rule(text.trim()).map_or(Ok(text.trim().into()), Err)
}

fn read_requirement(term: &str) -> Result<Requirement, &'static str> {
    if let Some(key) = term.strip_prefix('!') {
        return Ok(Requirement { key: checked(key, names::qualified)?, test: Test::Absent });
    }
    let (key, rest) =
        term.split_at(term.find(|c: char| c.is_whitespace() || "=!<>(".contains(c)).unwrap_or(term.len()));
    let key = checked(key, names::qualified)?;
    let rest = rest.trim_start();
    let value = |text| checked(text, names::label_value);
    let values = |text: &str| {
        let inner = text.trim().strip_prefix('(').and_then(|text| text.strip_suffix(')'));
        let each = inner.ok_or("expected values in parentheses")?.split(',');
        each.map(|text| checked(text, names::label_value)).collect::<Result<Vec<_>, _>>()
    };
    let number = |text| value(text)?.parse().or(Err("expected an integer"));
    // `==` comes before `=`, which is the start of it.
    let operator = ["==", "!=", "=", ">", "<", "in", "notin"].into_iter().find(|operator| rest.starts_with(operator));
    let operand = &rest[operator.map_or(0, str::len)..];
    let test = match operator {
        None if rest.is_empty() => Test::Exists,
        None => return Err("expected one of =, ==, !=, in, notin, >, <"),
        Some("!=") => Test::IsNot(value(operand)?),
        Some(">") => Test::Above(number(operand)?),
        Some("<") => Test::Below(number(operand)?),
        Some("in") => Test::In(values(operand)?),
        Some("notin") => Test::NotIn(values(operand)?),
        Some(_) => Test::Is(value(operand)?),
    };
    Ok(Requirement { key, test })
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let sorted = |values: &[Str]| {
            let mut values = values.to_vec();
            values.sort();
            values.join(",")
        };
        let term = |Requirement { key, test }: &Requirement| match test {
            Test::Is(value) => format!("{key}={value}"),
            Test::IsNot(value) => format!("{key}!={value}"),
            Test::In(values) => format!("{key} in ({})", sorted(values)),
            Test::NotIn(values) => format!("{key} notin ({})", sorted(values)),
            Test::Exists => key.to_string(),
            Test::Absent => format!("!{key}"),
            Test::Above(bound) => format!("{key}>{bound}"),
            Test::Below(bound) => format!("{key}<{bound}"),
        };
        f.write_str(&self.0.iter().map(term).collect::<Vec<_>>().join(","))
    }
}
