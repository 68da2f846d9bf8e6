//! The keys of a scenario that are about operators: their syntax, and the way from that to a plan and back.
//!
//! The comments on fields are the descriptions in the JSON Schema.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use towtank_apiserver::{Json, Key, names};

use super::format::File;
use super::to_plan::require;
use crate::error::Error;
use crate::input::Node;
use crate::plan::{self, ClusterSpec, Command, MOST_REPLICAS, Operators, StepAction};

/// A program that is started with a kubeconfig for the cluster, and again after it exits.
#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Operator {
    /// The process that faults name. Further replicas are `NAME-1`, and so on.
    pub(super) name: String,
    /// The program and its arguments. No shell reads them.
    pub(super) command: Vec<String>,
    /// Where it runs, relative to this file. By default, beside this file.
    pub(super) working_dir: Option<PathBuf>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) env: BTreeMap<String, String>,
    /// As `namespace/name`. By default it may do anything.
    pub(super) service_account: Option<String>,
    /// By default 1.
    pub(super) replicas: Option<usize>,
    /// The port on which it serves the webhooks of each Service, which is named as `namespace/name`, or the extender
    /// that has a `urlPrefix`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) webhooks: BTreeMap<String, u16>,
}

#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Upgrade {
    pub(super) operator: String,
    pub(super) command: Vec<String>,
    /// Where it runs, relative to this file. By default, beside this file.
    pub(super) working_dir: Option<PathBuf>,
}

#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct CannedAnswer {
    /// A `*` stands for any characters. A query counts only if this has one.
    url: String,
    /// By default, any.
    #[serde(skip_serializing_if = "Option::is_none")]
    method: Option<String>,
    /// By default 200.
    #[schemars(range(min = 200, max = 599))]
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<u16>,
    /// A string is sent as it is, and anything else as JSON.
    #[schemars(with = "Option<serde_json::Value>")]
    body: Option<Json>,
}

/// A field, with all within it.
#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct IgnoredField {
    /// As in a manifest.
    pub(super) kind: String,
    /// As a report has it, such as `status.attempts`.
    pub(super) path: String,
}

/// Adds the operators' processes and webhooks to the cluster. Those of the command line have no node.
pub(super) fn to_plan(file: &File, root: &Node, cluster: &mut ClusterSpec) -> Result<Operators, Error> {
    let at = |key: &str, index: usize| {
        let node = root.get(key).and_then(|list| list.items().get(index));
        move |error: Error| node.into_iter().fold(error, Error::within)
    };
    let patience = cluster.control_plane.is_none().then_some("patience");
    let http = cluster.extenders().is_empty().then_some("http");
    if let Some(node) = http.into_iter().chain(["ignoreFields"]).chain(patience).find_map(|key| root.get(key))
        && file.operators.is_empty()
    {
        return Err(node.error("this is about operators, and there are none").help("add `operators`, or `--operator`"));
    }
    let each = file.operators.iter().enumerate();
    let each = each.map(|(index, it)| it.to_plan(root, cluster).map_err(at("operators", index)));
    let http = file.http.iter().enumerate().map(|(index, it)| it.to_plan().map_err(at("http", index)));
    Ok(Operators {
        each: each.collect::<Result<_, _>>()?,
        http: http.collect::<Result<_, _>>()?,
        ignored_fields: file.ignore_fields.iter().map(|it| (it.kind.clone(), it.path.clone())).collect(),
        patience: file.patience.map(|span| span.0),
        always_compares: false,
    })
}

fn command(words: &[String], working_dir: Option<&Path>, node: &Node) -> Result<Command, Error> {
    require(words.first().is_some_and(|program| !program.is_empty()), "`command` needs a program")?;
    Ok(Command { words: words.into(), folder: folder_beside(node, working_dir.unwrap_or(Path::new("")))? })
}

/// The canonical path of a folder that the file of this node names.
pub(super) fn folder_beside(node: &Node, folder: &Path) -> Result<PathBuf, Error> {
    let folder = Path::new(".").join(node.path()).with_file_name("").join(folder);
    folder.canonicalize().map_err(|why| Error::new(format!("cannot run anything in {}: {why}", folder.display())))
}

/// The way to a folder from that of a file, unless they are the same. Both are canonical.
pub(super) fn way_to(folder: &Path, from: &Path) -> Option<PathBuf> {
    let shared = from.components().zip(folder.components()).take_while(|(left, right)| left == right).count();
    let up = from.components().skip(shared).map(|_| Component::ParentDir);
    Some(PathBuf::from_iter(up.chain(folder.components().skip(shared)))).filter(|way| way != Path::new(""))
}

impl Operator {
    fn to_plan(&self, root: &Node, cluster: &mut ClusterSpec) -> Result<plan::Operator, Error> {
        let Operator { name, env, webhooks, .. } = self.clone();
        let replicas = self.replicas.unwrap_or(1);
        require((1..=MOST_REPLICAS).contains(&replicas), &format!("`replicas` must be from 1 to {MOST_REPLICAS}"))?;
        let rule = "an operator's name has lower-case letters, digits and `-`, as it is that of its host too";
        require(names::dns_label(&name).is_none(), rule).map_err(|error| error.about(&name))?;
        require(env.keys().all(|it| !it.is_empty() && !it.contains('=')), "the name of a variable cannot have a `=`")?;
        let processes = (0..replicas).map(|it| if it == 0 { name.clone() } else { format!("{name}-{it}") });
        let processes: Vec<&str> = processes.map(|name| &*name.leak()).collect();
        processes.iter().try_for_each(|process| cluster.add_operator(process))?;
        for target in webhooks.keys() {
            let targets = &mut Arc::make_mut(&mut cluster.server).webhook_targets;
            require(targets.iter().all(|it| it != target), &format!("the webhook `{target}` is served twice"))?;
            targets.push(target.as_str().into());
        }
        let account = self.service_account.as_deref().map(|it| it.split_once('/').unwrap_or(("default", it)));
        let account = account.map(|(namespace, name)| Key::new(namespace, name));
        let command = command(&self.command, self.working_dir.as_deref(), root)?;
        Ok(plan::Operator { processes, command, env, account, webhooks })
    }

    /// For a file in this folder.
    pub(super) fn of(operator: &plan::Operator, folder: &Path) -> Operator {
        Operator {
            name: operator.name().into(),
            command: operator.command.words.clone(),
            working_dir: way_to(&operator.command.folder, folder),
            env: operator.env.clone(),
            service_account: operator.account.as_ref().map(|Key { namespace, name }| format!("{namespace}/{name}")),
            replicas: Some(operator.processes.len()).filter(|replicas| *replicas > 1),
            webhooks: operator.webhooks.clone(),
        }
    }
}

impl Upgrade {
    pub(super) fn to_plan(&self, operators: &Operators, node: &Node) -> Result<StepAction, Error> {
        let names = || operators.each.iter().map(plan::Operator::name);
        let unknown = || Error::unknown("operator", &self.operator, names());
        let operator = names().find(|name| *name == self.operator).ok_or_else(unknown)?;
        Ok(StepAction::Upgrade { operator, command: command(&self.command, self.working_dir.as_deref(), node)? })
    }

    /// For a file in this folder.
    pub(super) fn of(operator: &str, command: &Command, folder: &Path) -> Upgrade {
        Upgrade {
            operator: operator.into(),
            command: command.words.clone(),
            working_dir: way_to(&command.folder, folder),
        }
    }
}

impl CannedAnswer {
    fn to_plan(&self) -> Result<plan::CannedAnswer, Error> {
        let CannedAnswer { url, method, status, body } = self.clone();
        let answer = plan::CannedAnswer { url, method, status: status.unwrap_or(200), body: body.unwrap_or_default() };
        answer.check().map(|()| answer)
    }
}

impl From<&plan::CannedAnswer> for CannedAnswer {
    fn from(answer: &plan::CannedAnswer) -> CannedAnswer {
        let plan::CannedAnswer { url, method, status, body } = answer.clone();
        CannedAnswer { url, method, status: Some(status).filter(|status| *status != 200), body: Some(body) }
    }
}
