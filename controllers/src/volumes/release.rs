//! The binder's sync of a volume: what becomes of one whose claim is gone, or has taken another.

use towtank_model::api::{PersistentVolume, PersistentVolumeClaim};
use towtank_model::{Json, Key, Object, Reason, Result};

use super::binder::Binder;
use super::{BOUND_BY_CONTROLLER, PROVISIONED_BY, claim_key, phase};
use crate::runtime::{Severity, Tolerate};

fn is_released(volume: &PersistentVolume) -> bool {
    matches!(phase(volume), "Released" | "Failed")
}

impl Binder {
    /// Makes a volume available, leaves it to its claim, or releases it.
    pub(super) async fn sync_volume(&self, volume: &PersistentVolume) -> Result<()> {
        // A reservation without a UID is not a binding yet.
        let Some(key) = claim_key(volume).filter(|_| volume.spec().claim_uid().is_some()) else {
            return self.set_phase(volume, "Available", None).await;
        };
        let Some(claim) = self.claim_of(volume, &key).await? else { return self.reclaim(volume).await };
        // If the claim names this volume or none, its own sync completes the binding. If it has taken another, a volume
        // that was made for it is of no more use, and any other is freed.
        if ["", &volume.key.name].contains(&claim.spec().volume_name()) {
            Ok(())
        } else if volume.annotations.contains_key(PROVISIONED_BY) && volume.spec().reclaim_policy() == "Delete" {
            self.reclaim(volume).await
        } else {
            self.unbind(volume).await
        }
    }

    /// The very claim that the volume is bound to, and not a namesake.
    ///
    /// A volume can reach the cache before its claim does, and must not be wiped for that, so the server is asked
    /// before a release.
    async fn claim_of(&self, volume: &PersistentVolume, key: &Key) -> Result<Option<PersistentVolumeClaim>> {
        let is_own = |claim: &PersistentVolumeClaim| volume.spec().claim_uid() == Some(&claim.uid);
        match self.claims.get(key).filter(is_own) {
            None if !is_released(volume) => {
                Ok(self.cx.client().get(key).await.tolerate(Reason::NotFound)?.filter(is_own))
            }
            cached => Ok(cached),
        }
    }

    /// Marks the volume `Released`. The sync that this causes applies the reclaim policy.
    async fn reclaim(&self, volume: &PersistentVolume) -> Result<()> {
        if !is_released(volume) {
            return self.set_phase(volume, "Released", None).await;
        }
        let spec = volume.spec();
        let name = volume.key.name.as_str();
        let is_provisioners = volume.annotations.contains_key(PROVISIONED_BY) || spec.0["csi"].is_set();
        let why = match (spec.reclaim_policy(), spec.0.at("hostPath.path").as_str()) {
            // There is no data to scrub, so to recycle is only to unbind.
            ("Recycle", path) if path.is_some() || spec.0["nfs"].is_set() => return self.unbind(volume).await,
            ("Recycle", _) => "No recycler plugin found for the volume!".into(),
            // Whoever made the volume deletes it.
            ("Delete", _) if is_provisioners => return Ok(()),
            // Kubernetes deletes no host path outside /tmp.
            ("Delete", Some(path)) if path.starts_with("/tmp/") => {
                return self.cx.client().delete(volume).await.tolerate(Reason::NotFound).map(drop);
            }
            ("Delete", Some(path)) => format!("host_path deleter only supports /tmp/.+ but received provided {path}"),
            ("Delete", None) => {
                format!("error getting deleter volume plugin for volume {name:?}: no deletable volume plugin matched")
            }
            // Under `Retain` the volume stays released until a user deals with it.
            _ => return Ok(()),
        };
        if phase(volume) != "Failed" {
            self.set_phase(volume, "Failed", Some(&why)).await?;
            self.events.record(volume, Severity::Warning, &format!("VolumeFailed{}", spec.reclaim_policy()), why);
        }
        Ok(())
    }

    /// Frees the volume for another claim. One that a user has reserved stays reserved for that name.
    async fn unbind(&self, volume: &PersistentVolume) -> Result<()> {
        let mut freed = Object::clone(volume);
        match freed.annotations.remove(BOUND_BY_CONTROLLER) {
            Some(_) => freed.body["spec"].set("claimRef", Json::Null),
            None => freed.body["spec"]["claimRef"].set("uid", Json::Null),
        }
        self.cx.client().update(freed).await.map(drop)
    }
}
