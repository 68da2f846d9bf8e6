//! How an owner takes and lets go of dependents, for every pair of kinds.

use towtank_apiserver::api::Typed;
use towtank_apiserver::{Object, Reason, Result, Status};

use super::{Client, Tolerate};

#[derive(PartialEq)]
enum Decision {
    Keep,
    Adopt,
    Release,
    Ignore,
}

fn decide(owner: &Object, candidate: &Object, matches: bool) -> Decision {
    match candidate.controller() {
        Some(reference) if reference.uid != owner.uid => Decision::Ignore,
        Some(_) if matches => Decision::Keep,
        _ if owner.is_deleting() => Decision::Ignore,
        Some(_) => Decision::Release,
        None if matches && !candidate.is_deleting() => Decision::Adopt,
        None => Decision::Ignore,
    }
}

/// Adopts the orphans that match, releases the dependents that no longer do, and returns what the owner then has.
///
/// After a failure the owner's view is incomplete, so the caller must not act on it.
pub(crate) async fn claim<K: Typed>(
    client: &Client,
    owner: &Object,
    candidates: Vec<K>,
    matches: impl Fn(&K) -> bool,
) -> Result<Vec<K>> {
    let mut claimed = Vec::with_capacity(candidates.len());
    let mut is_owner_confirmed = false;
    for candidate in candidates {
        match decide(owner, &candidate, matches(&candidate)) {
            Decision::Keep => claimed.push(candidate),
            Decision::Adopt => {
                if !is_owner_confirmed {
                    confirm_alive(client, owner).await?;
                    is_owner_confirmed = true;
                }
                let adopted = client.set_owners(&candidate, &[owner.controller_reference()]).await;
                claimed.extend(adopted.tolerate(Reason::NotFound)?.map(K::from));
            }
            Decision::Release => {
                // Invalid means another UID: the dependent has gone and a namesake has come.
                client
                    .remove_owners(&candidate, &[&owner.uid])
                    .await
                    .tolerate(Reason::NotFound)
                    .tolerate(Reason::Invalid)?;
            }
            Decision::Ignore => {}
        }
    }
    Ok(claimed)
}

/// A stale cache may show an owner as alive while the garbage collector orphans its dependents. Adopting them back
/// would have them deleted along with it (kubernetes#42639).
async fn confirm_alive(client: &Client, owner: &Object) -> Result<()> {
    let live = client.get_any(owner.kind, &owner.key).await?;
    if live.uid != owner.uid || live.is_deleting() {
        return Err(Status::new(Reason::Conflict, format!("{owner} has been deleted, and cannot adopt")));
    }
    Ok(())
}
