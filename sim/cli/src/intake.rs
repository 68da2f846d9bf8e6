//! The flags that say how manifests are read, and how they are judged.

use clap::{Args, ValueEnum};
use towtank::internal::{Accepted, Intake};
use towtank_apiserver::names;

#[derive(Args)]
#[command(next_help_heading = "Manifests")]
pub(crate) struct InputFlags {
    /// The namespace of objects and steps that name none; it is created if need be
    #[arg(long, short, value_name = "NAME", value_parser = namespace)]
    namespace: Option<String>,
    /// In the place of the file's own: `all`, names, `-name`, and add-ons such as `all,openshift`
    #[arg(long, value_name = "LIST", value_delimiter = ',', allow_hyphen_values = true)]
    controllers: Vec<String>,
    /// What to do with a kind that has no definition
    #[arg(long, default_value = "refuse")]
    unknown_kinds: UnknownKinds,
}

#[derive(Args)]
#[command(next_help_heading = "Manifests")]
pub(crate) struct VerdictFlags {
    /// Fail on any warning
    #[arg(long)]
    strict: bool,
    /// Live with what is found about one object; repeatable
    #[arg(long, value_name = "[FINDING:]KIND/[NAMESPACE/]NAME")]
    accept: Vec<Accepted>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum UnknownKinds {
    Refuse,
    Store,
}

fn namespace(text: &str) -> Result<String, &'static str> {
    names::dns_label(text)
        .map_or(Ok(text.into()), |_| Err("expected at most 63 lower-case letters, digits and hyphens"))
}

impl InputFlags {
    pub(crate) fn intake(&self, verdict: Option<&VerdictFlags>) -> Intake {
        Intake {
            namespace: self.namespace.clone(),
            controllers: self.controllers.clone(),
            stores_unknown_kinds: self.unknown_kinds == UnknownKinds::Store,
            is_strict: verdict.is_some_and(|it| it.strict),
            accepted: verdict.map(|it| it.accept.clone()).unwrap_or_default(),
            is_for_check: false,
        }
    }
}
