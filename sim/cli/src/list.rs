use clap::{Args, ValueEnum};
use towtank::internal::{bugs, controllers, invariants, races};

use crate::Format;
use crate::failure::{Failure, print, print_json};

#[derive(Args)]
pub(crate) struct List {
    what: Topic,
    #[arg(long, default_value = "text")]
    format: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Topic {
    /// The guards that `--bug` switches off
    Bugs,
    /// What is checked in every run
    Invariants,
    /// What Kubernetes itself does wrong, which `ignore` accepts by name
    Races,
    /// What runs in a cluster
    Controllers,
}

impl List {
    pub(crate) fn execute(self) -> Result<(), Failure> {
        let items = match self.what {
            Topic::Bugs => bugs(),
            Topic::Invariants => invariants(),
            Topic::Races => races(),
            Topic::Controllers => controllers(),
        };
        let width = items.iter().map(|item| item.name.len()).max().unwrap_or(0);
        match self.format {
            Format::Text => {
                print(items.iter().map(|item| format!("{:width$}  {}\n", item.name, item.description)).collect())
            }
            Format::Json => print_json(&serde_json::json!(items)),
        }
    }
}
