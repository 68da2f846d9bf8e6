//! Conversion webhooks. Wherever a version is given here, an empty one is that in which new objects are stored.

use std::sync::Arc;
use std::time::Duration;

use super::{Task, review_version};
use crate::server::Server;
use crate::{CallOut, Definition, Json, Kind, Meta, Object, Query, Reason, Request, Result, Status, Str, Table, json};

const TIMEOUT: Duration = Duration::from_secs(30);

/// By UID, the objects that were written before their kind's storage version changed.
#[derive(Default)]
pub(in crate::server) struct FormerVersions(Table<Str, FormerVersion>);

struct FormerVersion {
    api_version: Str,
    /// The resourceVersion from which the object is in the present storage version.
    until: u64,
}

impl FormerVersions {
    #[inline]
    pub(in crate::server) fn note_rewritten(&mut self, written: &Object, stored: &Object) {
        // A dry run keeps the resourceVersion.
        if !self.0.is_empty()
            && written.resource_version != stored.resource_version
            && let Some(former) = self.0.get_mut(&written.uid)
        {
            former.until = former.until.min(written.resource_version);
        }
    }

    fn of(&self, object: &Object) -> Str {
        let former = self.0.get(&object.uid).filter(|former| object.resource_version < former.until);
        former.map(|former| former.api_version.clone()).unwrap_or_default()
    }
}

impl Server {
    /// The definition of a kind whose versions a webhook converts.
    #[inline]
    pub(super) fn converter(&self, kind: Kind) -> Option<&Definition> {
        self.registry.definition(kind).filter(|definition| definition.converter.is_some())
    }

    /// Whether it takes a webhook to show a stored object in this version.
    pub fn needs_conversion(&self, object: &Object, api_version: &str) -> bool {
        let differs =
            |it: &Definition| spelled_out(it, &self.former_versions.of(object)) != spelled_out(it, api_version);
        self.converter(object.kind).is_some_and(differs)
    }

    /// To be called before a definition takes the place of the one that is served.
    pub(in crate::server) fn note_storage_version(&mut self, new: &Definition) {
        let old = self.registry.definition(new.storage.kind).map(|old| old.storage.api_version.clone());
        let Some(old) = old.filter(|old| *old != new.storage.api_version) else { return };
        let each = self.store.scan(new.storage.kind, "").filter(|object| self.former_versions.of(object).is_empty());
        let each: Vec<_> =
            each.map(|it| (it.uid.clone(), FormerVersion { api_version: old.clone(), until: u64::MAX })).collect();
        self.former_versions.0.extend(each);
    }

    /// Objects are selected as they are stored, so a field that only another version has would select nothing.
    pub(super) fn check_selectable(&self, request: &Request, query: &Query) -> Result<()> {
        let Some(stored) = self.converter(request.kind).and_then(|it| it.storage.custom.as_ref()) else {
            return Ok(());
        };
        let refusal = |field| {
            Status::bad_request(format!(
                "field label not supported: {field}: towtank selects only by the fields of the storage version"
            ))
        };
        query
            .fields
            .fields()
            .find(|it| !it.starts_with("metadata.") && !stored.can_select(it))
            .map(refusal)
            .map_or(Ok(()), Err)
    }
}

fn spelled_out(definition: &Definition, api_version: &str) -> Str {
    if api_version.is_empty() { definition.storage.api_version.clone() } else { api_version.into() }
}

impl Task {
    /// A stored object in some version. Without a webhook it has one form for all.
    pub(super) async fn read_in(&self, stored: Arc<Object>, api_version: &str) -> Result<Arc<Object>> {
        Ok(self.read_all_in(stored.kind, vec![stored], api_version).await?.remove(0))
    }

    pub(super) async fn read_all_in(
        &self,
        kind: Kind,
        stored: Vec<Arc<Object>>,
        api_version: &str,
    ) -> Result<Vec<Arc<Object>>> {
        let objects = stored.into_iter().map(|object| (self.server().former_versions.of(&object), object)).collect();
        self.convert_all(kind, objects, api_version).await
    }

    pub(super) async fn convert(&self, object: Object, from: &str, to: &str) -> Result<Object> {
        let mut converted = self.convert_all(object.kind, vec![(from.into(), Arc::new(object))], to).await?;
        Ok(Arc::unwrap_or_clone(converted.remove(0)))
    }

    /// Each object comes with the version that it is in. Those that are in another than `to` go in one review.
    async fn convert_all(
        &self,
        kind: Kind,
        mut objects: Vec<(Str, Arc<Object>)>,
        to: &str,
    ) -> Result<Vec<Arc<Object>>> {
        let registry = self.server().registry.clone();
        if let Some((definition, webhook)) = registry.definition(kind).and_then(|it| Some((it, it.converter.as_ref()?)))
        {
            let to = spelled_out(definition, to);
            objects.iter_mut().for_each(|(version, _)| *version = spelled_out(definition, version));
            let others: Vec<_> = objects.iter_mut().filter(|(version, _)| *version != to).collect();
            if let Some((from, _)) = others.first() {
                let subject = format!("conversion webhook for {from}, Kind={kind}");
                let failure = |what: String| Status::new(Reason::Unknown, format!("{subject} {what}"));
                let shown = |(version, object): &&mut (Str, Arc<Object>)| {
                    registry.in_version(kind, version).map_or_else(|| object.to_json(version), |it| it.to_json(object))
                };
                let request = json! { "desiredAPIVersion": &to, "objects": Json::from_iter(others.iter().map(shown)) };
                let call_out = CallOut::new(
                    definition.name.clone(),
                    &webhook["clientConfig"],
                    TIMEOUT,
                    kind,
                    json! { "request": request },
                );
                let version = review_version(&webhook["conversionReviewVersions"]);
                let response =
                    self.post(call_out, Kind::CUSTOM_RESOURCE_DEFINITION.group, version, "ConversionReview").await;
                let response = response.map_err(|why| failure(format!("failed: {why}")))?;
                let converted = converted_objects(&response, others.len(), &to).map_err(failure)?;
                let schema =
                    registry.in_version(kind, &to).unwrap_or(&definition.storage).custom.as_ref().map(|it| it.schema());
                for ((_, object), json) in others.into_iter().zip(converted) {
                    let mut taken =
                        take_over(object, json).map_err(|why| failure(format!("returned invalid object: {why}")))?;
                    taken.body = schema.iter().fold(taken.body, |body, schema| schema.prune(&body, &mut Vec::new()));
                    *object = Arc::new(taken);
                }
            }
        }
        Ok(objects.into_iter().map(|(_, object)| object).collect())
    }
}

fn converted_objects<'a>(response: &'a Json, count: usize, to: &str) -> Result<&'a [Json], String> {
    let objects = response["convertedObjects"].items();
    if response["result"]["status"].str() != "Success" {
        return Err(format!(
            "failed: {}",
            response["result"]["message"].as_str().unwrap_or("its result is not a success")
        ));
    } else if objects.len() != count {
        return Err(format!("returned {} objects, expected {count}", objects.len()));
    }
    match objects.iter().map(|object| object["apiVersion"].str()).enumerate().find(|(_, version)| *version != to) {
        Some((index, version)) => Err(format!(
            "returned invalid object at index {index}: invalid groupVersion (expected {to}, received {version})"
        )),
        None => Ok(objects),
    }
}

/// Of the metadata, a webhook may change only the labels and the annotations.
fn take_over(original: &Object, converted: &Json) -> Result<Object, String> {
    let metadata = &converted["metadata"];
    let fixed = [
        ("kind", original.kind.name, &converted["kind"]),
        ("name", &original.key.name, &metadata["name"]),
        ("namespace", &original.key.namespace, &metadata["namespace"]),
        ("UID", &original.uid, &metadata["uid"]),
    ];
    if let Some((what, was, is)) = fixed.into_iter().find(|(_, was, is)| *was != is.str()) {
        return Err(format!("must have the same {what}: {was} != {}", is.str()));
    }
    let [labels, annotations] = ["labels", "annotations"].map(|field| metadata[field].map().clone());
    let mut body = converted.clone();
    body.map_mut().retain(|field, _| !matches!(field, "apiVersion" | "kind" | "metadata"));
    Ok(Object::new(original.kind, Meta { labels, annotations, ..original.meta.clone() }, body))
}
