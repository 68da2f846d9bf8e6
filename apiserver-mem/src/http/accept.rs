//! Choosing the form of a response by the `Accept` header.

use super::JSON;
use super::body::YAML;
use crate::{Reason, Result, Status};

/// What a client asks for with `as=` in a media type.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Representation {
    /// The objects themselves.
    Objects,
    /// The rows that `kubectl get` prints.
    Table,
    /// One object without its body.
    Metadata,
    /// A list of objects without their bodies.
    MetadataList,
    /// All groups, versions and resources in one document.
    AggregatedDiscovery,
}

/// The outcome of the negotiation.
#[derive(Clone, Copy)]
pub(super) struct Accept {
    pub(super) representation: Representation,
    /// The apiVersion of a table or of metadata.
    pub(super) api_version: &'static str,
    pub(super) is_yaml: bool,
}

impl Accept {
    /// The best choice that can be served. That is never protobuf, beside which every client also takes JSON.
    pub(super) fn negotiate(header: &str, has_table: bool) -> Result<Accept> {
        let choices = header.split(',').filter_map(Accept::read);
        let choices = choices.filter(|(_, it)| has_table || it.representation != Representation::Table);
        // The least in reverse order, so that of choices with one weight the first wins.
        let best = choices.min_by(|(left, _), (right, _)| right.total_cmp(left)).map(|(_, accept)| accept);
        let message = format!("only the following media types are accepted: {JSON}, {YAML}");
        best.ok_or_else(|| Status::new(Reason::NotAcceptable, message))
    }

    /// One media range with its weight, if it can be served.
    fn read(choice: &str) -> Option<(f32, Accept)> {
        let mut parts = choice.split(';').map(str::trim);
        let media_type = parts.next().filter(|it| [JSON, YAML, "application/*", "*/*", ""].contains(it))?;
        let parameter = |name: &str| parts.clone().find_map(|part| part.strip_prefix(name)).unwrap_or_default();
        let representation = match (parameter("as="), parameter("g="), parameter("v=")) {
            ("", ..) => Representation::Objects,
            ("Table", "meta.k8s.io", "v1" | "v1beta1") => Representation::Table,
            ("PartialObjectMetadata", "meta.k8s.io", "v1" | "v1beta1") => Representation::Metadata,
            ("PartialObjectMetadataList", "meta.k8s.io", "v1" | "v1beta1") => Representation::MetadataList,
            ("APIGroupDiscoveryList", "apidiscovery.k8s.io", "v2") => Representation::AggregatedDiscovery,
            _ => return None,
        };
        let api_version = if parameter("v=") == "v1beta1" { "meta.k8s.io/v1beta1" } else { "meta.k8s.io/v1" };
        Some((
            parameter("q=").parse().unwrap_or(1.0),
            Accept { representation, api_version, is_yaml: media_type == YAML },
        ))
    }
}
