//! ConfigMaps and Secrets.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;

use super::check::Check;
use super::{PLAIN, Rules};
use crate::{Json, Object, names};

/// What the values of one ConfigMap or Secret may come to, once they are decoded.
const MOST_BYTES: usize = 1 << 20;

pub(super) const CONFIG_MAP: Rules = Rules {
    validate: |root, _, old| {
        entries(root, &["data", "binaryData"], old);
        // Both maps become files of one folder.
        for (key, entry) in root.get("data").entries().filter(|(key, _)| root["binaryData"][key].is_set()) {
            entry.invalid_value(&key.into(), "duplicate of key present in binaryData");
        }
        if bytes(&root["data"], str::len) + bytes(&root["binaryData"], decoded_length) > MOST_BYTES {
            // The limit is on both maps together, so Kubernetes blames no field.
            root.key("").too_long(MOST_BYTES);
        }
    },
    ..PLAIN
};

pub(super) const SECRET: Rules = Rules { validate: secret, selectable: &["type"], ..PLAIN };

fn secret(root: &Check, secret: &Object, old: Option<&Object>) {
    const ACCOUNT: &str = "kubernetes.io/service-account.name";
    entries(root, &["data"], old);
    let data = root.get("data");
    if bytes(&data, decoded_length) > MOST_BYTES {
        data.too_long(MOST_BYTES);
    }
    let require = |keys: &[&str]| keys.iter().for_each(|key| data.key(key).missing_if(data[key].is_null(), ""));
    // Each of Kubernetes' own types promises certain keys to whoever reads it.
    match root["type"].str().strip_prefix("kubernetes.io/") {
        Some("basic-auth") if data["username"].is_null() && data["password"].is_null() => {
            require(&["username", "password"])
        }
        Some("dockercfg") => json_entry(&data.key(".dockercfg")),
        Some("dockerconfigjson") => json_entry(&data.key(".dockerconfigjson")),
        Some("service-account-token") => {
            root.get("metadata.annotations")
                .key(ACCOUNT)
                .missing_if(secret.annotations.get(ACCOUNT).is_none_or(Json::is_zero), "");
        }
        Some("ssh-auth") => _ = data.key("ssh-privatekey").required(),
        Some("tls") => require(&["tls.crt", "tls.key"]),
        _ => {}
    }
    old.inspect(|old| root.get("type").immutable(&old.body["type"]));
}

/// An entry that must hold a JSON object. A refusal never shows it, since it has credentials.
fn json_entry(entry: &Check) {
    if entry.is_null() {
        entry.missing("");
    } else if serde_json::from_slice::<serde_json::Map<_, _>>(&BASE64.decode(entry.str()).unwrap_or_default()).is_err()
    {
        entry.invalid_value(&"<secret contents redacted>".into(), "must be a JSON object");
    }
}

/// How many bytes the text stands for, without decoding it.
fn decoded_length(base64: &str) -> usize {
    base64.trim_end_matches('=').len() * 3 / 4
}

fn bytes(entries: &Json, length: fn(&str) -> usize) -> usize {
    entries.map().iter().map(|(_, value)| length(value.str())).sum()
}

/// The keys of the maps in `fields`, and the promise of `immutable`.
fn entries(root: &Check, fields: &[&str], old: Option<&Object>) {
    for field in fields {
        for (key, entry) in root.get(field).entries() {
            names::config_key(key).inspect(|&problem| entry.invalid_value(&key.into(), problem));
        }
    }
    // Kubelets stop watching an immutable object, so the mark cannot be taken off either.
    if let Some(old) = old.filter(|old| old.body["immutable"].is_true()) {
        for field in ["immutable"].iter().chain(fields).filter(|field| root[field] != old.body[field]) {
            root.get(field).forbidden("field is immutable when `immutable` is set");
        }
    }
}
