//! Putting the rules to a write, or to a cluster at rest.
//!
//! A controller reads its caches and the clock at some time between the start of its reconcile and its write. So a
//! write is wrong only if it is wrong in every view that it could have had.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use towtank_apiserver::{Change, Kind, KindTable, Object, Server, Set, Time, same_text};
use towtank_controllers::{CONTROLLERS, named};

use super::act::{Act, Deed, Sort};
use super::circumstances::Circumstances;
use super::history::{History, Past};
use super::rule::{Broken, Check, Kept, Promise, Rule};
use super::view::{Meter, View};
use crate::invariants::{Author, Finding, Violation, Violations};
use crate::plan::{Actor, ClusterSpec, Fault, Plan};
use crate::trace::{CacheVersion, Happening, RequestType, Trace};

/// How many objects each rule may look at in a run, and how many more with each write.
const FIRST_CREDIT: i64 = 60_000;
const CREDIT_PER_WRITE: i64 = 12;
/// A cluster is at rest only if no timer of a controller is due for two minutes. So whatever falls due within this
/// time has been forgotten.
const LOOK_AHEAD: Duration = Duration::from_secs(100);
/// A write for which there are more views than this is not judged.
const MOST_VIEWS: usize = 1_000;

/// Every rule with its promise. Its place here is its place among the credits.
static RULES: LazyLock<Vec<(&Promise, &Rule)>> =
    LazyLock::new(|| super::all().flat_map(|promise| promise.rules.iter().map(move |rule| (promise, rule))).collect());

static WRITE_RULES: LazyLock<[RulesByKind; Sort::ALL.len()]> = LazyLock::new(|| Sort::ALL.map(RulesByKind::for_sort));

/// The places of the rules for one sort of request.
struct RulesByKind {
    named: KindTable<Vec<usize>>,
    /// For a kind that no rule names.
    others: Vec<usize>,
}

impl RulesByKind {
    fn for_sort(sort: Sort) -> RulesByKind {
        let places = |kind: Option<Kind>| {
            let applies = |rule: &Rule| {
                matches!(rule.check, Check::OnWrite(its, _) if its == sort)
                    && (rule.kind.is_none() || rule.kind == kind)
            };
            Vec::from_iter((0..RULES.len()).filter(|index| applies(RULES[*index].1)))
        };
        let mut named = KindTable::default();
        for kind in RULES.iter().filter_map(|(_, rule)| rule.kind) {
            named.get_or_insert_with(kind, || places(Some(kind)));
        }
        RulesByKind { named, others: places(None) }
    }

    fn of(&self, kind: Kind) -> &[usize] {
        self.named.get(kind).unwrap_or(&self.others)
    }
}

/// The promises of one run.
pub(crate) struct Promises {
    cluster: ClusterSpec,
    /// The names of those that the plan leaves out.
    left_out: Vec<&'static str>,
    history: History,
    circumstances: Circumstances,
    credits: Vec<i64>,
    meter: Meter,
    /// The resourceVersion and the time of the last rest.
    last_rest: (u64, Time),
    /// How often a rule could not be put.
    unchecked: u64,
}

#[derive(Debug, thiserror::Error)]
enum BrokenPromise {
    #[error("{actor} {did} {}, but {why}", object.to_string().trim_end())]
    ByWrite { actor: Actor, did: &'static str, object: Arc<Object>, why: String },
    #[error("at rest, {object} is wrong: {why}")]
    AtRest { object: Arc<Object>, why: String },
}

impl Finding for BrokenPromise {}

impl Promises {
    pub(in crate::invariants) fn of(plan: &Plan) -> Option<Promises> {
        let names = || super::all().map(|promise| promise.name);
        let left_out: Vec<_> = names().filter(|name| plan.leaves_out(name)).collect();
        (left_out.is_empty() || left_out.len() < names().count()).then(|| Promises {
            cluster: plan.cluster.clone(),
            left_out,
            history: History::default(),
            circumstances: Circumstances::default(),
            credits: vec![FIRST_CREDIT; RULES.len()],
            meter: Meter::default(),
            last_rest: (0, Time::default()),
            unchecked: 0,
        })
    }

    /// How often a rule was not put, as the cluster is too large, a fault has misled the controllers, or an extender
    /// has had a say.
    pub(crate) fn unchecked(&self) -> u64 {
        self.unchecked
    }

    pub(crate) fn note_fault(&mut self, fault: &Fault, now: Time) {
        self.circumstances.note_fault(fault, now);
        // Any fault may cost a leader its lease, and neither it nor its successor knows what the other has done.
        self.circumstances.had_amnesia |= self.cluster.lock().is_some();
    }

    pub(crate) fn note_unchecked(&mut self) {
        self.unchecked += 1;
    }

    pub(in crate::invariants) fn note_refusal(&mut self, actor: Actor) {
        self.circumstances.refused.insert(actor.controller);
    }

    pub(in crate::invariants) fn forget_refusals(&mut self) {
        self.circumstances.refused.clear();
    }

    /// `entries` is how many the trace has so far.
    pub(crate) fn note_changes(
        &mut self,
        by: Actor,
        request: RequestType,
        changes: &[Change],
        entries: u64,
        now: Time,
    ) {
        for change in changes.iter().filter(|change| change.object.kind != Kind::EVENT) {
            self.history.add(change, entries);
            self.circumstances.note_change(by, request, change, now);
        }
    }

    pub(crate) fn on_request(&mut self, deed: &Deed, server: &Server, trace: &Trace) -> Violations {
        let mut found = Vec::new();
        let Change { object, .. } = deed.change;
        let rules = &**RULES;
        for &index in deed.sort().map_or(&[][..], |sort| WRITE_RULES[sort as usize].of(object.kind)) {
            let (promise, rule) = rules[index];
            let Check::OnWrite(sort, check) = rule.check else { continue };
            if !same_text(rule.controller, deed.actor.controller) || self.left_out.contains(&promise.name) {
                continue;
            }
            let verdict = self.metered(index, CREDIT_PER_WRITE, |this| this.in_any_view(deed, server, trace, check));
            if let Err(Broken(why)) = verdict {
                let finding =
                    BrokenPromise::ByWrite { actor: deed.actor, did: sort.did(), object: object.clone(), why };
                found.push(
                    Violation::new(finding).about(deed.owner).about([object]).of(promise.name).by(Author::Promise),
                );
            }
        }
        found
    }

    pub(crate) fn at_rest(&mut self, server: &Server, now: Time) -> Violations {
        let mut found = Vec::new();
        let (version, time) = std::mem::replace(&mut self.last_rest, (server.resource_version(), now));
        if (version, time) == self.last_rest {
            return found;
        }
        let namespaces = server.peek_all(Kind::NAMESPACE, "");
        let leaving: Set<_> = namespaces.filter(|it| it.is_deleting()).map(|it| &it.key.name).collect();
        let is_deleted = |it: &Object| it.is_deleting() || leaving.contains(&it.key.namespace);
        let kinds: Vec<_> = server.kinds_in_use().filter(|kind| *kind != Kind::EVENT).collect();
        for (index, (promise, rule)) in RULES.iter().enumerate() {
            let Check::AtRest { even_if_deleted, looks_ahead, check } = rule.check else { continue };
            let now = if looks_ahead { now + LOOK_AHEAD } else { now };
            self.credits[index] += CREDIT_PER_WRITE * (self.last_rest.0 - version) as i64;
            if rule.kind.is_some_and(|kind| !kinds.contains(&kind)) || !self.answers_for(rule.controller, promise) {
                continue;
            }
            let kinds = kinds.iter().filter(|kind| rule.kind.is_none_or(|own| own == **kind));
            for object in kinds.flat_map(|kind| server.peek_all(*kind, "")) {
                if !even_if_deleted && is_deleted(object) {
                    continue;
                }
                let judge = |this: &Promises| match this.meter.allows(1) {
                    true => check(&this.view(server, now, &|_| u64::MAX), object),
                    false => Ok(()),
                };
                if let Err(Broken(why)) = self.metered(index, 0, judge) {
                    let violation = Violation::new(BrokenPromise::AtRest { object: object.clone(), why });
                    found.push(violation.about([object]).of(promise.name).by(Author::Promise));
                }
            }
        }
        found
    }

    /// Whether a controller can be expected to have done its work.
    fn answers_for(&self, controller: &'static str, promise: &Promise) -> bool {
        let is_off =
            !self.cluster.controllers.contains(controller) && CONTROLLERS.iter().any(|it| it.name == controller);
        !is_off && !self.circumstances.refused.contains(controller) && !self.left_out.contains(&promise.name)
    }

    /// Puts a rule on its own credit. If it could not see all that it asked for, it has no verdict.
    fn metered(&mut self, index: usize, earned: i64, judge: impl FnOnce(&Promises) -> Kept) -> Kept {
        self.meter.credit.set(self.credits[index] + earned);
        // What an extender has made of a pod is known to no rule.
        let is_unknowable = self.circumstances.was_lied_to
            || !self.cluster.extenders().is_empty() && RULES[index].1.controller == named::SCHEDULER;
        self.meter.has_given_up.set(is_unknowable);
        self.meter.kinds.get_mut().clear();
        let verdict = if is_unknowable { Ok(()) } else { judge(self) };
        self.credits[index] = self.meter.credit.get();
        self.unchecked += u64::from(self.meter.has_given_up.get());
        if self.meter.has_given_up.get() { Ok(()) } else { verdict }
    }

    fn view<'a>(&'a self, server: &'a Server, now: Time, version_of: &'a dyn Fn(Kind) -> u64) -> View<'a> {
        let Promises { circumstances, cluster, history, meter, .. } = self;
        View { server, circumstances, cluster, now, history, version_of, meter }
    }

    /// The verdict in the view at the start of the reconcile, unless the write is right in a later one.
    fn in_any_view(&self, deed: &Deed, server: &Server, trace: &Trace, check: fn(&Act) -> Kept) -> Kept {
        let Happening::Reconcile { key, .. } = &deed.reconcile.what else { return Ok(()) };
        let began = deed.reconcile.at;
        let first_version = |kind| deed.reconcile.causes.version_read(kind).unwrap_or(0);
        let judge = |now, version_of: &dyn Fn(Kind) -> u64| {
            let Change { object: after, previous, .. } = deed.change;
            let before = previous.as_ref().unwrap_or(after);
            check(&Act {
                view: self.view(server, now, version_of),
                deed,
                trace,
                key,
                before,
                after,
                began,
                at: deed.at,
            })
        };
        // Whether an older reconcile is still in the trace depends on whether anyone has asked for that.
        given!(self.meter.or_give_up(trace.after(deed.reconcile.id).map(drop)));
        let Err(broken) = judge(began, &first_version) else { return Ok(()) };
        // The API keeps whole seconds, so nothing falls due between two.
        let seconds = (1..).map(|passed| began.whole_seconds().plus_seconds(passed)).take_while(|it| *it <= deed.at);
        let times: Vec<_> = [began].into_iter().chain(seconds).chain([deed.at]).take(MOST_VIEWS + 1).collect();
        let mut tried = 0;
        // In another view the rule may ask for further kinds.
        while tried == 0 || tried <= self.meter.kinds.borrow().len() {
            let kinds = self.meter.kinds.borrow().clone();
            tried = kinds.len() + 1;
            let versions = kinds.iter().map(|kind| self.versions_passed(*kind, first_version(*kind), deed.caches));
            let versions: Vec<_> = given!(self.meter.or_give_up(versions.collect::<Option<_>>()));
            let views = versions.iter().fold(times.len(), |views, it: &Vec<_>| views.saturating_mul(it.len()));
            given!(self.meter.or_give_up((views <= MOST_VIEWS).then_some(())));
            for number in 0..views {
                // The digits of the number choose a time, and a version of each kind.
                let mut rest = number / times.len();
                let digit = |choices: &Vec<u64>| {
                    let choice = choices[rest % choices.len()];
                    rest /= choices.len();
                    choice
                };
                let chosen: Vec<_> = versions.iter().map(digit).collect();
                let version_of =
                    |kind| kinds.iter().position(|it| *it == kind).map_or_else(|| first_version(kind), |at| chosen[at]);
                if judge(times[number % times.len()], &version_of).is_ok() {
                    return Ok(());
                }
            }
        }
        Err(broken)
    }

    /// Each version that a cache may have had, from `first` to where it is now.
    fn versions_passed(&self, kind: Kind, first: u64, caches: &[CacheVersion]) -> Option<Vec<u64>> {
        let last = caches.iter().find(|cache| cache.kind == kind).and_then(|cache| cache.version).unwrap_or(first);
        if last == first {
            return Some(vec![first]);
        }
        let written = self.history.after_version(kind, first)?.map(Past::version);
        // What the cluster began with has no change, and is in a first list all the same.
        let listed = (first == 0).then(|| self.history.before_first_change(kind).min(last));
        Some([first, last].into_iter().chain(listed).chain(written.filter(|version| *version < last)).collect())
    }
}
