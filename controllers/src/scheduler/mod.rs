//! Binds each pod to the best node that fits it.
//!
//! One task decides, pod by pod. The requests that follow are left to tasks of their own, so that a slow one does not
//! hold up the next pod.

mod census;
mod ledger;
mod line;
mod plugins;
mod preemption;
mod requests;
mod resources;
mod room;
mod search;
mod storage;
mod tenant;
mod terms;

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use towtank_model::api::{Namespace, Node, Pod};
use towtank_model::{FieldSelector, Kind, Object, Set, Str};

use self::ledger::Tenancy;
use self::line::{Changes, Line, NODE_CHANGED, POD_CAME, POD_LEFT, STORAGE_CHANGED};
use self::plugins::Applicant;
pub use self::resources::Resources;
use self::search::{Diagnosis, Search, unavailable};
use self::storage::Storage;
use self::tenant::Tenant;
use self::terms::Stance;
use crate::runtime::{Cache, Delta, Recorder, Setup};

const NAME: &str = "default-scheduler";

struct Scheduler {
    cx: Setup,
    pods: Cache<Pod>,
    line: Rc<Line>,
    events: Recorder,
    search: RefCell<Search>,
    /// The UIDs of the pods that it has preempted and not yet seen to go.
    victims: RefCell<Set<Str>>,
    /// Most pods refer to none of these, so each is followed only once one does.
    storage: OnceCell<Rc<Storage>>,
    namespaces: OnceCell<Cache<Namespace>>,
    budgets: OnceCell<Cache<Arc<Object>>>,
}

pub(crate) fn start(setup: &Setup) {
    // A finished pod takes no room, and to this watch it is deleted.
    let unfinished = FieldSelector::default().and_not("status.phase", "Succeeded").and_not("status.phase", "Failed");
    setup.cache::<Node>();
    let (search, victims, storage, namespaces, budgets) = Default::default();
    let pods = setup.cache_of(Kind::POD, unfinished);
    let line = Line::new(setup.context());
    let cx = setup.clone();
    let events = Recorder::new(setup, NAME);
    let this = Rc::new(Scheduler { cx, pods, line, events, search, victims, storage, namespaces, budgets });
    setup.on(&this, Scheduler::node_changed);
    setup.on(&this, Scheduler::pod_changed);
    setup.spawn(this.run());
}

fn awaits_scheduling(pod: &Pod) -> bool {
    let spec = pod.spec();
    spec.node_name().is_empty()
        && spec.scheduler_name() == NAME
        && spec.scheduling_gates().is_empty()
        && !pod.is_deleting()
}

fn offers_the_same(old: &Node, new: &Node) -> bool {
    (&old.labels, old.spec().0, old.status().allocatable().0)
        == (&new.labels, new.spec().0, new.status().allocatable().0)
}

impl Scheduler {
    fn node_changed(&self, delta: Delta<Node>) {
        self.search.borrow_mut().ledger.set_node(delta.object(), !matches!(delta, Delta::Deleted(_)));
        if !matches!(&delta, Delta::Updated { old, new } if offers_the_same(old, new)) {
            self.line.announce(NODE_CHANGED);
        }
    }

    fn pod_changed(&self, delta: Delta<Pod>) {
        let pod = delta.object();
        let earlier = match &delta {
            Delta::Deleted(pod) => return self.pod_left(pod),
            Delta::Updated { old, new } if old.uid == new.uid => Some(old),
            Delta::Updated { old, .. } => {
                self.pod_left(old);
                None
            }
            Delta::Added(_) => None,
        };
        let mut search = self.search.borrow_mut();
        if !pod.spec().node_name().is_empty() {
            self.line.dismiss(pod);
            let was_nominated = search.nominees.swap_remove(&pod.uid).is_some();
            if !search.ledger.confirm(pod) || was_nominated {
                self.line.announce(if earlier.is_some() { POD_CAME | POD_LEFT } else { POD_CAME });
            }
        // The scheduler's own note that a pod does not fit is no reason to try it again.
        } else if awaits_scheduling(pod)
            && earlier.is_none_or(|old| (old.generation, &old.labels) != (pod.generation, &pod.labels))
        {
            if let (None, Some(node)) = (earlier, pod.status().nominated_node_name()) {
                search.nominate(pod, node);
            }
            self.line.add(pod);
        }
    }

    fn pod_left(&self, pod: &Pod) {
        let mut search = self.search.borrow_mut();
        self.line.dismiss(pod);
        self.victims.borrow_mut().swap_remove(&pod.uid);
        if search.nominees.swap_remove(&pod.uid).is_some() | search.ledger.remove(&pod.uid).is_some() {
            self.line.announce(POD_LEFT);
        }
    }

    async fn run(self: Rc<Self>) {
        self.cx.synced().await;
        loop {
            let (key, woken_by) = self.line.next().await;
            self.cx.host.begin_reconcile(&key, woken_by);
            let is_due = |pod: &Pod| awaits_scheduling(pod) && self.search.borrow().ledger.tenancy(&pod.uid).is_none();
            let Some(pod) = self.pods.get(&key).filter(is_due) else { continue };
            if self.follow_what_it_needs(&pod) {
                self.cx.synced().await;
                self.line.add(&pod);
            } else {
                self.schedule(pod);
            }
        }
    }

    /// Starts the informers that are missing for this pod, and says whether there were any.
    fn follow_what_it_needs(self: &Rc<Self>, pod: &Pod) -> bool {
        let ledger = &self.search.borrow().ledger;
        if self.storage.get().is_none() && pod.claims().next().is_some() {
            self.storage.get_or_init(|| Storage::start(&self.cx, self.line.clone()));
        } else if self.namespaces.get().is_none() && (!ledger.stances.is_empty() || Stance::of(pod).is_some()) {
            self.namespaces.get_or_init(|| self.cx.cache());
            self.cx.on(self, |this, _: Delta<Namespace>| this.line.announce(POD_CAME));
        } else if self.budgets.get().is_none() && ledger.has_priority_below(pod.spec().priority()) {
            self.budgets.get_or_init(|| self.cx.cache_of(Kind::POD_DISRUPTION_BUDGET, FieldSelector::default()));
        } else {
            return false;
        }
        true
    }

    fn schedule(self: &Rc<Self>, pod: Pod) {
        let search = &mut *self.search.borrow_mut();
        let storage = self.storage.get().filter(|_| pod.claims().next().is_some());
        let claims = match storage.map(|storage| storage.claims_of(&pod)).transpose() {
            Ok(claims) => claims,
            Err(why) => {
                // The last two words are odd, but they are what Kubernetes says.
                let message = format!("{} not found", unavailable(search.ledger.nodes, &why));
                return self.turn_away(search, pod, message, STORAGE_CHANGED);
            }
        };
        let applicant = Applicant { tenant: Tenant::new(pod), claims, namespaces: self.namespaces.get().cloned() };
        if let Some(room) = search.best_room(&applicant, self.cx.host.random()) {
            return self.place(search, applicant, room);
        }
        let Diagnosis { mut message, ends_with, crowded } = search.diagnose(&applicant);
        if let Err(why) = self.preempt(search, &applicant, &crowded) {
            message = format!("{message} no new claims to deallocate, preemption: {why}");
        }
        self.turn_away(search, applicant.tenant.pod, message, ends_with);
    }

    fn turn_away(self: &Rc<Self>, search: &Search, pod: Pod, message: String, until: Changes) {
        self.line.park(&pod, until);
        let message = if search.ledger.nodes == 0 { "no nodes available to schedule pods".into() } else { message };
        let nominated = search.nominees.get(&pod.uid).map(|(_, room)| search.ledger.rooms[*room].node.key.name.clone());
        let this = self.clone();
        self.cx.spawn(async move {
            if this.report_failure(&pod, "Unschedulable", message, nominated).await.is_err() {
                this.line.retry(&pod).await;
            }
        });
    }

    /// The pod is charged to its node at once: the next is placed long before the watch shows this one as bound.
    fn place(self: &Rc<Self>, search: &mut Search, Applicant { tenant, claims, .. }: Applicant, room: usize) {
        let pod = tenant.pod.clone();
        let node = &search.ledger.rooms[room].node;
        let plan = claims.and_then(|it| it.plan_for(node)).unwrap_or_default();
        let node = node.key.name.clone();
        self.storage.get().inspect(|storage| storage.assume(&plan, &node));
        let frees_room = search.nominees.swap_remove(&pod.uid).is_some_and(|(_, nominated)| nominated != room);
        search.ledger.add(Tenancy { tenant, room, is_assumed: true });
        self.line.announce(if frees_room { POD_CAME | POD_LEFT } else { POD_CAME });
        self.cx.spawn(self.clone().bind(pod, node, plan));
    }

    /// Sets about making room for a pod, or says why it does not.
    fn preempt(self: &Rc<Self>, search: &mut Search, applicant: &Applicant, crowded: &[usize]) -> Result<(), String> {
        let pod = &applicant.tenant.pod;
        let priority = applicant.tenant.pod.spec().priority();
        if pod.spec().preemption_policy() == "Never" {
            return Err("not eligible due to preemptionPolicy=Never.".into());
        }
        if let Some((_, room)) = search.nominees.get(&pod.uid).filter(|(_, room)| crowded.contains(room))
            && preemption::pods_below(&search.ledger, *room, priority).any(|it| self.is_making_way(it))
        {
            return Err("not eligible due to a terminating pod on the nominated node.".into());
        }
        if search.nominees.swap_remove(&pod.uid).is_some() {
            self.line.announce(POD_LEFT);
        }
        let budgets = self.budgets.get().map(Cache::all).unwrap_or_default();
        let clearance = search.with_rivals(pod, |it| preemption::plan(&mut it.ledger, applicant, crowded, &budgets))?;
        // The lesser pods that were to go there may no longer fit, and must look again.
        let is_displaced = |it: &Tenant, room| room == clearance.room && it.pod.spec().priority() < priority;
        let displaced = search.nominees.extract_if(.., |_, (it, room)| is_displaced(it, *room));
        displaced.for_each(|(_, (it, _))| self.line.add(&it.pod));
        search.nominees.insert(pod.uid.clone(), (applicant.tenant.clone(), clearance.room));
        let node = search.ledger.rooms[clearance.room].node.key.name.clone();
        self.victims.borrow_mut().extend(clearance.victims.iter().map(|victim| victim.uid.clone()));
        self.cx.spawn(self.clone().evict(pod.clone(), node, clearance.victims));
        Ok(())
    }
}
