//! The options in the query of a URL.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

use super::LONGEST_MANAGER;
use super::route::Target;
use crate::kinds::check::{Check, validated};
use crate::kinds::delete_options;
use crate::{Action, FieldValidation, Json, Key, Kind, Map, Query, Resource, Result, Status, json};

/// The first value of each parameter.
pub(super) struct Params(Json);

/// The token by which a client asks for the page after `last`, of the list at `version`.
pub(super) fn continue_token(version: u64, last: &Key) -> String {
    URL_SAFE_NO_PAD.encode(format!("{version}/{}/{}", last.namespace, last.name))
}

fn read_continue_token(token: &str) -> Option<(u64, Key)> {
    let text = String::from_utf8(URL_SAFE_NO_PAD.decode(token).ok()?).ok()?;
    let [version, namespace, name] = text.splitn(3, '/').collect::<Vec<_>>()[..] else { return None };
    Some((version.parse().ok()?, Key::new(namespace, name)))
}

/// A field selector of this version, in the names of the stored one.
fn stored_fields(selector: &str, resource: &Resource) -> String {
    let renamed = resource.conversion.map_or(&[][..], |conversion| conversion.renamed);
    let term = |term: &str| {
        let stored = renamed.iter().find_map(|(own, stored)| Some(format!("{stored}{}", term.strip_prefix(own)?)));
        stored.unwrap_or_else(|| term.into())
    };
    selector.split(',').map(term).collect::<Vec<_>>().join(",")
}

impl Params {
    pub(super) fn parse(query: &str) -> Params {
        let pairs: Vec<_> = form_urlencoded::parse(query.as_bytes()).collect();
        // In reverse, because the map keeps the last of a repeated key.
        Params(Map::from_iter(pairs.iter().rev().map(|(name, value)| (&**name, &**value))).into())
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.0[name].is_set()
    }

    pub(super) fn get(&self, name: &str) -> &str {
        self.0[name].str()
    }

    /// To Kubernetes any value but `0` and `false` is true, even an empty one.
    pub(super) fn is_on(&self, name: &str) -> bool {
        self.has(name) && self.get(name) != "0" && !self.get(name).eq_ignore_ascii_case("false")
    }

    /// `None` if the parameter is absent or empty.
    pub(super) fn number<T: std::str::FromStr>(&self, name: &str) -> Result<Option<T>> {
        let text = Some(self.get(name)).filter(|text| !text.is_empty());
        let not_a_number = |text| Status::bad_request(format!("{name}: {text:?} is not a number"));
        text.map(|text| text.parse().map_err(|_| not_a_number(text))).transpose()
    }

    /// Kubernetes validates a query as an object of a kind such as `ListOptions`, and names that in its refusal.
    fn check(&self, kind: &'static str, check: impl FnOnce(&Check)) -> Result<()> {
        validated(Kind::new("meta.k8s.io", kind), "", &self.0, check)
    }

    /// A client that does not say gets warnings.
    pub(super) fn field_validation(&self) -> FieldValidation {
        match self.get("fieldValidation") {
            "Ignore" => FieldValidation::Ignore,
            "Strict" => FieldValidation::Strict,
            _ => FieldValidation::Warn,
        }
    }

    pub(super) fn write_options(&self) -> Json {
        json! {
            "dryRun": self.has("dryRun").then(|| [self.get("dryRun")]),
            "fieldManager": &self.0["fieldManager"],
            "fieldValidation": &self.0["fieldValidation"],
        }
    }

    /// Validates the query of a create, an update or a patch.
    pub(super) fn check_write(&self, kind: &'static str, is_apply: bool) -> Result<()> {
        self.check(kind, |root| {
            let manager = root.get("fieldManager");
            if is_apply && manager.is_zero() {
                manager.missing("is required for apply patch");
            } else if manager.str().len() > LONGEST_MANAGER {
                manager.too_long(LONGEST_MANAGER);
            } else if manager.str().contains(char::is_control) {
                manager.invalid("must have only printable characters");
            }
            if kind == "PatchOptions" && !is_apply && self.has("force") {
                root.get("force").forbidden("may not be specified for non-apply patch");
            }
            root.get("dryRun").one_of(&["All"]);
            root.get("fieldValidation").one_of(&["", "Ignore", "Strict", "Warn"]);
        })
    }

    /// A list or a watch.
    pub(super) fn read(&self, target: &Target) -> Result<Action> {
        if !target.is_watch && !self.is_on("watch") {
            return self.list(target).map(|query| Action::List(query.into()));
        }
        let query = self.selection(target)?;
        self.check("ListOptions", |root| {
            let matching = root.get("resourceVersionMatch");
            if self.has("sendInitialEvents") && matching.str() != "NotOlderThan" {
                matching.forbidden("sendInitialEvents requires setting resourceVersionMatch to NotOlderThan");
            }
            if !matching.is_zero() {
                if !self.has("sendInitialEvents") {
                    matching
                        .forbidden("resourceVersionMatch is forbidden for watch unless sendInitialEvents is provided");
                }
                matching.one_of(&["NotOlderThan"]);
            }
        })?;
        let initial_events = self.has("sendInitialEvents").then(|| self.is_on("sendInitialEvents"));
        Ok(Action::Watch(Box::new(Query { bookmarks: self.is_on("allowWatchBookmarks"), initial_events, ..query })))
    }

    /// What a list and a watch have in common.
    fn selection(&self, target: &Target) -> Result<Query> {
        let mut fields = stored_fields(self.get("fieldSelector"), target.resource);
        // A watch on one object is a watch on the collection, narrowed to that name.
        if !target.key.name.is_empty() {
            fields += &format!(",metadata.name={}", target.key.name);
        }
        Ok(Query {
            labels: self.get("labelSelector").parse().map_err(Status::bad_request)?,
            fields: fields.parse().map_err(Status::bad_request)?,
            resource_version: self.number("resourceVersion")?,
            ..Query::default()
        })
    }

    fn list(&self, target: &Target) -> Result<Query> {
        let mut query = self.selection(target)?;
        let token = self.get("continue");
        let version = query.resource_version;
        self.check("ListOptions", |root| {
            let matching = root.get("resourceVersionMatch");
            if !matching.is_zero() {
                if version.is_none() {
                    matching.forbidden("resourceVersionMatch is forbidden unless resourceVersion is provided");
                }
                if !token.is_empty() {
                    matching.forbidden("resourceVersionMatch is forbidden when continue is provided");
                }
                matching.one_of(&["Exact", "NotOlderThan", ""]);
                if matching.str() == "Exact" && version == Some(0) {
                    matching.forbidden("resourceVersionMatch \"exact\" is forbidden for resourceVersion \"0\"");
                }
            }
            if self.has("sendInitialEvents") {
                root.get("sendInitialEvents").forbidden("sendInitialEvents is forbidden for list");
            }
        })?;
        // A list of any age comes from the watch cache, whole.
        let limit =
            self.number::<i64>("limit")?.filter(|limit| *limit > 0 && (version != Some(0) || !token.is_empty()));
        query.limit = limit.map(|limit| limit as usize);
        // From before there was `resourceVersionMatch`, a version with a limit means exactly that version.
        query.is_exact = match self.get("resourceVersionMatch") {
            "" => limit.is_some() && version.is_some(),
            matching => matching == "Exact",
        };
        if token.is_empty() {
            return Ok(query);
        } else if version.is_some_and(|version| version != 0) {
            return Err(Status::bad_request("specifying resource version is not allowed when using continue"));
        }
        let (version, last) = read_continue_token(token).ok_or(Status::bad_request("invalid continue token"))?;
        // Every page is cut from the state that the first one saw, so no object is missed or shown twice.
        Ok(Query { resource_version: Some(version), is_exact: true, after: Some(Box::new(last)), ..query })
    }

    /// The query's options in the form that a body would have them, so that both are checked alike.
    pub(super) fn delete_options(&self) -> Result<Json> {
        Ok(json! {
            "dryRun": self.has("dryRun").then(|| [self.get("dryRun")]),
            "gracePeriodSeconds": self.number::<i64>("gracePeriodSeconds")?,
            "orphanDependents": self.has("orphanDependents").then(|| self.is_on("orphanDependents")),
            "propagationPolicy": &self.0["propagationPolicy"],
        })
    }

    /// The delete of one object, or of a collection if the path names none.
    pub(super) fn delete(&self, target: &Target, options: &Json) -> Result<Action> {
        let options = delete_options::read(options)?;
        Ok(match target.key.name.as_str() {
            "" => Action::DeleteCollection(Box::new((self.list(target)?, options))),
            _ => Action::Delete(options.into()),
        })
    }
}
