//! The exercises of a served cluster. They go through all of `serve` but its sockets, and take the wall clock's time.

use std::future::poll_fn;

use towtank_apiserver::http::{HttpRequest, Method, header};
use towtank_apiserver::pki::Authority;
use towtank_apiserver::{Config, Credential, Json, Kind, Set, Status, User};

use super::objects::{name, workload};
use super::{Size, failed};
use crate::error::Error;
use crate::guests::ChunkedBody;
use crate::serve::{ServeSettings, Served};

const DEPLOYMENTS: &str = "/apis/apps/v1/namespaces/default/deployments";
const SLOW_READERS: usize = 20;

/// A served cluster that is ready.
pub struct ServedBench {
    served: Served,
    size: Size,
}

impl ServedBench {
    /// Fails if the pods would not fit on the nodes.
    pub async fn new(size: Size) -> Result<ServedBench, Error> {
        size.check_room(size.replicas)?;
        let (served, lifecycle) = Served::start(ServeSettings {
            seed: 0,
            nodes: size.nodes,
            controllers: vec!["all".into()],
            bugs: Vec::new(),
            storage: false,
            metrics: false,
            server: Config::default(),
            root_certificate: String::new(),
            authority: Authority::of_runs().map_err(failed)?,
            scheduler_config: None,
            keeps_trace: false,
            keeps_roles: false,
            log: |_| (),
        })?;
        lifecycle.ready.await.map_err(failed)?;
        Ok(ServedBench { served, size })
    }

    /// Creates the Deployments, and watches them until all their pods are available.
    pub async fn roll_out(&self) -> Result<(), Error> {
        let Size { workloads, replicas, .. } = self.size;
        let watch = self.ask(Method::GET, &format!("{DEPLOYMENTS}?watch=true"), String::new()).await?;
        let mut watch = watch.ok_or_else(|| failed("a watch has no events"))?;
        for index in 0..workloads {
            let deployment = workload(Kind::DEPLOYMENT, name(index), replicas).to_json("apps/v1");
            self.ask(Method::POST, DEPLOYMENTS, deployment.to_string()).await?;
        }
        let mut done = Set::default();
        while done.len() < workloads {
            let lines = poll_fn(|task| watch.poll_chunk(task)).await.ok_or_else(|| failed("a watch has ended"))?;
            for event in serde_json::Deserializer::from_slice(&lines).into_iter::<Json>() {
                let deployment = &event.map_err(failed)?["object"];
                if deployment.at("status.availableReplicas").int() == replicas as i64 {
                    done.insert(deployment.at("metadata.name").to_str());
                }
            }
        }
        Ok(())
    }

    /// Has twenty clients ask for all pods and read only the first part. What they leave unread is returned.
    pub async fn stall_readers(&self) -> Result<Vec<ChunkedBody>, Error> {
        let mut unread = Vec::new();
        for _ in 0..SLOW_READERS {
            if let Some(mut body) = self.ask(Method::GET, "/api/v1/pods", String::new()).await? {
                poll_fn(|task| body.poll_chunk(task)).await;
                unread.push(body);
            }
        }
        Ok(unread)
    }

    async fn ask(&self, method: Method, uri: &str, body: String) -> Result<Option<ChunkedBody>, Error> {
        let request = HttpRequest::builder().method(method).uri(uri).header(header::CONTENT_TYPE, "application/json");
        let request = request.body(Ok::<_, Status>(body)).map_err(failed)?;
        match self.served.answer(request, Credential::Verified(User::admin())).await {
            (response, rest) if response.status().is_success() => Ok(rest),
            (refusal, _) => Err(failed(String::from_utf8_lossy(refusal.body()))),
        }
    }
}
