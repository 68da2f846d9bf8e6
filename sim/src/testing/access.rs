//! What a test's operators may do, and what they have to say about the writes of others.

use std::fmt::Display;
use std::path::PathBuf;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use towtank_apiserver::http::{HttpRequest, HttpResponse};
use towtank_apiserver::{Credential, Enforcement, Key};

use super::process::Preloader;
use super::{Operator, Start, Test};
use crate::cluster::Program;
use crate::error::Error;
use crate::guests::{ProcessGuest, TokioGuest, Webhook};
use crate::plan::{Actor, CannedAnswer, ClusterSpec, ProcessId};
use crate::{Body, Service};

/// # Access and admission
impl Test {
    /// Has an operator run as a ServiceAccount, with what the applied roles allow that. Otherwise it may do anything.
    /// The account is named as `name`, or as `namespace/name` outside `default`. A denial fails `no-denied-request`.
    pub fn service_account(mut self, operator: &str, account: &str) -> Test {
        let (namespace, name) = account.split_once('/').unwrap_or(("default", account));
        self.accounts.push((operator.into(), Key::new(namespace, name)));
        self
    }

    /// If the test passes, writes the smallest roles that allow what its operators have asked for in any run, with
    /// their bindings, to this file, replacing it.
    pub fn write_rbac(mut self, path: impl Into<PathBuf>) -> Test {
        self.rbac_file = Some(path.into());
        self
    }

    /// Has admission policies and Pod Security refuse what they object to. Otherwise the report only warns of it.
    pub fn enforce_admission(mut self) -> Test {
        self.enforces_admission = true;
        self
    }

    /// Has an operator serve a webhook of the applied manifests, by a function from a review to its answer.
    ///
    /// `target` is the name of an admission webhook, or of a definition that has a conversion webhook, or the Service
    /// that any number of them refer to, as `namespace/name`. The webhook is down while the operator is.
    pub fn webhook<Review: DeserializeOwned, F: Future<Output: Serialize> + 'static>(
        mut self,
        operator: &str,
        target: &str,
        answer: impl Fn(Review) -> F + Send + Sync + 'static,
    ) -> Test {
        self.webhooks.push((operator.into(), Webhook::of_function(target, answer)));
        self
    }

    /// As [`webhook`](Test::webhook), by a tower service such as an axum `Router`. `make` is called once in each life
    /// of the operator, with that operator's connection.
    pub fn webhook_service<S, B>(
        mut self,
        operator: &str,
        target: &str,
        make: impl Fn(Service) -> S + Send + Sync + 'static,
    ) -> Test
    where
        S: tower_service::Service<HttpRequest<Body>, Response = HttpResponse<B>, Error: Display> + Clone + 'static,
        B: http_body::Body<Error: Display>,
    {
        self.webhooks.push((operator.into(), Webhook::of_service(target, make)));
        self
    }

    /// For a cluster that has the test's operators.
    pub(super) fn set_up_server(&self, cluster: &mut ClusterSpec) -> Result<(), Error> {
        let mut named = self.accounts.iter().map(|it| &it.0).chain(self.webhooks.iter().map(|it| &it.0));
        if let Some(unknown) = named.find(|name| !cluster.operators.contains(&name.as_str())) {
            return Err(Error::unknown("operator", unknown, &cluster.operators));
        }
        let mut targets = Vec::from_iter(self.webhooks.iter().map(|(_, webhook)| webhook.target.clone()));
        for Operator { name, start } in &self.operators {
            let Start::Process(process) = start else { continue };
            if self.webhooks.iter().any(|(operator, _)| operator == name) {
                return Err(Error::new(format!("{name} is a process, and so serves its webhooks on a port"))
                    .help("use `Process::webhook`"));
            }
            process.check()?;
            targets.extend(process.webhooks.keys().map(|target| target.as_str().into()));
        }
        self.http.iter().try_for_each(CannedAnswer::check)?;
        if !self.http.is_empty() && !self.operators.iter().any(|it| matches!(it.start, Start::Process(_))) {
            return Err(Error::new("`http` answers an operator that is a `process`, and there is none"));
        }
        let config = Arc::make_mut(&mut cluster.server);
        for target in &targets {
            if config.webhook_targets.contains(target) {
                return Err(Error::new(format!("the webhook `{target}` is served twice")));
            }
            config.webhook_targets.push(target.clone());
        }
        if self.enforces_admission {
            config.admission = Enforcement::Enforce;
        }
        Ok(())
    }

    pub(super) fn program_of(&self, Operator { name, start }: Operator, seed: u64) -> Program {
        let account = self.accounts.iter().rfind(|it| it.0 == name).map(|(_, account)| account.clone());
        let mut program = match start {
            Start::Process(process) => ProcessGuest::program(
                Arc::new(Preloader),
                &process.to_plan(name, account),
                (ProcessId::Operator(name), name),
                seed,
                false,
            ),
            Start::Function(main) => {
                let actor = Actor::guest(ProcessId::Operator(name));
                let webhooks: Vec<_> = self.webhooks.iter().filter(|it| it.0 == name).map(|it| it.1.clone()).collect();
                let targets = webhooks.iter().map(|webhook| webhook.target.clone()).collect();
                let mut program = Program::new(actor, move |endpoint| {
                    let main = main.clone();
                    TokioGuest::start(actor, endpoint, &webhooks, move |service| main(service))
                });
                program.webhooks = targets;
                program.credential = account.map_or(program.credential, Credential::Account);
                program
            }
        };
        program.roles.clone_from(&self.roles);
        program.http.clone_from(&self.http);
        program
    }

    /// Writes the roles that were asked for, and says what has become of them.
    pub(super) fn save_roles(&self, has_passed: bool) -> Result<Option<String>, Error> {
        let Some((path, roles)) = self.rbac_file.as_ref().zip(self.roles.as_ref()) else { return Ok(None) };
        if !has_passed {
            return Ok(Some(format!("{} is not written, as a run that fails may not ask for all", path.display())));
        }
        let unwritten = |error| Error::new(format!("cannot write {}: {error}", path.display()));
        std::fs::write(path, roles.to_yaml()).map_err(unwritten)?;
        Ok(Some(format!("Roles: {}", path.display())))
    }
}
