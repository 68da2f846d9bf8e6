//! The four calls of an extender's protocol. The words of a failure are Kubernetes'.

use towtank_model::api::{Node, Pod};
use towtank_model::{Json, Map, Object, Str, json};

use crate::runtime::{Context, Extender};

/// What a filter has made of some nodes.
pub(super) struct Filtered {
    pub(super) passing: Vec<Node>,
    /// Each with its reason, and whether preemption may help.
    pub(super) refused: Vec<(Str, Str, bool)>,
}

/// The pods that are to leave a node.
pub(super) struct Victims<P> {
    pub(super) node: Str,
    pub(super) pods: Vec<P>,
    pub(super) violations: usize,
}

/// Go reads a key in any case, and extenders differ in theirs.
pub fn extender_field<'a>(object: &'a Json, name: &str) -> &'a Json {
    object.map().iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map_or(Json::null(), |(_, value)| value)
}

use extender_field as field;

/// Why an answer counts as a failure: it says so, or a field of it has a type that Go would not decode.
pub fn extender_error(answer: &Json) -> Option<String> {
    let maps = ["FailedAndUnresolvableNodes", "FailedNodes", "NodeNameToMetaVictims", "Nodes"];
    let mistyped = (maps.into_iter().find(|it| !matches!(field(answer, it), Json::Null | Json::Map(_))))
        .or((!matches!(field(answer, "NodeNames"), Json::Null | Json::List(_))).then_some("NodeNames"))
        .or((!matches!(answer, Json::Null | Json::List(_) | Json::Map(_))).then_some("the answer"));
    let own = field(answer, "Error").as_str().filter(|it| !it.is_empty()).map(String::from);
    mistyped.map(|it| format!("json: cannot unmarshal {it}")).or(own)
}

/// As an informer holds it.
fn plain(object: &Object) -> Json {
    object.body.clone().with("metadata", object.meta.to_json().with("managedFields", Json::Null))
}

impl Extender {
    pub(super) fn is_interested_in(&self, pod: &Pod) -> bool {
        let containers = pod.spec().containers().chain(pod.spec().init_containers());
        let mut amounts = containers.flat_map(|it| [it.requests(), it.limits()]);
        self.managed_resources.is_empty()
            || amounts.any(|it| self.managed_resources.iter().any(|name| it.0[name].is_set()))
    }

    pub fn url_of(&self, verb: &str) -> String {
        format!("{}/{verb}", self.url_prefix.trim_end_matches('/'))
    }

    async fn call(&self, cx: &Context, verb: &str, arguments: impl Into<Json>) -> Result<Json, String> {
        let url = self.url_of(verb);
        let (code, body) =
            cx.host.post(self, verb, arguments.into()).await.map_err(|why| format!("Post {url:?}: {why}"))?;
        if code != 200 {
            return Err(format!("failed {verb} with extender at URL {url}, code {code}"));
        }
        let answer: Json = serde_json::from_slice(&body).map_err(|why| format!("{url} has sent no JSON: {why}"))?;
        extender_error(&answer).map_or(Ok(answer), Err)
    }

    fn about(&self, pod: &Pod, nodes: &[Node]) -> Map {
        let names = self.has_node_cache.then(|| Json::from_iter(nodes.iter().map(|it| &it.key.name)));
        let list = || json! { "items": Json::from_iter(nodes.iter().map(|it| plain(it))), "metadata": json! {} };
        let whole = (!self.has_node_cache).then(list);
        Map::from_iter([("NodeNames", names.into()), ("Nodes", whole.into()), ("Pod", plain(pod))])
    }

    pub(super) async fn filter(&self, cx: &Context, pod: &Pod, nodes: &[Node]) -> Result<Filtered, String> {
        let answer = self.call(cx, &self.filter_verb, self.about(pod, nodes)).await?;
        let names: Vec<_> = match field(&answer, "NodeNames") {
            Json::List(names) if self.has_node_cache => names.iter().map(Json::str).collect(),
            _ => field(&answer, "Nodes")["items"].items().iter().map(|it| it["metadata"]["name"].str()).collect(),
        };
        let passing = names.into_iter().map(|name| {
            let prefix = self.url_prefix.as_str();
            nodes.iter().find(|it| it.key.name == name).cloned().ok_or_else(|| {
                format!("extender {prefix:?} claims a filtered node {name:?} which is not found in the input node list")
            })
        });
        let refused =
            [("FailedNodes", true), ("FailedAndUnresolvableNodes", false)].into_iter().flat_map(|(key, may_help)| {
                field(&answer, key).map().iter().map(move |(node, why)| (node.clone(), why.to_str(), may_help))
            });
        Ok(Filtered { passing: passing.collect::<Result<_, _>>()?, refused: refused.collect() })
    }

    /// What it adds to the score of each node. Its own run from 0 to 10, and a plugin's to 100.
    pub(super) async fn prioritize(&self, cx: &Context, pod: &Pod, nodes: &[Node]) -> Result<Vec<(Str, i64)>, String> {
        let answer = self.call(cx, &self.prioritize_verb, self.about(pod, nodes)).await?;
        let weighted = |it: &Json| field(it, "Score").int().saturating_mul(self.weight).saturating_mul(10);
        Ok(answer.items().iter().map(|it| (field(it, "Host").to_str(), weighted(it))).collect())
    }

    /// The ways to preempt that it would have, with each pod as its UID.
    pub(super) async fn preempt(
        &self,
        cx: &Context,
        pod: &Pod,
        ways: &[Victims<Pod>],
    ) -> Result<Vec<Victims<Str>>, String> {
        let shown = |victim: &Pod| {
            if self.has_node_cache {
                json! { "UID": &victim.uid }
            } else {
                plain(victim)
            }
        };
        let by_node = Json::from(Map::from_iter(ways.iter().map(|Victims { node, pods, violations }| {
            (node.clone(), json! { "NumPDBViolations": *violations, "Pods": Json::from_iter(pods.iter().map(shown)) })
        })));
        let (uids, whole) = if self.has_node_cache { (by_node, Json::Null) } else { (Json::Null, by_node) };
        let arguments = [("NodeNameToMetaVictims", uids), ("NodeNameToVictims", whole), ("Pod", plain(pod))];
        let answer = self.call(cx, &self.preempt_verb, Map::from_iter(arguments)).await?;
        let each = field(&answer, "NodeNameToMetaVictims").map().iter().map(|(node, it)| Victims {
            node: node.clone(),
            pods: field(it, "Pods").items().iter().map(|pod| field(pod, "UID").to_str()).collect(),
            violations: field(it, "NumPDBViolations").int().max(0) as usize,
        });
        Ok(each.collect())
    }

    pub(super) async fn bind(&self, cx: &Context, pod: &Pod, node: &Str) -> Result<(), String> {
        let arguments =
            json! { "Node": node, "PodName": &pod.key.name, "PodNamespace": &pod.key.namespace, "PodUID": &pod.uid };
        self.call(cx, &self.bind_verb, arguments).await.map(drop)
    }
}
