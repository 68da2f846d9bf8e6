//! An autoscaler's `behavior`, which keeps it from following every swing of its metrics: stabilisation windows, and
//! policies that limit the rate.

use std::time::Duration;

use towtank_model::Time;
use towtank_model::api::{AutoscalerSpec, ScalingRules};

/// The default window for scaling down, in seconds. For scaling up it is 0.
const DOWN_WINDOW: i64 = 300;
/// The longest window or period that the API allows.
const LONGEST_WINDOW: Duration = Duration::from_secs(3600);

/// A reason and a message, for a condition.
pub(super) type Why = (&'static str, &'static str);

const SCALE_DOWN_STABILIZED: Why = (
    "ScaleDownStabilized",
    "recent recommendations were higher than current one, applying the highest recent recommendation",
);
const SCALE_UP_STABILIZED: Why = (
    "ScaleUpStabilized",
    "recent recommendations were lower than current one, applying the lowest recent recommendation",
);
const SCALE_UP_LIMIT: Why =
    ("ScaleUpLimit", "the desired replica count is increasing faster than the maximum scale rate");
const SCALE_DOWN_LIMIT: Why =
    ("ScaleDownLimit", "the desired replica count is decreasing faster than the maximum scale rate");
const TOO_MANY: Why = ("TooManyReplicas", "the desired replica count is more than the maximum replica count");
const TOO_FEW: Why = ("TooFewReplicas", "the desired replica count is less than the minimum replica count");

/// What one autoscaler has recommended and done. It is only in memory, as in Kubernetes.
#[derive(Default)]
pub(super) struct History {
    /// The numbers of replicas that the metrics asked for, each with the last time at which they did.
    recommendations: Vec<(Time, i64)>,
    /// Whether the last sync made the last of them.
    is_last_current: bool,
    /// How many replicas were added or removed, and when.
    changes: Vec<(Time, i64)>,
    /// The version that its last write of the status was given.
    pub(super) written: u64,
}

/// What is left of a recommendation after the windows and the limits.
pub(super) struct Normalized {
    pub(super) replicas: i64,
    /// Why a window changed it, if one did.
    pub(super) stabilised: Option<Why>,
    /// Why a policy, `minReplicas` or `maxReplicas` changed it, if one did.
    pub(super) limited: Option<Why>,
}

/// The lengths in seconds of the windows for scaling up and for scaling down.
fn windows(spec: AutoscalerSpec) -> [i64; 2] {
    [(spec.scale_up(), 0), (spec.scale_down(), DOWN_WINDOW)]
        .map(|(rules, default)| rules.and_then(ScalingRules::window_seconds).unwrap_or(default))
}

fn since(records: &[(Time, i64)], start: Time) -> impl Iterator<Item = i64> {
    records.iter().filter(move |(at, _)| *at > start).map(|(_, value)| *value)
}

impl History {
    /// Brings the history up to date at the start of a sync.
    ///
    /// Each tick that was skipped since the last sync would have recommended the same again. And the size at which a
    /// target is first found counts as a recommendation, so that a restart of the controller does not scale it down at
    /// once.
    pub(super) fn resume(&mut self, replicas: i64, tick_before: Time, now: Time) {
        match self.recommendations.last_mut() {
            None => self.recommendations.push((now, replicas)),
            Some((at, _)) if self.is_last_current => *at = tick_before.max(*at),
            Some(_) => {}
        }
        self.is_last_current = false;
    }

    pub(super) fn note_change(&mut self, by: i64, now: Time) {
        self.changes.retain(|(at, _)| now - *at < LONGEST_WINDOW);
        self.changes.push((now, by));
    }

    /// Records a recommendation, and says how many replicas there should be for now.
    pub(super) fn normalize(&mut self, spec: AutoscalerSpec, current: i64, proposed: i64, now: Time) -> Normalized {
        let [up, down] = windows(spec).map(|seconds| since(&self.recommendations, now.plus_seconds(-seconds)));
        let lowest = up.fold(proposed, i64::min);
        let highest = down.fold(proposed, i64::max);
        // The target grows only to what every recommendation in the one window asked for, and shrinks only to what all
        // in the other allowed. The server fills in both directions of a `behavior` or neither. Without one, Kubernetes
        // takes the highest in the window, even if that is above the current size.
        let stable = if spec.scale_up().is_some() { current.clamp(lowest, highest) } else { highest };
        self.recommendations.retain(|(at, replicas)| now - *at < LONGEST_WINDOW && *replicas != proposed);
        self.recommendations.push((now, proposed));
        self.is_last_current = true;
        // Without a `behavior`, one sync may double the target or take it to 4, and may shrink it freely.
        let fastest_up = spec.scale_up().map_or((current * 2).max(4), |rules| self.rate_limit(rules, 1, current, now));
        let fastest_down = spec.scale_down().map_or(0, |rules| self.rate_limit(rules, -1, current, now));
        let most = if fastest_up < spec.max_replicas() {
            (fastest_up, SCALE_UP_LIMIT)
        } else {
            (spec.max_replicas(), TOO_MANY)
        };
        let least = if fastest_down > spec.min_replicas() {
            (fastest_down, SCALE_DOWN_LIMIT)
        } else {
            (spec.min_replicas(), TOO_FEW)
        };
        let limit = (stable > most.0).then_some(most).or((stable < least.0).then_some(least));
        Normalized {
            replicas: limit.map_or(stable, |(replicas, _)| replicas),
            stabilised: (stable != proposed).then_some(if stable > proposed {
                SCALE_DOWN_STABILIZED
            } else {
                SCALE_UP_STABILIZED
            }),
            limited: limit.map(|(_, why)| why),
        }
    }

    /// How far the policies let the replicas go, upwards if `direction` is 1 and downwards if it is -1.
    fn rate_limit(&self, rules: ScalingRules, direction: i64, current: i64, now: Time) -> i64 {
        let steps = rules.policies().map(|policy| {
            // A policy allows so much for each period, so it is measured from the size at the start of that period.
            let start = current - since(&self.changes, now.plus_seconds(-policy.period_seconds())).sum::<i64>();
            let step = if policy.kind() == "Pods" { policy.value() } else { (start * policy.value() + 99) / 100 };
            step + direction * (start - current)
        });
        let step = match rules.select_policy() {
            "Disabled" => None,
            "Min" => steps.min(),
            _ => steps.max(),
        };
        // If more has been used than is allowed, the target stays put and does not move the other way.
        current + direction * step.unwrap_or(0).max(0)
    }

    /// When an earlier recommendation next leaves a window, or a change leaves a policy's period. A sync may then
    /// decide otherwise on the same metrics.
    pub(super) fn next_expiry(&self, spec: AutoscalerSpec, now: Time) -> Option<Time> {
        let (_, earlier) = self.recommendations.split_last()?;
        let policies = [spec.scale_up(), spec.scale_down()].into_iter().flatten().flat_map(ScalingRules::policies);
        let windows = windows(spec).into_iter().map(|seconds| (earlier, seconds));
        let lifetimes = windows.chain(policies.map(|policy| (&self.changes[..], policy.period_seconds())));
        let ends = lifetimes.flat_map(|(records, seconds)| records.iter().map(move |(at, _)| at.plus_seconds(seconds)));
        ends.filter(|end| *end > now).min()
    }
}

#[cfg(test)]
mod tests {
    use towtank_model::json;

    use super::*;

    fn at(seconds: i64) -> Time {
        Time::from_unix_seconds(seconds)
    }

    #[test]
    fn a_target_shrinks_only_when_the_higher_recommendation_leaves_the_window() {
        let spec = json! { "maxReplicas": 20, "minReplicas": 1 };
        let spec = AutoscalerSpec(&spec);
        let mut history = History::default();
        history.normalize(spec, 8, 8, at(0));
        let held = history.normalize(spec, 8, 2, at(285));
        assert_eq!((held.replicas, held.stabilised), (8, Some(SCALE_DOWN_STABILIZED)));
        assert_eq!(history.next_expiry(spec, at(285)), Some(at(300)));
        assert_eq!(history.normalize(spec, 8, 2, at(300)).replicas, 2);
    }

    #[test]
    fn without_a_behavior_a_target_at_most_doubles_or_grows_to_four() {
        let spec = json! { "maxReplicas": 20, "minReplicas": 1 };
        let grown = [1, 5, 15].map(|current| History::default().normalize(AutoscalerSpec(&spec), current, 100, at(0)));
        let expected = [(4, Some(SCALE_UP_LIMIT)), (10, Some(SCALE_UP_LIMIT)), (20, Some(TOO_MANY))];
        assert_eq!(grown.map(|it| (it.replicas, it.limited)), expected);
    }

    #[test]
    fn a_policy_counts_the_changes_earlier_in_its_period() {
        let rules = json! { "policies": [json! { "periodSeconds": 60, "type": "Pods", "value": 4 }] };
        let mut history = History::default();
        history.note_change(3, at(0));
        assert_eq!(history.rate_limit(ScalingRules(&rules), 1, 5, at(45)), 6);
        assert_eq!(history.rate_limit(ScalingRules(&rules), 1, 5, at(60)), 9);
    }
}
