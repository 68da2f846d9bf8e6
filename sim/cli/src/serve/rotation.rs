//! What the administrator's kubeconfig logs in with, and the file in which that is renewed.

use std::error::Error;
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use clap::{Args, ValueEnum};
use serde_json::{Value, json};
use tempfile::{NamedTempFile, TempDir};
use towtank::internal::inert;
use towtank_apiserver::{Time, parse_duration};

use super::Credentials;

/// client-go and kube-rs read a token file every 50 s. With so many renewals in a lifetime, a minute is long enough.
const RENEWALS: u32 = 10;
const SHORTEST: Duration = Duration::from_secs(2);
const LONGEST: Duration = Duration::from_hours(10 * 365 * 24);

#[derive(Args, Clone, Copy)]
pub(super) struct Login {
    /// What the kubeconfig logs in with
    #[arg(long, default_value = "token")]
    credential: Form,
    /// How long each credential is good for, such as 10m; all but `token` are renewed
    #[arg(long, value_name = "DURATION", value_parser = lifetime)]
    credential_lifetime: Option<Duration>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Form {
    /// A token in the kubeconfig itself
    Token,
    /// A token in a file
    TokenFile,
    /// A plugin that returns a token
    ExecToken,
    /// A plugin that returns a client certificate
    ExecCertificate,
}

/// The file goes when this does.
pub(super) struct Rotation {
    login: Login,
    credentials: Arc<Credentials>,
    /// Only its owner can enter it.
    folder: Option<TempDir>,
}

fn lifetime(text: &str) -> Result<Duration, &'static str> {
    parse_duration(text)
        .filter(|it| (SHORTEST..=LONGEST).contains(it))
        .ok_or("expected a duration from 2s to ten years")
}

#[expect(clippy::disallowed_methods, reason = "a served cluster is not a run")]
fn now() -> Time {
    Time::default() + SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default()
}

impl Rotation {
    pub(super) fn new(login: Login, credentials: Arc<Credentials>) -> std::io::Result<Rotation> {
        let mut builder = tempfile::Builder::new();
        builder.prefix("towtank-").permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder = (login.credential != Form::Token).then(|| builder.tempdir()).transpose()?;
        Ok(Rotation { login, credentials, folder })
    }

    fn path(&self) -> Option<PathBuf> {
        self.folder.as_ref().map(|folder| folder.path().join("credential"))
    }

    /// Issues the first credential, and gives the one entry of the kubeconfig's user.
    pub(super) fn begin(&self) -> Result<String, Box<dyn Error>> {
        let Some(path) = self.path() else { return Ok(format!("token: {}", self.token()?)) };
        self.renew()?;
        Ok(match self.login.credential {
            Form::TokenFile => format!("tokenFile: {}", json!(path.to_string_lossy())),
            _ => format!(
                "exec: {}",
                json!({
                    "apiVersion": "client.authentication.k8s.io/v1",
                    "command": "cat",
                    "args": [path.to_string_lossy()],
                    "interactiveMode": "Never",
                })
            ),
        })
    }

    /// Never ends.
    pub(super) async fn keep_renewing(&self) {
        while let Some(lifetime) = self.login.credential_lifetime.filter(|_| self.folder.is_some()) {
            tokio::time::sleep(lifetime / RENEWALS).await;
            if let Err(why) = self.renew() {
                anstream::eprintln!("warning: cannot renew the credential: {}", inert(&why.to_string()));
            }
        }
        std::future::pending().await
    }

    fn token(&self) -> Result<String, Box<dyn Error>> {
        match self.login.credential_lifetime {
            Some(lifetime) => Ok(self.credentials.token_keys.administrator_token(now() + lifetime)?),
            None => Ok(self.credentials.token.clone()),
        }
    }

    /// A client that reads the file meanwhile gets the old content or the new, and never a part.
    fn renew(&self) -> Result<(), Box<dyn Error>> {
        let Some(path) = self.path() else { return Ok(()) };
        let lifetime = self.login.credential_lifetime;
        let text = match self.login.credential {
            Form::ExecToken => exec_credential(json!({ "token": self.token()? }), lifetime),
            Form::ExecCertificate => {
                let (certificate, key) = self.credentials.of_administrator(now() + lifetime.unwrap_or(LONGEST))?;
                exec_credential(json!({ "clientCertificateData": certificate, "clientKeyData": key }), lifetime)
            }
            Form::Token | Form::TokenFile => self.token()?,
        };
        let mut file = NamedTempFile::new_in(path.with_file_name("."))?;
        file.write_all(text.as_bytes())?;
        file.persist(path)?;
        Ok(())
    }
}

/// It is said to expire at half of its life, so that a client asks again before the server refuses it.
fn exec_credential(mut status: Value, lifetime: Option<Duration>) -> String {
    if let Some(lifetime) = lifetime {
        status["expirationTimestamp"] = (now() + lifetime / 2).to_rfc3339().as_str().into();
    }
    json!({ "apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": status }).to_string()
}
