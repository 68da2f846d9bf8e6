//! The versions of a custom kind, and the form that each gives to a body.
//!
//! Whether a body is valid is for the server to judge. This is only what it takes to store one and to show it.

pub mod schema;

pub use schema::Schema;

use crate::schema::Segment;
use crate::{Json, Str};

/// What a definition says about one version of its kind.
#[derive(PartialEq)]
pub struct CustomVersion {
    /// The entry in `spec.versions`.
    pub version: Json,
    schema: Json,
    /// That of the stored version. There is none if a webhook brings each body into this version.
    storage_schema: Option<Json>,
    /// Whether the schema has a CEL rule anywhere. Most have none, and are spared the walk that looks for them.
    pub has_rules: bool,
    pub list_kind: Str,
}

/// Where an object has what its Scale shows.
pub struct ScalePaths<'a> {
    /// The path of the number of replicas that is asked for.
    pub wanted: &'a str,
    /// The path of the number that there are.
    pub present: &'a str,
    pub selector: &'a str,
}

/// A body goes without its defaults if they are too large.
///
/// Such a body is stored already or is about to be, so there is nobody to refuse.
fn conform(schema: Schema, body: &Json, unknown: &mut Vec<Vec<Segment>>) -> Json {
    schema.complete(body, unknown).unwrap_or_else(|| schema.prune(body, &mut Vec::new()))
}

impl CustomVersion {
    /// `version` and `storage` are entries of `spec.versions`: this one, and the one whose form its bodies have.
    pub fn new(version: &Json, storage: Option<&Json>, list_kind: Str) -> CustomVersion {
        // An object's own type and metadata are treated as those of an embedded one are.
        let schema_of = |version: &Json| version.at("schema.openAPIV3Schema").clone().with(schema::EMBEDDED, true);
        let schema = schema_of(version);
        let has_rules = Schema(&schema).has_rules();
        CustomVersion { version: version.clone(), schema, storage_schema: storage.map(schema_of), has_rules, list_kind }
    }

    pub fn schema(&self) -> Schema<'_> {
        Schema(&self.schema)
    }

    fn is_storage(&self) -> bool {
        self.version["storage"].is_true()
    }

    /// The stored form of a body that a client has sent in this version.
    pub fn decode(&self, body: &Json, unknown: &mut Vec<Vec<Segment>>) -> Result<Json, String> {
        self.schema().complete(body, unknown).ok_or_else(|| "its defaults make it too large".into())
    }

    /// As [`CustomVersion::decode`], for a body that cannot be refused.
    pub fn conform(&self, body: &Json, unknown: &mut Vec<Vec<Segment>>) -> Json {
        conform(self.schema(), body, unknown)
    }

    /// What storing a body that is valid in this version keeps of it.
    pub fn as_stored(&self, body: &Json) -> Json {
        self.storage_schema.as_ref().map_or_else(|| body.clone(), |it| conform(Schema(it), body, &mut Vec::new()))
    }

    /// A stored body in this version. The schema may have gained defaults or lost fields since it was written.
    pub fn as_read(&self, body: &Json) -> Json {
        let body = self.as_stored(body);
        if self.is_storage() { body } else { self.schema().prune(&body, &mut Vec::new()) }
    }

    /// The paths are empty if the version has no scale subresource.
    pub fn scale_paths(&self) -> ScalePaths<'_> {
        let path = |field| self.version.at("subresources.scale")[field].str().trim_start_matches('.');
        let wanted = path("specReplicasPath");
        let present = path("statusReplicasPath");
        ScalePaths { wanted, present, selector: path("labelSelectorPath") }
    }

    /// Whether the version lists this among its `selectableFields`.
    pub fn can_select(&self, field: &str) -> bool {
        self.version["selectableFields"].items().iter().any(|it| it["jsonPath"].str().strip_prefix('.') == Some(field))
    }
}
