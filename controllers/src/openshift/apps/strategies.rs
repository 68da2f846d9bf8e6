//! The two ways in which a deployer moves the replicas from one rollout to the next.

use std::sync::Arc;

use towtank_model::Object;

use super::deployer_pod::{Deployer, Stop};
use super::leeway;
use super::rollout::replicas_of;

impl Deployer<'_> {
    pub(super) async fn roll(&self, from: Arc<Object>, desired: i64) -> Result<(), Stop> {
        let (surge, unavailable) = leeway(&self.spec, desired);
        let (mut old, mut new) = (replicas_of(&from), replicas_of(&self.to));
        while (old, new) != (0, desired) {
            let room = desired.min(desired + surge - old);
            if room > new || new > desired {
                new = room.max(0);
                self.scale(&self.to, new).await?;
            }
            if old == 0 {
                continue;
            }
            self.pause(self.seconds("updatePeriodSeconds")).await?;
            // Old pods are needed only for as long as too few new ones are available.
            let needed = async || Ok((desired - unavailable - self.available().await?).max(0));
            if !self.wait(self.seconds("timeoutSeconds"), async || Ok(needed().await? < old)).await? {
                return Err(Stop::Failed("timed out waiting for any update progress to be made".into()));
            }
            old = old.min(needed().await?);
            self.scale(&from, old).await?;
        }
        Ok(())
    }

    /// A first rollout goes this way too, whatever its strategy.
    pub(super) async fn recreate(&self, from: Option<Arc<Object>>, desired: i64) -> Result<(), Stop> {
        let timeout = self.seconds("timeoutSeconds");
        if let Some(from) = &from {
            self.scale(from, 0).await?;
            // It goes on even if they have not stopped by then.
            self.wait(timeout, async || Ok(self.pods_of(from).await?.iter().all(|it| it.status().is_terminal())))
                .await?;
        }
        self.run_hook("mid").await?;
        // Where there is something to go back to, one pod has to prove the version first.
        let trial = if from.is_some() { desired.min(1) } else { desired };
        self.scale(&self.to, trial.max(replicas_of(&self.to))).await?;
        if !self.wait(timeout, async || Ok(self.available().await? >= trial)).await? {
            let (name, seconds) = (&self.to.key, timeout.as_secs());
            return Err(Stop::Failed(format!(
                "the pods of {name} took longer than {seconds} seconds to become available"
            )));
        }
        if trial < desired { self.scale(&self.to, desired).await } else { Ok(()) }
    }
}
