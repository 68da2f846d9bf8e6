//! Lets one of several replicas of a process run its controllers.
//!
//! The replicas compete for one object, the lock, and its resourceVersion lets only one of two writes succeed. The
//! leader renews its record every 2 s, and exits if it cannot for 10 s. A standby takes over once it has seen no
//! renewal for 15 s. The margin between those two is what keeps leaders from overlapping.
//!
//! Nothing fences a leader off: one that stood still goes on working until its renew deadline tells it otherwise.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{Either, select};
use towtank_model::{Json, Key, Kind, Meta, Object, Reason, Result, Str, Time, format_str, json};

use crate::runtime::{Context, ExitReason, Purpose, Recorder, Severity, Tolerate};
use crate::{Bug, Process};

/// The name under which the election runs, as if it were a controller.
pub const NAME: &str = "leader-election";
/// For how long a standby respects a record that does not change.
const LEASE_DURATION: Duration = Duration::from_secs(15);
/// For how long a leader tries to renew before it gives up.
const RENEW_DEADLINE: Duration = Duration::from_secs(10);
/// The time between one try and the next.
const RETRY_PERIOD: Duration = Duration::from_secs(2);
/// The longest that a running leader takes to stop once it cannot renew.
pub const LONGEST_STEP_DOWN: Duration = RETRY_PERIOD.saturating_add(RENEW_DEADLINE);
/// By then a standby has seen the last renewal, waited out the lease and tried again, however its polls are jittered.
pub const LONGEST_FAIL_OVER: Duration = LEASE_DURATION.saturating_add(RETRY_PERIOD.saturating_mul(5));
/// Where a lock that is not a Lease holds its record.
pub(crate) const ANNOTATION: &str = "control-plane.alpha.kubernetes.io/leader";

/// The kind of object that names the leader.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lock {
    Lease,
    /// The older way, with the record in an annotation.
    ConfigMap,
}

/// One replica's part in the election.
struct Elector {
    cx: Context,
    lock: Lock,
    identity: Str,
    /// The lock as last seen, and when its record was first seen. Only this clock counts, as others' may differ.
    observed: Option<(Arc<Object>, Time)>,
}

/// After `wait`, stands for election as `name`. Calls `lead` on winning, and ends the process on losing the lead.
pub fn start(process: &Process, name: &str, lock: Lock, wait: Duration, lead: impl FnOnce() + 'static) {
    let setup = process.setup(NAME);
    // The suffix keeps a restarted process from taking its predecessor's lease for its own.
    let identity = format_str!("{name}_{:08x}", setup.host.random() as u32);
    let mut elector = Elector { cx: setup.context(), lock, identity, observed: None };
    setup.spawn(async move {
        let cx = elector.cx.clone();
        cx.sleep(wait, Purpose::Work).await;
        while !elector.try_to_hold().await.unwrap_or(false) {
            cx.sleep(cx.jitter(RETRY_PERIOD), Purpose::Election).await;
        }
        if let Some((lock, _)) = &elector.observed {
            let message = format!("{} became leader", elector.identity);
            Recorder::new(&cx, "kube-controller-manager").record(lock, Severity::Normal, "LeaderElection", message);
        }
        lead();
        while elector.renew().await {
            cx.sleep(RETRY_PERIOD, Purpose::Election).await;
        }
        // Its controllers may be in the middle of a sync, and only an exit is sure to stop them all.
        cx.host.exit_process(ExitReason::LostLease);
    });
}

impl Lock {
    fn kind(self) -> Kind {
        match self {
            Lock::Lease => Kind::LEASE,
            Lock::ConfigMap => Kind::CONFIG_MAP,
        }
    }

    fn key() -> Key {
        Key::new("kube-system", "kube-controller-manager")
    }

    /// Whether an object is the lock of anybody's election. Before Leases, client-go kept its record in an annotation.
    pub fn is_any(object: &Object) -> bool {
        object.kind == Kind::LEASE
            || matches!(object.kind, Kind::CONFIG_MAP | Kind::ENDPOINTS)
                && object.annotations.get_str(ANNOTATION).is_some()
    }

    /// The name of the process that this object names as the leader, if it is the lock.
    pub fn holder(object: &Object) -> Option<Str> {
        let lock = [Lock::Lease, Lock::ConfigMap].into_iter().find(|lock| lock.kind() == object.kind)?;
        let record = (object.key == Lock::key()).then(|| lock.read(object))?;
        record["holderIdentity"].str().rsplit_once('_').map(|(name, _)| name.into())
    }

    /// The record, in the form of a Lease's spec.
    fn read(self, object: &Object) -> Json {
        match self {
            Lock::Lease => object.body["spec"].clone(),
            Lock::ConfigMap => {
                let record: Json =
                    object.annotations.get_str(ANNOTATION).and_then(|it| it.parse().ok()).unwrap_or_default();
                record.clone().with("leaseTransitions", &record["leaderTransitions"])
            }
        }
    }

    fn write(self, object: &mut Object, record: Json) {
        match self {
            Lock::Lease => object.body.set("spec", record),
            Lock::ConfigMap => {
                let record = record.clone().with("leaderTransitions", &record["leaseTransitions"]);
                object.annotations.insert(ANNOTATION, record.with("leaseTransitions", Json::Null).to_string());
            }
        }
    }
}

impl Elector {
    /// Tries until the renew deadline, and says whether this is still the leader.
    async fn renew(&mut self) -> bool {
        let cx = self.cx.clone();
        let deadline = cx.now() + RENEW_DEADLINE;
        let attempts = async {
            while cx.now() < deadline {
                if self.try_to_hold().await.unwrap_or(false) {
                    return true;
                }
                cx.sleep(RETRY_PERIOD, Purpose::Election).await;
            }
            false
        };
        // A request that hangs must not keep a leader at work while its lease passes on (kubernetes#65090).
        if cx.has(Bug::LeaderElectionNoRenewTimeout) {
            return attempts.await;
        }
        matches!(
            select(pin!(attempts), pin!(cx.sleep(RENEW_DEADLINE, Purpose::Election))).await,
            Either::Left((true, _))
        )
    }

    /// Takes or renews the lock, unless another holds it.
    async fn try_to_hold(&mut self) -> Result<bool> {
        // A leader saves itself the read: if the lock has changed, the write conflicts.
        if self.holder() == self.identity && self.is_lease_valid() && self.write().await.is_ok() {
            return Ok(true);
        }
        match self.cx.client().get_any(self.lock.kind(), &Lock::key()).await.tolerate(Reason::NotFound)? {
            Some(lock) => self.observe(lock),
            None => self.observed = None,
        }
        if self.is_lease_valid() && !["", &self.identity].contains(&self.holder().as_str()) {
            return Ok(false);
        }
        self.write().await.map(|()| true)
    }

    fn record(&self) -> Json {
        self.observed.as_ref().map(|(lock, _)| self.lock.read(lock)).unwrap_or_default()
    }

    fn holder(&self) -> Str {
        self.record()["holderIdentity"].to_str()
    }

    /// The lease runs from when this replica saw the record change, and not from the `renewTime` in it.
    fn is_lease_valid(&self) -> bool {
        let seconds = self.record()["leaseDurationSeconds"].int();
        self.observed.as_ref().is_some_and(|(_, since)| since.plus_seconds(seconds) > self.cx.now())
    }

    /// Only a change to the record counts as a renewal, and not one to the rest of the object.
    fn observe(&mut self, lock: Arc<Object>) {
        let unchanged_since = self.observed.as_ref().filter(|_| self.lock.read(&lock) == self.record()).map(|it| it.1);
        self.observed = Some((lock, unchanged_since.unwrap_or(self.cx.now())));
    }

    /// Writes this replica into the lock as it was last seen, or creates it. If another has come first, that fails.
    async fn write(&mut self) -> Result<()> {
        let old = self.record();
        let now = Json::from(self.cx.now().to_rfc3339_micros());
        let is_ours = self.holder() == self.identity;
        let record = json! {
            "acquireTime": if is_ours { &old["acquireTime"] } else { &now },
            "holderIdentity": &self.identity,
            "leaseDurationSeconds": LEASE_DURATION.as_secs() as i64,
            "leaseTransitions": old["leaseTransitions"].int().saturating_add(i64::from(!is_ours && self.observed.is_some())),
            "renewTime": &now,
        };
        let new = || Object::new(self.lock.kind(), Meta::named(Lock::key()), json! {});
        let mut lock = self.observed.as_ref().map_or_else(new, |(lock, _)| Object::clone(lock));
        self.lock.write(&mut lock, record);
        let client = self.cx.client();
        let written = if self.observed.is_some() { client.update(lock).await? } else { client.create(lock).await? };
        self.observe(written);
        Ok(())
    }
}
