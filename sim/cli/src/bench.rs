use std::time::Instant;

use clap::Args;
use towtank::internal::{self, Work};

use crate::Format;
use crate::failure::{Failure, print, print_json};

#[derive(Args)]
pub(crate) struct Bench {
    /// How many nodes, of 110 pods each
    #[arg(long, default_value_t = 100, value_name = "N")]
    nodes: usize,
    /// How many Deployments
    #[arg(long, default_value_t = 100, value_name = "N")]
    deployments: usize,
    /// How many pods each has
    #[arg(long, default_value_t = 50, value_name = "N")]
    replicas: usize,
    #[arg(long, default_value = "text")]
    format: Format,
}

impl Bench {
    pub(crate) fn execute(self) -> Result<(), Failure> {
        let bench = internal::Bench::new(self.nodes, self.deployments, self.replicas)?;
        #[expect(clippy::disallowed_methods, reason = "this times the run from outside")]
        let start = Instant::now();
        let Work { pods, reconciles, writes } = bench.roll_out()?;
        let seconds = start.elapsed().as_secs_f64();
        bench.check()?;
        let rate = |count: u64| format!("{count:>9}  {:>9.0} a second", count as f64 / seconds);
        match self.format {
            Format::Text => print(format!(
                "{pods} pods available on {} nodes in {seconds:.3} s\n  reconciles {}\n  writes     {}\n",
                self.nodes,
                rate(reconciles),
                rate(writes)
            )),
            Format::Json => print_json(
                &serde_json::json!({ "pods": pods, "reconciles": reconciles, "writes": writes, "seconds": seconds }),
            ),
        }
    }
}
