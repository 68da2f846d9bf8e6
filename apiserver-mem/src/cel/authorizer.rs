//! The variable `authorizer`, by which an expression asks what a user may do.

use std::sync::Arc;

use cel::Value;
use cel::objects::Opaque;

use super::Variable;
use super::cost::charge;
use crate::rbac::{Decision, Rbac};
use crate::{Json, Key, Permission, User, UserInfo};

/// Kubernetes has room for two checks in one expression.
const CHECK_COST: usize = 700_000;

/// A question that calls such as `.group('apps').resource('deployments')` narrow down, or the answer to one.
#[derive(Clone, Debug)]
struct Question {
    rbac: Arc<Rbac>,
    user: User,
    about: Permission,
    decision: Option<Decision>,
}

/// No expression has a use for comparing them.
impl PartialEq for Question {
    fn eq(&self, other: &Question) -> bool {
        *self.user == *other.user && self.about == other.about && self.decision == other.decision
    }
}

impl Eq for Question {}

impl Opaque for Question {
    fn runtime_type_name(&self) -> &str {
        "kubernetes.authorization"
    }
}

impl Variable {
    /// It is a map with the field `requestResource`, and for its methods it keeps the plain question under the empty key.
    pub(crate) fn authorizer(rbac: Arc<Rbac>, user: User, request: &Json) -> Variable {
        let resource = &request["requestResource"];
        let key = Key::new(request["namespace"].to_str(), request["name"].to_str());
        let own = Permission::new("", resource["group"].str(), resource["resource"].str(), &key)
            .of_part(request["subResource"].str());
        let question =
            |about| Value::Opaque(Arc::new(Question { rbac: rbac.clone(), user: user.clone(), about, decision: None }));
        let entries = [("", question(Permission::default())), ("requestResource", question(own))];
        let map = entries.into_iter().map(|(name, question)| (name.into(), question)).collect();
        Variable::of(Value::Map(cel::objects::Map { map: Arc::new(map) }))
    }
}

pub(super) fn call(name: &str, target: &Value, args: &[Value]) -> Option<Value> {
    let mut question = match target {
        Value::Map(map) => return call(name, map.map.get(&cel::objects::Key::from(""))?, args),
        Value::Opaque(opaque) => opaque.downcast_ref::<Question>()?.clone(),
        _ => return None,
    };
    let texts = args.iter().map(|arg| if let Value::String(text) = arg { Some(text.as_str()) } else { None });
    let about = &mut question.about;
    match (name, &texts.collect::<Option<Vec<_>>>()?[..]) {
        ("allowed", []) => return Some(question.decision?.is_allowed.into()),
        ("reason", []) => return Some(question.decision?.reason.into()),
        ("errored", []) => return Some(false.into()),
        ("error", []) => return Some("".into()),
        ("serviceAccount", [namespace, name]) => {
            question.user = UserInfo::of_account(&Key::new(*namespace, *name)).into()
        }
        ("path", [path]) => about.path = (*path).into(),
        ("group", [group]) => about.group = (*group).into(),
        ("resource", [resource]) => about.resource = (*resource).into(),
        ("subresource", [part]) => {
            *about = Permission { resource: about.plural().into(), ..about.clone() }.of_part(part)
        }
        ("namespace", [namespace]) => about.namespace = (*namespace).into(),
        ("name", [name]) => about.name = (*name).into(),
        // RBAC goes by neither.
        ("fieldSelector" | "labelSelector", [_]) => {}
        ("check", [verb]) => {
            charge(|| CHECK_COST).ok()?;
            about.verb = (*verb).into();
            question.decision = Some(question.rbac.decide(&question.user, about));
        }
        _ => return None,
    }
    Some(Value::Opaque(Arc::new(question)))
}
