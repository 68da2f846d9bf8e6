//! The ClusterRole aggregation controller: gives each ClusterRole with an aggregation rule the rules of the
//! ClusterRoles that it selects.
//!
//! A sync replaces the role's rules with the union of theirs, so a rule that was written by hand is lost.

use std::cell::RefCell;
use std::rc::Rc;

use towtank_model::api::ClusterRole;
use towtank_model::{Json, Key, Object, Result, Selector, Set};

use crate::runtime::{Cache, Context, Delta, Queue, Setup};

struct Aggregator {
    cx: Context,
    roles: Cache<ClusterRole>,
    /// The keys of the roles that aggregate, which are few.
    aggregates: RefCell<Set<Key>>,
    queue: Queue,
}

pub(crate) fn start(setup: &Setup) {
    let this = Rc::new(Aggregator {
        cx: setup.context(),
        roles: setup.cache(),
        aggregates: RefCell::default(),
        queue: Queue::new(setup),
    });
    setup.on(&this, |this, delta: Delta<ClusterRole>| {
        let role = delta.object();
        let mut aggregates = this.aggregates.borrow_mut();
        if matches!(delta, Delta::Deleted(_)) || selectors(role).is_empty() {
            aggregates.swap_remove(&role.key);
        } else {
            aggregates.insert(role.key.clone());
        }
        // Any role may be part of any aggregate, or just have ceased to be, so all are synced.
        aggregates.iter().for_each(|key| this.queue.add(key));
    });
    setup.run(&this, &this.queue, 5, Aggregator::sync);
}

fn selectors(role: &Object) -> &[Json] {
    role.body["aggregationRule"]["clusterRoleSelectors"].items()
}

impl Aggregator {
    async fn sync(&self, key: &Key) -> Result<()> {
        let Some(role) = self.roles.get(key).filter(|role| !selectors(role).is_empty()) else { return Ok(()) };
        let mut rules = Set::default();
        for selector in selectors(&role) {
            let mut parts = self.roles.matching(&key.namespace, &Selector::from_json(selector));
            // In a fixed order, the same rules compare as equal and cause no write.
            parts.sort_by(|left, right| left.key.cmp(&right.key));
            // A role that selects itself is skipped, or it could never lose a rule.
            rules.extend(parts.iter().filter(|part| part.key != *key).flat_map(ClusterRole::rules).cloned());
        }
        if !rules.iter().eq(role.rules()) {
            let body = role.body.clone().with("rules", (!rules.is_empty()).then(|| Json::from_iter(rules)));
            self.cx.client().update(Object { body, ..Object::clone(&role) }).await?;
        }
        Ok(())
    }
}
