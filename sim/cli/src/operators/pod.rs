//! The files and variables by which an operator finds its cluster, where a pod would have them.

use std::path::Path;
use std::process::Command;
use std::{fs, io};

use base64::Engine;
use serde_json::json;
use towtank::internal::Launch;

/// They would lead an operator to some other cluster, or past the one that it is given.
const FOREIGN_VARIABLES: [&str; 11] = [
    "ALL_PROXY",
    "HTTPS_PROXY",
    "HTTP_PROXY",
    "KUBERNETES_MASTER",
    "KUBERNETES_SERVICE_HOST",
    "KUBERNETES_SERVICE_PORT",
    "NO_PROXY",
    "all_proxy",
    "http_proxy",
    "https_proxy",
    "no_proxy",
];
pub(super) const ACCOUNT_FOLDER: &str = "serviceaccount";
/// Where controller-runtime looks, under the temporary folder.
const WEBHOOK_FOLDER: &str = "k8s-webhook-server/serving-certs";

/// All in PEM, but for the token.
pub(super) struct Secrets {
    /// The one that has signed the server's certificate.
    pub(super) authority: String,
    pub(super) token: String,
    /// For the operator's webhooks.
    pub(super) certificate: String,
    pub(super) key: String,
}

/// Fills the folder of one life, and has a command look there.
pub(super) fn furnish(
    folder: &Path,
    server: &str,
    secrets: &Secrets,
    launch: &Launch,
    command: &mut Command,
) -> io::Result<()> {
    let Secrets { authority, token, certificate, key } = secrets;
    let authority_data = base64::engine::general_purpose::STANDARD.encode(authority);
    let context = json!({ "cluster": "towtank", "namespace": launch.namespace, "user": "towtank" });
    let kubeconfig = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "towtank",
        "contexts": [{ "name": "towtank", "context": context }],
        "clusters": [{ "name": "towtank", "cluster": { "server": server, "certificate-authority-data": authority_data } }],
        "users": [{ "name": "towtank", "user": { "token": token } }],
    });
    fs::write(folder.join("kubeconfig"), kubeconfig.to_string())?;
    let of_account = [("ca.crt", authority.as_str()), ("namespace", launch.namespace), ("token", token)];
    let of_webhooks = [("tls.crt", certificate.as_str()), ("tls.key", key)];
    for (place, files) in [(ACCOUNT_FOLDER, &of_account[..]), (WEBHOOK_FOLDER, &of_webhooks)] {
        fs::create_dir_all(folder.join(place))?;
        files.iter().try_for_each(|(name, text)| fs::write(folder.join(place).join(name), text))?;
    }
    FOREIGN_VARIABLES.iter().for_each(|name| _ = command.env_remove(name));
    command.current_dir(&launch.command.folder).env("HOSTNAME", launch.process).env("TZ", "UTC");
    command.env("PYTHONUNBUFFERED", "1").envs(launch.env);
    command.env("KUBECONFIG", folder.join("kubeconfig")).env("TMPDIR", folder);
    Ok(())
}
