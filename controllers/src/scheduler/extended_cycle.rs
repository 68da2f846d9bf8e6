//! The scheduling cycle of a pod in which an extender takes an interest.
//!
//! The next pod waits while an extender is asked, but the handlers go on changing the cache. So nothing of the cache
//! is held across a call.

use std::rc::Rc;

use towtank_model::api::{Node, Pod};
use towtank_model::{Str, Table};

use super::algorithm::{Diagnosis, Refusals, highest};
use super::cycle::Unschedulable;
use super::extender::{Filtered, Victims};
use super::plugins::{CycleState, Plugins};
use super::preemption::{self, Candidate};
use super::{Scheduler, awaits_scheduling};
use crate::runtime::Extender;

/// Why a cycle has placed no pod.
pub(super) enum Setback {
    Unschedulable(Unschedulable),
    /// A call has failed that had to succeed.
    Error(String),
}

impl Scheduler {
    /// Those that have this verb and want to hear of this pod. The ignorable ones come last.
    pub(super) fn extenders_for(&self, pod: &Pod, verb: fn(&Extender) -> &Str) -> Vec<&Extender> {
        let mut wanted =
            Vec::from_iter(self.extenders.iter().filter(|it| !verb(it).is_empty() && it.is_interested_in(pod)));
        wanted.sort_by_key(|it| it.is_ignorable);
        wanted
    }

    pub(super) async fn schedule_with_extenders(self: &Rc<Self>, pod: &Pod) -> Result<(), Setback> {
        let cycle = self.begin_cycle(&mut self.algorithm.borrow_mut(), pod).map_err(Setback::Unschedulable)?;
        let mut refusals = Refusals::default();
        let mut nodes = Vec::new();
        let is_nominated = self.algorithm.borrow().nominations.contains_key(&pod.uid);
        // Even the node that has been cleared for it may be refused.
        for prefers_nominated in is_nominated.then_some(true).into_iter().chain([false]) {
            if nodes.is_empty() {
                let feasible = self.algorithm.borrow_mut().feasible_nodes(&cycle, prefers_nominated);
                nodes = self.filter(pod, feasible, &mut refusals).await.map_err(Setback::Error)?;
            }
        }
        if nodes.is_empty() {
            let Diagnosis { message, until, resolvable } = self.algorithm.borrow_mut().diagnose(&cycle, &refusals);
            return Err(Setback::Unschedulable(match self.preempt_with_extenders(&cycle, &resolvable).await {
                Ok(preempted) => Unschedulable::after_preemption(message, until, preempted),
                Err(why) => Unschedulable::after_failed_call(&message, until, &why),
            }));
        }
        let bonus = self.prioritize(pod, &nodes).await;
        self.place(cycle, &nodes, &bonus);
        Ok(())
    }

    async fn filter(&self, pod: &Pod, mut nodes: Vec<Node>, refusals: &mut Refusals) -> Result<Vec<Node>, String> {
        for extender in self.extenders_for(pod, |it| &it.filter_verb) {
            if nodes.is_empty() {
                break;
            }
            match extender.filter(&self.cx, pod, &nodes).await {
                Ok(Filtered { passing, refused }) => {
                    refusals.extend(refused.into_iter().map(|(node, why, may_help)| (node, (why, may_help))));
                    nodes = passing;
                }
                Err(_) if extender.is_ignorable => {}
                Err(why) => return Err(why),
            }
        }
        Ok(nodes)
    }

    /// An extender that fails here only has no say, even if it is not ignorable.
    async fn prioritize(&self, pod: &Pod, nodes: &[Node]) -> Table<Str, i64> {
        let extenders = self.extenders_for(pod, |it| &it.prioritize_verb).into_iter().filter(|_| nodes.len() > 1);
        let answers = futures_util::future::join_all(extenders.map(|it| it.prioritize(&self.cx, pod, nodes))).await;
        let mut bonus = Table::<Str, i64>::default();
        for (node, score) in answers.into_iter().flatten().flatten() {
            let total = bonus.entry(node).or_default();
            *total = total.saturating_add(score);
        }
        bonus
    }

    fn place(self: &Rc<Self>, cycle: CycleState, nodes: &[Node], bonus: &Table<Str, i64>) {
        let pod = cycle.info.pod.clone();
        // No event would ever take a pod off its node that has gone or been bound meanwhile.
        if !self.pods.get(&pod.key).is_some_and(|it| it.uid == pod.uid && awaits_scheduling(&it)) {
            return;
        }
        let algorithm = &mut *self.algorithm.borrow_mut();
        let chosen = {
            let plugins = Plugins::prepare(&cycle, &algorithm.cache);
            let all = &algorithm.cache.nodes;
            let infos = nodes.iter().filter_map(|it| algorithm.cache.node_named(&it.key.name));
            let feasible = Vec::from_iter(infos.filter(|it| plugins.passes(it)).map(|it| it.index));
            let totals = plugins.scores(all, &feasible).into_iter().zip(&feasible).map(|(own, node)| {
                i64::from(own).saturating_add(bonus.get(&all[*node].node.key.name).copied().unwrap_or(0))
            });
            highest(&feasible, &Vec::from_iter(totals), self.cx.host.random())
        };
        match chosen {
            Some(node) => self.assume(algorithm, cycle, node),
            None => self.queue.add(&pod),
        }
    }

    /// It fails if a call does. Otherwise it gives what preemption has come to.
    async fn preempt_with_extenders(
        self: &Rc<Self>,
        cycle: &CycleState,
        resolvable: &[usize],
    ) -> Result<Result<(), String>, String> {
        let pod = &cycle.info.pod;
        let mut candidates = match self.candidates(&mut self.algorithm.borrow_mut(), cycle, resolvable) {
            Ok(candidates) => candidates,
            Err(why) => return Ok(Err(why)),
        };
        for extender in self.extenders_for(pod, |it| &it.preempt_verb) {
            if candidates.is_empty() {
                break;
            }
            let answer = extender.preempt(&self.cx, pod, &self.as_victims(&candidates)).await;
            match answer.and_then(|ways| self.as_candidates(extender, ways)) {
                Ok(amended) => candidates = amended,
                Err(_) if extender.is_ignorable => {}
                Err(why) => return Err(why),
            }
        }
        let Some(best) = preemption::least_harmful(candidates) else {
            return Ok(Err("no candidate node for preemption".into()));
        };
        // A nomination of a pod that has gone meanwhile would never end.
        if self.pods.get(&pod.key).is_some_and(|it| it.uid == pod.uid && awaits_scheduling(&it)) {
            self.make_way(&mut self.algorithm.borrow_mut(), cycle, best);
        }
        Ok(Ok(()))
    }

    fn as_victims(&self, candidates: &[Candidate]) -> Vec<Victims<Pod>> {
        let nodes = &self.algorithm.borrow().cache.nodes;
        let way = |it: &Candidate| Victims {
            node: nodes[it.node].node.key.name.clone(),
            pods: it.victims.clone(),
            violations: it.violations,
        };
        candidates.iter().map(way).collect()
    }

    fn as_candidates(&self, extender: &Extender, ways: Vec<Victims<Str>>) -> Result<Vec<Candidate>, String> {
        let cache = &self.algorithm.borrow().cache;
        let candidate = |Victims { node: name, pods, violations }: Victims<Str>| {
            let node = cache.node_named(&name).ok_or(format!("nodeinfo not found for node name {:?}", &*name))?.index;
            let on_node = |uid: &Str| {
                cache.pod(uid).filter(|it| it.node == node).map(|it| it.info.pod.clone()).ok_or_else(|| {
                    format!(
                        "extender: {} claims to preempt pod (UID: {uid}) on node: {name}, but the pod is not found on \
                         that node",
                        extender.url_prefix
                    )
                })
            };
            if pods.is_empty() {
                return Err(format!("expected at least one victim pod on node {:?}", &*name));
            }
            Ok(Candidate { node, victims: pods.iter().map(on_node).collect::<Result<_, _>>()?, violations })
        };
        ways.into_iter().filter(|it| !(it.pods.is_empty() && extender.is_ignorable)).map(candidate).collect()
    }

    /// `None` if that is left to the scheduler.
    pub(super) async fn bind_by_extender(&self, pod: &Pod, node: &Str) -> Option<Result<(), String>> {
        let extender = *self.extenders_for(pod, |it| &it.bind_verb).first()?;
        Some(extender.bind(&self.cx, pod, node).await).filter(|outcome| outcome.is_ok() || !extender.is_ignorable)
    }
}
