//! ConfigMaps and Secrets.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;

use super::check::Check;
use super::{PLAIN, Rules};
use crate::{Json, Object, names};

const MOST_BYTES: usize = 1 << 20;

pub(super) const CONFIG_MAP: Rules = Rules {
    validate: |root, _, old| {
        entries(root, &["data", "binaryData"], old);
        for (_, entry) in root.get("data").entries().filter(|(key, _)| root["binaryData"][key].is_set()) {
            entry.invalid("duplicate of key present in binaryData");
        }
        if bytes(&root["data"], str::len) + bytes(&root["binaryData"], decoded_length) > MOST_BYTES {
            root.too_long(MOST_BYTES);
        }
    },
    ..PLAIN
};

pub(super) const SECRET: Rules = Rules {
    validate: |root, _, old| {
        entries(root, &["data"], old);
        let data = root.get("data");
        if bytes(&data, decoded_length) > MOST_BYTES {
            data.too_long(MOST_BYTES);
        }
        let needed: &[&str] = match root["type"].str() {
            "kubernetes.io/tls" => &["tls.crt", "tls.key"],
            "kubernetes.io/dockerconfigjson" => &[".dockerconfigjson"],
            "kubernetes.io/ssh-auth" => &["ssh-privatekey"],
            _ => &[],
        };
        needed.iter().filter(|key| data[key].is_null()).for_each(|key| data.key(key).missing(""));
        old.inspect(|old| root.get("type").immutable(&old.body["type"]));
    },
    selectable: &["type"],
    ..PLAIN
};

pub(super) fn secret_defaults(secret: &mut Json) {
    secret.set_default("type", "Opaque");
    for (key, text) in secret.map_mut().remove("stringData").unwrap_or_default().map().iter() {
        secret["data"][key] = BASE64.encode(text.str()).into();
    }
}

fn decoded_length(base64: &str) -> usize {
    base64.trim_end_matches('=').len() * 3 / 4
}

fn bytes(entries: &Json, length: fn(&str) -> usize) -> usize {
    entries.map().iter().map(|(_, value)| length(value.str())).sum()
}

fn entries(root: &Check, fields: &[&str], old: Option<&Object>) {
    for field in fields {
        for (key, entry) in root.get(field).entries() {
            names::config_key(key).inspect(|problem| entry.invalid_value(&key.into(), problem));
        }
    }
    if let Some(old) = old.filter(|old| old.body["immutable"].is_true()) {
        for field in ["immutable"].iter().chain(fields).filter(|field| root[field] != old.body[field]) {
            root.get(field).forbidden("field is immutable when `immutable` is set");
        }
    }
}
