//! What guests have needed to be allowed, over any number of runs, and the smallest roles for that.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use towtank_apiserver::{Findings, Json, Key, Needs, Str, UserInfo, json};

/// By the names of their users.
#[derive(Default)]
pub(crate) struct LeastRoles(Mutex<BTreeMap<Str, Subject>>);

struct Subject {
    user: UserInfo,
    /// Whether its account is made up here, as the guest was an administrator.
    is_new: bool,
    needs: Needs,
}

impl LeastRoles {
    /// The replicas of an operator give one name.
    pub(super) fn note(&self, guest: &str, Findings { user, needs, .. }: &Findings) {
        let Some(user) = user.as_deref().filter(|user| **user != UserInfo::anonymous()) else { return };
        let is_new = user.is_master();
        let user = if is_new { &UserInfo::of_account(&account_for(guest)) } else { user };
        let new = || Subject { user: user.clone(), is_new, needs: Needs::default() };
        self.0.lock().entry(user.name.clone()).or_insert_with(new).needs.extend(needs.iter().cloned());
    }

    /// A file that `kubectl apply` takes.
    pub(crate) fn to_yaml(&self) -> String {
        let document = |manifest: Json| format!("---\n{}", serde_saphyr::to_string(&manifest).unwrap_or_default());
        self.0.lock().values().flat_map(Subject::manifests).map(document).collect()
    }
}

impl Subject {
    fn manifests(&self) -> Vec<Json> {
        let account = self.user.account();
        let name = match &account {
            Some(Key { namespace, name }) => format!("{namespace}:{name}"),
            None => format!("user:{}", self.user.name.replace(['/', '%'], "-")),
        };
        let roles = self.needs.manifests(&name, &self.user);
        let account = account.filter(|_| self.is_new).map(|Key { namespace, name }| {
            let metadata = json! { "name": name, "namespace": namespace };
            json! { "apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata }
        });
        account.into_iter().chain(roles).collect()
    }
}

/// It is named after the guest, as far as the rules for names allow.
fn account_for(guest: &str) -> Key {
    let name = guest.strip_prefix("client/").unwrap_or(guest).to_lowercase();
    let words: Vec<_> = name.split(|it: char| !it.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    Key::new("default", if words.is_empty() { "unnamed".into() } else { words.join("-") })
}
