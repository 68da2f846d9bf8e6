//! What a host needs to know of an extender in order to call it.

use std::time::Duration;

use towtank_model::Str;

/// A server that has a say in scheduling. A verb that is empty is not called.
#[derive(Clone, Debug, Default)]
pub struct Extender {
    pub url_prefix: Str,
    pub filter_verb: Str,
    pub prioritize_verb: Str,
    pub preempt_verb: Str,
    pub bind_verb: Str,
    pub weight: i64,
    pub timeout: Duration,
    /// In base64, the authorities that are trusted to vouch for it. `None` if any certificate will do.
    pub ca_bundle: Option<Str>,
    /// Whether it is sent names and UIDs, and not whole objects.
    pub has_node_cache: bool,
    /// If there are any, it is asked only about the pods that use one.
    pub managed_resources: Vec<Str>,
    /// Those of them that the scheduler does not count.
    pub ignored_resources: Vec<Str>,
    /// Whether scheduling goes on without it if a call fails.
    pub is_ignorable: bool,
}
