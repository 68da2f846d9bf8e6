//! From the body of a request to an object in its stored form.

use super::{Handler, rules};
use crate::kinds::check::validated;
use crate::schema::{METADATA, Segment, Shape, ShapeError, path_text};
use crate::{Body, FieldValidation, Json, Kind, Meta, Object, Result, Set, Status, Subresource};

/// How many unknown fields are named.
const MOST_COMPLAINTS: usize = 100;
const REPEATED_OWNERS: &str = ".metadata.ownerReferences contains duplicate entries; API server dedups owner \
    references in 1.20+, and may reject such requests as early as 1.24; please fix your requests";

type Paths = Vec<Vec<Segment>>;

impl<'a> Handler<'a> {
    /// The kind, apiVersion and shape of what this request carries.
    pub(super) fn body_type(&self) -> (Kind, &'a str, &'a Shape) {
        self.subresource.own_type().unwrap_or((self.served.kind, &self.served.api_version, &self.served.shape))
    }

    /// Reads a body and checks that it is about the right object. What it shares with `stored` is not walked.
    pub(super) fn decode(&self, body: Body, stored: Option<&Object>) -> Result<Box<Object>> {
        let (kind, api_version, _) = self.body_type();
        if let Body::Json(json) = &body {
            self.check_custom_kind(json)?;
        }
        let refusal = |why| {
            let version = api_version.rsplit('/').next().unwrap_or_default();
            Status::bad_request(format!("{kind} in version {version:?} cannot be handled as a {kind}: {why}"))
        };
        let object = self.read(body, stored).map_err(refusal)?;
        self.accept(object, stored)
    }

    /// The object in a body, in the client's version.
    pub(super) fn read(&self, body: Body, stored: Option<&Object>) -> Result<Box<Object>, String> {
        let (kind, _, shape) = self.body_type();
        let mut unknown = Vec::new();
        let mut object = match body {
            Body::Object(object) => object,
            Body::Json(json @ Json::Map(_)) => {
                self.check_type(&json)?;
                Box::new(split(kind, json, &mut unknown).map_err(|error| error.to_string())?)
            }
            Body::Json(other) => return Err(format!("expected an object, found {}", other.type_name())),
        };
        // A stored body vouches for nothing in another version's shape.
        let known = stored.filter(|_| self.served.conversion.is_none()).map_or(Json::null(), |stored| &stored.body);
        let changed = match self.served.custom.as_ref().filter(|_| kind == self.served.kind) {
            Some(custom) => Some(custom.decode(&object.body, &mut unknown)?),
            None => shape.conformed(&object.body, known, &mut unknown).map_err(|error| error.to_string())?,
        };
        if let Some(body) = changed {
            object.body = body;
        }
        self.refuse_or_warn(unknown).map_err(|why| format!("strict decoding error: {why}"))?;
        Ok(object)
    }

    /// A custom object of another kind can be read, so it is invalid and not a bad request.
    fn check_custom_kind(&self, json: &Json) -> Result<()> {
        let (kind, api_version, _) = self.body_type();
        if self.served.is_built_in() || kind != self.served.kind || json["apiVersion"].str() != api_version {
            return Ok(());
        }
        validated(kind, json.at("metadata.name").str(), json, |root| {
            let given = root.get("kind");
            given.invalid_if(!["", kind.name].contains(&given.str()), format_args!("must be {kind}"));
        })
    }

    /// A built-in kind's body may leave out its type.
    fn check_type(&self, json: &Json) -> Result<(), String> {
        let (kind, api_version, _) = self.body_type();
        let is_optional = self.served.is_built_in() || kind != self.served.kind;
        let is_older_eviction =
            self.subresource == Subresource::Eviction && json["apiVersion"].str() == "policy/v1beta1";
        [("kind", kind.name), ("apiVersion", api_version)].into_iter().try_for_each(|(field, wanted)| {
            match &json[field] {
                given if given.str() == wanted || (given.is_zero() && is_optional) || is_older_eviction => Ok(()),
                given if given.is_zero() => Err(format!("the body has no {field}")),
                given => Err(format!("the {field} in the body is {:.80}, not {wanted:?}", given.to_string())),
            }
        })
    }

    /// Deals with unknown fields, and with those that the text of the body had twice, as the client asked.
    pub(super) fn refuse_or_warn(&self, unknown: Paths) -> Result<(), String> {
        if self.options.field_validation == FieldValidation::Ignore {
            return Ok(());
        }
        let repeated = self.options.caller.iter().flat_map(|caller| &caller.repeated_fields);
        let repeated = repeated.map(|path| format!("duplicate field {path:?}"));
        let unknown = unknown.iter().map(|path| format!("unknown field {:?}", path_text(path)));
        let complaints: Vec<_> = repeated.chain(unknown).take(MOST_COMPLAINTS).collect();
        if self.options.field_validation == FieldValidation::Strict && !complaints.is_empty() {
            return Err(complaints.join(", "));
        }
        self.warn(|| complaints);
        Ok(())
    }

    /// Only references that are equal in every field count as repeats.
    fn drop_repeated_owners(&self, meta: &mut Meta) {
        if meta.owner_references.len() < 2 {
            return;
        }
        let mut distinct = Set::default();
        let repeats = meta.owner_references.iter().filter(|owner| !distinct.insert(*owner));
        let uids = repeats.map(|owner| owner.uid.as_str()).collect::<Vec<_>>().join(", ");
        if !uids.is_empty() {
            self.warn(|| vec![format!("{REPEATED_OWNERS}; duplicate UID(s) observed: {uids}")]);
            meta.owner_references = distinct.into_iter().cloned().collect();
        }
    }

    /// Makes sure that the body is about the object that the request names, and puts it in the stored version.
    pub(super) fn accept(&self, mut object: Box<Object>, stored: Option<&Object>) -> Result<Box<Object>> {
        if self.resource.namespaced && !object.key.namespace.is_empty() && object.key.namespace != self.key.namespace {
            return Err(Status::bad_request(
                "the namespace of the provided object does not match the namespace sent on the request",
            ));
        }
        object.key.namespace = self.key.namespace.clone();
        if self.subresource == Subresource::Token && object.key.name.is_empty() {
            object.key.name = self.key.name.clone();
        }
        if !self.key.name.is_empty() && object.key.name != self.key.name {
            let body = &object.key.name;
            let url = &self.key.name;
            return Err(Status::bad_request(match body.as_str() {
                "" => format!("the name of the object ({url} based on URL) was undeterminable: name must be provided"),
                _ => format!("the name of the object ({body}) does not match the name on the URL ({url})"),
            }));
        }
        self.drop_repeated_owners(&mut object);
        let Some(conversion) = self.served.conversion else { return Ok(object) };
        // The newer group of Events has stricter rules, which apply before its fields are renamed. A conflict comes first.

        if self.served.kind != self.resource.kind && !stored.is_some_and(|it| is_outdated(&object, it)) {
            let old = stored.map(|stored| self.served.present(stored));
            let validate = rules::of(self.served).validate;
            validated(object.kind, &object.key.name, &object.body, |root| validate(root, &object, old.as_deref()))?;
        }
        let object = (conversion.to_stored)(*object);
        // The stored version may have defaults that the client's has not.
        let body = self.resource.shape.stored_form(&object.body, Json::null());
        Ok(Box::new(Object { body: body.map_err(|error| Status::bad_request(error.to_string()))?, ..object }))
    }
}

/// The optimistic lock. A write that names no version does not ask for it.
pub(super) fn is_outdated(given: &Meta, stored: &Meta) -> bool {
    given.resource_version != 0 && given.resource_version != stored.resource_version
}

/// Takes the metadata out of a whole object.
fn split(kind: Kind, mut json: Json, unknown: &mut Paths) -> Result<Object, ShapeError> {
    let within = |mut path: Vec<Segment>| {
        path.insert(0, Segment::Key("metadata".into()));
        path
    };
    let [_, _, metadata] = ["apiVersion", "kind", "metadata"].map(|field| json.map_mut().remove(field));
    // An empty list asks for the record to be cleared, so it must not be taken for an absent one.
    let cleared = metadata.as_ref().map(|it| it["managedFields"].clone()).filter(|it| *it == Json::from(Vec::new()));
    let metadata = METADATA
        .conform(&metadata.unwrap_or_default(), Json::null(), unknown)
        .map_err(|error| ShapeError { path: within(error.path), ..error })?;
    *unknown = unknown.drain(..).map(within).collect();
    let meta = Meta::from_json(&metadata).map_err(|_| ShapeError {
        path: within(vec![Segment::Key("resourceVersion".into())]),
        problem: "expected a number in a string".into(),
    })?;
    Ok(Object::new(kind, Meta { managed_fields: cleared.unwrap_or(meta.managed_fields), ..meta }, json))
}
