//! From the body of a request to an object in its stored form.

use std::sync::LazyLock;

use super::Call;
use crate::schema::{Misfit, Segment, Shape, path_text};
use crate::{Body, FieldValidation, Json, Kind, Meta, Object, Part, Result, Status};

static METADATA: LazyLock<Shape> = LazyLock::new(|| Shape::named("meta.v1.ObjectMeta"));
static SCALE: LazyLock<Shape> = LazyLock::new(|| Shape::named("autoscaling.v1.Scale"));
static BINDING: LazyLock<Shape> = LazyLock::new(|| Shape::named("core.v1.Binding"));

/// The object in a body, and the paths of the fields that were dropped as unknown.
pub(super) type Decoded = (Object, Vec<Vec<Segment>>);

impl Call<'_> {
    /// The kind, apiVersion and shape of what this request carries.
    pub(super) fn body_type(&self) -> (Kind, &str, &Shape) {
        match self.part {
            Part::Scale => (Kind::SCALE, "autoscaling/v1", &SCALE),
            Part::Binding => (Kind::BINDING, "v1", &BINDING),
            _ => (self.resource.kind, &self.resource.api_version, &self.resource.shape),
        }
    }

    pub(super) fn decode(&self, body: Body, stored: Option<&Object>) -> Result<Object> {
        let (kind, api_version, _) = self.body_type();
        if let Body::Json(json) = &body {
            let given = |field, otherwise| json[field].as_str().filter(|text| !text.is_empty()).unwrap_or(otherwise);
            let (given_version, given_kind) = (given("apiVersion", api_version), given("kind", kind.name));
            if (given_version, given_kind) != (api_version, kind.name) {
                let message =
                    format!("{given_kind} in version {given_version:?} cannot be handled as a {api_version} {kind}");
                return Err(Status::bad_request(message));
            }
        }
        let decoded = self.conform(body, stored).map_err(|misfit| {
            Status::bad_request(format!("the body in version {api_version:?} cannot be handled as a {kind}: {misfit}"))
        })?;
        self.accept(decoded)
    }

    pub(super) fn conform(&self, body: Body, stored: Option<&Object>) -> Result<Decoded, Misfit> {
        let (kind, _, shape) = self.body_type();
        let mut unknown = Vec::new();
        let mut object = match body {
            Body::Object(object) => *object,
            Body::Json(json @ Json::Map(_)) => split(kind, json, &mut unknown)?,
            Body::Json(other) => {
                return Err(Misfit {
                    path: Vec::new(),
                    problem: format!("expected an object, found {}", other.type_name()),
                });
            }
        };
        object.body = shape.conform(&object.body, stored.map_or(Json::null(), |stored| &stored.body), &mut unknown)?;
        Ok((object, unknown))
    }

    /// Deals with unknown fields, and makes sure that the body is about the object that the request names.
    pub(super) fn accept(&self, (mut object, unknown): Decoded) -> Result<Object> {
        if self.options.field_validation == FieldValidation::Strict && !unknown.is_empty() {
            let each: Vec<_> = unknown.iter().map(|path| format!("unknown field {:?}", path_text(path))).collect();
            return Err(Status::bad_request(format!("strict decoding error: {}", each.join(", "))));
        }
        if self.resource.namespaced && !object.key.namespace.is_empty() && object.key.namespace != self.key.namespace {
            return Err(Status::bad_request(
                "the namespace of the provided object does not match the namespace sent on the request",
            ));
        }
        object.key.namespace = self.key.namespace.clone();
        if !self.key.name.is_empty() && object.key.name != self.key.name {
            let (body, url) = (&object.key.name, &self.key.name);
            return Err(Status::bad_request(format!(
                "the name of the object ({body}) does not match the name on the URL ({url})"
            )));
        }
        Ok(object)
    }
}

/// Takes the metadata out of a whole object.
fn split(kind: Kind, mut json: Json, unknown: &mut Vec<Vec<Segment>>) -> Result<Object, Misfit> {
    let within = |mut path: Vec<Segment>| {
        path.insert(0, Segment::Key("metadata".into()));
        path
    };
    let [_, _, metadata] = ["apiVersion", "kind", "metadata"].map(|field| json.map_mut().remove(field));
    let metadata = METADATA
        .conform(&metadata.unwrap_or_default(), Json::null(), unknown)
        .map_err(|misfit| Misfit { path: within(misfit.path), ..misfit })?;
    *unknown = unknown.drain(..).map(within).collect();
    let meta = Meta::from_json(&metadata).map_err(|_| Misfit {
        path: within(vec![Segment::Key("resourceVersion".into())]),
        problem: "expected a number in a string".into(),
    })?;
    Ok(Object::new(kind, meta, json))
}
