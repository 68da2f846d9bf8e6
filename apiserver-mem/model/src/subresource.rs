//! The parts of an object that have a URL and rules of their own.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use crate::schema::Shape;
use crate::{Kind, Verb};

static SCALE: LazyLock<Shape> = LazyLock::new(|| Shape::named("autoscaling.v1.Scale"));
static BINDING: LazyLock<Shape> = LazyLock::new(|| Shape::named("core.v1.Binding"));
static EVICTION: LazyLock<Shape> = LazyLock::new(|| Shape::named("policy.v1.Eviction"));
static TOKEN: LazyLock<Shape> = LazyLock::new(|| Shape::named("authentication.v1.TokenRequest"));

/// The object itself, or one of its subresources.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Subresource {
    #[default]
    #[serde(skip)]
    None,
    Status,
    Scale,
    Binding,
    Finalize,
    Eviction,
    Approval,
    Token,
    Resize,
    EphemeralContainers,
    Instantiate,
    Rollback,
}

impl Subresource {
    /// All but `None`.
    pub const SUBRESOURCES: [Subresource; 11] = [
        Subresource::Status,
        Subresource::Scale,
        Subresource::Binding,
        Subresource::Finalize,
        Subresource::Eviction,
        Subresource::Approval,
        Subresource::Token,
        Subresource::Resize,
        Subresource::EphemeralContainers,
        Subresource::Instantiate,
        Subresource::Rollback,
    ];

    /// As in a URL; empty for the object itself.
    pub fn name(self) -> &'static str {
        match self {
            Subresource::None => "",
            Subresource::Status => "status",
            Subresource::Scale => "scale",
            Subresource::Binding => "binding",
            Subresource::Finalize => "finalize",
            Subresource::Eviction => "eviction",
            Subresource::Approval => "approval",
            Subresource::Token => "token",
            Subresource::Resize => "resize",
            Subresource::EphemeralContainers => "ephemeralcontainers",
            Subresource::Instantiate => "instantiate",
            Subresource::Rollback => "rollback",
        }
    }

    pub fn named(name: &str) -> Option<Subresource> {
        Subresource::SUBRESOURCES.into_iter().find(|subresource| subresource.name() == name)
    }

    /// Whether it takes this verb. For the object itself, that is for its kind to say.
    pub fn allows(self, verb: Verb) -> bool {
        match self {
            Subresource::None => true,
            Subresource::Status
            | Subresource::Scale
            | Subresource::Approval
            | Subresource::Resize
            | Subresource::EphemeralContainers => {
                matches!(verb, Verb::Get | Verb::Update | Verb::Patch)
            }
            Subresource::Binding
            | Subresource::Eviction
            | Subresource::Token
            | Subresource::Instantiate
            | Subresource::Rollback => verb == Verb::Create,
            Subresource::Finalize => verb == Verb::Update,
        }
    }

    /// Whether it is an action of a [`Strategy`](crate::strategy::Strategy).
    pub fn is_action(self) -> bool {
        matches!(self, Subresource::Instantiate | Subresource::Rollback)
    }

    /// The kind, apiVersion and shape of this subresource, if they are not those of the object.
    pub fn own_type(self) -> Option<(Kind, &'static str, &'static Shape)> {
        match self {
            Subresource::Scale => Some((Kind::SCALE, "autoscaling/v1", &SCALE)),
            Subresource::Binding => Some((Kind::BINDING, "v1", &BINDING)),
            Subresource::Eviction => Some((Kind::EVICTION, "policy/v1", &EVICTION)),
            Subresource::Token => Some((Kind::TOKEN_REQUEST, "authentication.k8s.io/v1", &TOKEN)),
            _ => None,
        }
    }
}
