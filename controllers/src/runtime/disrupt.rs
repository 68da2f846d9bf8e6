//! Deleting a pod on behalf of the cluster, as preemption and taint eviction do.

use towtank_model::api::Pod;
use towtank_model::{DeleteOptions, Patch, Reason, Result, Subresource, json};

use super::{Client, Tolerate};

impl Client {
    /// Deletes a pod for no fault of its own, and first says so in its status, where a Job's failure policy looks.
    pub(crate) async fn disrupt(&self, pod: &Pod, reason: &str, message: &str) -> Result<()> {
        let target = json! {
            "lastTransitionTime": self.host.now(),
            "message": message,
            "reason": reason,
            "status": "True",
            "type": "DisruptionTarget",
        };
        // The UID, here and in the delete, keeps both off a new pod of the same name.
        let patch = json! { "metadata": json! { "uid": &pod.uid }, "status": json! { "conditions": [target] } };
        if self.patch(pod, Subresource::Status, Patch::Strategic(patch)).await.tolerate(Reason::NotFound)?.is_some() {
            let options = DeleteOptions { uid: Some(pod.uid.clone()), ..DeleteOptions::default() };
            self.delete_with(pod, options).await.tolerate(Reason::NotFound)?;
        }
        Ok(())
    }
}
