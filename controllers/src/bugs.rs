//! The guards that can be switched off, each of which Kubernetes added to fix a bug.
//!
//! A switch removes one guard, which may live in several places: search for its variant to find them. It never writes
//! the symptom, which must come of the order in which things happen.

/// Declares each switch once, with the name and the description that users see.
macro_rules! bugs {
    ($($variant:ident = $name:literal: $description:literal,)*) => {
        /// A bug that Kubernetes once had, and that comes back when its guard is off.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Bug {
            $(#[doc = $description] $variant,)*
        }

        impl Bug {
            /// Every switch, in the order of declaration.
            pub const ALL: &[Bug] = &[$(Bug::$variant),*];

            /// What scenarios and the command line call it.
            pub fn name(self) -> &'static str {
                [$($name),*][self as usize]
            }

            /// What goes wrong, in one sentence, with the upstream report.
            pub fn description(self) -> &'static str {
                [$($description),*][self as usize]
            }
        }
    };
}

bugs! {
    AdoptWithoutDeletionRecheck = "adopt-without-deletion-recheck":
        "An owner adopts on its cache's word that it is not being deleted (kubernetes#42639).",
    CidrNoRequeue = "cidr-no-requeue":
        "A node that gets no pod CIDR when it is added is never tried again (kubernetes#28879).",
    CidrReleaseOnDeletionTimestamp = "cidr-release-on-deletion-timestamp":
        "A node's pod CIDR is given away as soon as the node is marked for deletion (kubernetes#127792).",
    CronJobIgnoreControllerRef = "cronjob-ignore-controller-ref":
        "A CronJob takes every Job that it created for its own, whoever controls it (kubernetes#42177).",
    CronJobIgnoreExistingJob = "cronjob-ignore-existing-job":
        "A run whose Job exists already is never recorded in the CronJob's status (kubernetes#120649).",
    CronJobRandomJobNames = "cronjob-random-job-names":
        "A CronJob's Jobs get random names, so a second try at one run makes a second Job (kubernetes#25595).",
    DaemonSetIgnoreUnboundPods = "daemonset-ignore-unbound-pods":
        "A node counts as lacking its daemon pod until the scheduler has bound that pod (kubernetes#14528).",
    DeployerFailBeforePodIsGone = "deployer-fail-before-pod-is-gone":
        "A cancelled rollout counts as over while its deployer pod still runs (openshift/origin#16870).",
    DeploymentNoHashCollisionCount = "deployment-no-hash-collision-count":
        "A Deployment whose next ReplicaSet's name is taken never tries another name (kubernetes#29735).",
    DisruptionRetryStaleStatus = "disruption-retry-stale-status":
        "After a conflict, a budget's old figures are written over the eviction that caused it (kubernetes#82149).",
    EndpointSliceNoStaleCheck = "endpointslice-no-stale-check":
        "A Service is synced although the cache lacks a slice that was just written for it (kubernetes#92928).",
    EndpointsIgnorePodTombstone = "endpoints-ignore-pod-tombstone":
        "A pod that is deleted during a gap in the watch stays in its Service's Endpoints (kubernetes#47788).",
    EndpointsNoStaleTracker = "endpoints-no-stale-tracker":
        "Endpoints count as up to date if a cached copy from before the last write looks right (kubernetes#125638).",
    GcTrustOwnerUidAcrossNamespaces = "gc-trust-owner-uid-across-namespaces":
        "An owner that is not found in one namespace counts as gone in all of them (kubernetes#65200).",
    InformerReplaceIgnoresQueuedItems = "informer-replace-ignores-queued-items":
        "A relist makes no tombstone for a deleted object whose add event is still queued (kubernetes#115658).",
    JobIgnoreControllerRef = "job-ignore-controller-ref":
        "A Job takes every pod that its selector matches for its own (kubernetes#42176).",
    JobNoFinalizerExpectations = "job-no-finalizer-expectations":
        "A Job counts a pod again if its cache still shows the finalizer that was removed (kubernetes#105200).",
    JobNoTrackingFinalizer = "job-no-tracking-finalizer":
        "A Job counts only the pods that still exist (kubernetes#28486).",
    LeaderElectionNoRenewTimeout = "leader-election-no-renew-timeout":
        "A leader goes on working for as long as its request to renew the lease hangs (kubernetes#65090).",
    NamespaceNoDeletionDelay = "namespace-no-deletion-delay":
        "A namespace is emptied before every API server has begun to refuse creates in it (kubernetes#36891).",
    PvcProtectionCacheOnly = "pvc-protection-cache-only":
        "A deleted claim is let go on the cache's word that no pod uses it (kubernetes#75980).",
    PvcProtectionIgnoreUidChange = "pvc-protection-ignore-uid-change":
        "A deleted claim waits on for a pod that a namesake replaced during a gap in the watch (kubernetes#80475).",
    ReflectorRelistAtAnyVersion = "reflector-relist-at-any-version":
        "A relist accepts data older than what the informer has already seen (kubernetes#59848).",
    ReplicaSetKeepExpectationsOnRecreate = "replicaset-keep-expectations-on-recreate":
        "A ReplicaSet waits for the pod events that a deleted one of the same name was owed (kubernetes#69376).",
    ReplicaSetMatchOwnerByName = "replicaset-match-owner-by-name":
        "A ReplicaSet takes the pods of a deleted one of the same name for its own (kubernetes#41984).",
    ReplicaSetNoExpectations = "replicaset-no-expectations":
        "A ReplicaSet is scaled again before its cache shows the pods just created or deleted (kubernetes#6866).",
    ReplicaSetReadExpectationsAfterPods = "replicaset-read-expectations-after-pods":
        "A sync lists the pods first, and only then asks whether its cache is up to date (kubernetes#8138).",
    ReplicaSetSkipPodCacheSync = "replicaset-skip-pod-cache-sync":
        "ReplicaSets are synced before the first list of pods has arrived (kubernetes#10147).",
    SchedulerExpireAssumedPods = "scheduler-expire-assumed-pods":
        "The room of a bound pod is given away if the watch has not shown the binding after 30 s (kubernetes#106361).",
    ServiceLbNoFinalizer = "service-lb-no-finalizer":
        "A load balancer is deleted only if its controller is up to see the Service go (kubernetes#53451).",
    StatefulSetIgnoreControllerRef = "statefulset-ignore-controller-ref":
        "A StatefulSet takes every pod that its selector matches for its own (kubernetes#36859).",
    StatefulSetNoClaimForPendingPod = "statefulset-no-claim-for-pending-pod":
        "A claim that goes missing under a pending pod is not created again (kubernetes#74374).",
    StatefulSetRevisionNoCompareOnExists = "statefulset-revision-no-compare-on-exists":
        "A revision whose name is taken counts as a hash collision, even if the data is the same (kubernetes#55159).",
    StatefulSetSkipRevisionCacheSync = "statefulset-skip-revision-cache-sync":
        "StatefulSets are synced before the first list of ControllerRevisions has arrived (kubernetes#56355).",
}

/// The guards that are off, one bit for each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Bugs(u64);

impl Bugs {
    pub fn contains(self, bug: Bug) -> bool {
        self.0 & (1 << bug as u64) != 0
    }

    pub fn iter(self) -> impl Iterator<Item = Bug> {
        Bug::ALL.iter().copied().filter(move |bug| self.contains(*bug))
    }
}

impl FromIterator<Bug> for Bugs {
    fn from_iter<I: IntoIterator<Item = Bug>>(bugs: I) -> Bugs {
        Bugs(bugs.into_iter().fold(0, |bits, bug| bits | (1 << bug as u64)))
    }
}
