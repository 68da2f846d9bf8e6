//! Signed tokens: those that a TokenRequest makes, the older ones that Secrets hold, and the administrator's that expire.

use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};

use super::{Handler, Server};
use crate::kinds::check::validated;
use crate::kinds::forms::token_lifetime;
use crate::{
    Json, Key, Kind, Object, Registry, Reply, Result, Status, Str, Time, TokenKeys, User, UserInfo, format_str, json,
    names,
};

const DEFAULT_SECONDS: i64 = 3600;
/// For so long a token outlasts its expiry, and the deletion of what it is bound to.
const LEEWAY_SECONDS: i64 = 60;
const OWN_CLAIMS: &str = "kubernetes.io";
/// The issuer of a token in a Secret, and what its claims begin with.
const OF_SECRETS: &str = "kubernetes/serviceaccount";
const SECRET_CLAIM: &str = "kubernetes.io/serviceaccount/";

const OF_ADMINISTRATOR: &str = "towtank";

impl TokenKeys {
    /// One that is good up to that time, with no leeway.
    pub fn administrator_token(&self, expiry: Time) -> Result<String> {
        self.sign(&json! { "expiresAt": expiry.to_rfc3339_micros(), "iss": OF_ADMINISTRATOR })
    }
}

fn reference(object: &Object) -> Json {
    json! { "name": &object.key.name, "uid": &object.uid }
}

impl Handler<'_> {
    pub(super) fn issue_token(&mut self, mut request: Object) -> Result<Reply> {
        let account = self.stored()?;
        if !request.uid.is_empty() {
            self.require_uid(&request.uid, &account)?;
        }
        let config = self.server.config.clone();
        let spec = &mut request.body["spec"];
        spec.set_default("expirationSeconds", DEFAULT_SECONDS);
        if spec["audiences"].is_zero() {
            spec.set("audiences", Json::from_iter(config.own_audiences()));
        }
        validated(request.kind, "", &request.body, |root| token_lifetime(&root.get("spec.expirationSeconds")))?;
        let longest = config.longest_token.map_or(i64::MAX, |longest| longest.as_secs() as i64);
        let seconds = request.body["spec"]["expirationSeconds"].int().min(longest);
        request.body["spec"].set("expirationSeconds", seconds);
        let own = self.bound_claims(&request.body["spec"]["boundObjectRef"], &account)?;
        let now = self.now.whole_seconds();
        let claims = json! {
            "aud": &request.body["spec"]["audiences"],
            "exp": now.unix_seconds() + seconds,
            "iat": now.unix_seconds(),
            "iss": &config.token_issuer,
            "jti": names::uid(&mut self.server.event_rng),
            "kubernetes.io": own.with("namespace", &account.key.namespace).with("serviceaccount", reference(&account)),
            "nbf": now.unix_seconds(),
            "sub": UserInfo::of_account(&account.key).name,
        };
        let token = if self.options.dry_run { String::new() } else { config.token_keys.sign(&claims)? };
        request.body.set("status", json! { "expirationTimestamp": now.plus_seconds(seconds), "token": token });
        request.uid = account.uid.clone();
        request.creation_timestamp = Some(now);
        Ok(Reply::Created(Arc::new(request)))
    }

    /// What a token says of the object that it is not to outlive.
    fn bound_claims(&self, bound: &Json, account: &Object) -> Result<Json> {
        let name = bound["name"].to_str();
        let (kind, key, claim) = match bound["kind"].str() {
            _ if bound.is_null() => return Ok(json! {}),
            "Node" => (Kind::NODE, Key::cluster(name), "node"),
            "Pod" => (Kind::POD, account.key.sibling(name), "pod"),
            "Secret" => (Kind::SECRET, account.key.sibling(name), "secret"),
            kind => {
                let version = bound["apiVersion"].str();
                let slash = if version.contains('/') { "" } else { "/" };
                return Err(Status::bad_request(format!(
                    "cannot bind token to object of type {slash}{version}, Kind={kind}"
                )));
            }
        };
        let resource = Registry::built_in(kind).unwrap_or(self.resource);
        let object = self.server.peek(kind, &key).ok_or_else(|| Status::not_found(resource, &key.name))?;
        if kind == Kind::POD && object.body["spec"]["serviceAccountName"].str() != account.key.name {
            return Err(Status::bad_request(format!(
                "cannot bind token for serviceaccount {:?} to pod running with different serviceaccount name.",
                account.key.name
            )));
        } else if let Some(uid) = bound["uid"].as_str().filter(|uid| *uid != object.uid) {
            let why = format!("the UID in the bound object reference ({uid}) does not match the UID in record");
            return Err(Status::conflict(resource, &key.name, &why));
        }
        let node = object.body["spec"]["nodeName"].as_str().map(|name| {
            self.server.peek_cluster(Kind::NODE, name).map_or_else(|| json! { "name": name }, |node| reference(node))
        });
        Ok(json! { "node": node }.with(claim, reference(object)))
    }
}

impl Server {
    /// The token that a Secret holds for an account. Where there are no keys, it has no signature.
    pub fn token_in_secret(&self, account: &Object, secret: &Object) -> String {
        let mut claims = json! { "iss": OF_SECRETS, "sub": UserInfo::of_account(&account.key).name };
        let own = [
            ("namespace", &account.key.namespace),
            ("secret.name", &secret.key.name),
            ("service-account.name", &account.key.name),
            ("service-account.uid", &account.uid),
        ];
        own.into_iter().for_each(|(claim, value)| claims[&format!("{SECRET_CLAIM}{claim}")] = value.into());
        let unsigned =
            |_| [&json! { "alg": "none" }, &claims].map(|part| URL_SAFE_NO_PAD.encode(part.to_string()) + ".").concat();
        self.config.token_keys.sign(&claims).unwrap_or_else(unsigned)
    }

    /// The user and the audiences of a token whose signature is good, or else what is wrong with it.
    pub(super) fn account_of(&self, claims: &Json, token: &str, now: Time) -> Result<(User, Vec<Str>), String> {
        if claims["iss"].str() == OF_SECRETS {
            return Ok((self.account_of_secret(claims, token)?.into(), self.config.own_audiences().to_vec()));
        } else if let Some(expiry) =
            Time::parse(claims["expiresAt"].str()).filter(|_| claims["iss"].str() == OF_ADMINISTRATOR)
        {
            let holder = (User::admin(), self.config.own_audiences().to_vec());
            return if now < expiry { Ok(holder) } else { Err("the token has expired".into()) };
        } else if claims["iss"].str() != self.config.token_issuer {
            return Err("invalid bearer token".into());
        } else if claims["exp"].int() < now.unix_seconds() - LEEWAY_SECONDS {
            return Err("service account token has expired".into());
        }
        let own = &claims[OWN_CLAIMS];
        let key = |claim: &str| Key::new(own["namespace"].to_str(), own[claim]["name"].to_str());
        let is_there = |kind, claim: &str, key: Key| {
            let is_gone = |it: &Object| it.deletion_timestamp.is_some_and(|at| at.plus_seconds(LEEWAY_SECONDS) < now);
            own[claim].is_null()
                || self.peek(kind, &key).is_some_and(|it| it.uid == own[claim]["uid"].str() && !is_gone(it))
        };
        // A pod's token names its node, but does not depend on it.
        let is_good = is_there(Kind::SERVICE_ACCOUNT, "serviceaccount", key("serviceaccount"))
            && is_there(Kind::POD, "pod", key("pod"))
            && is_there(Kind::SECRET, "secret", key("secret"))
            && (own["pod"].is_set() || is_there(Kind::NODE, "node", Key::cluster(own["node"]["name"].to_str())));
        if !is_good {
            return Err("service account token has been invalidated".into());
        }
        let mut user =
            UserInfo { uid: own["serviceaccount"]["uid"].to_str(), ..UserInfo::of_account(&key("serviceaccount")) };
        let mut add =
            |name: &str, value: Str| user.extra.insert(format_str!("authentication.kubernetes.io/{name}"), vec![value]);
        add("credential-id", format_str!("JTI={}", claims["jti"].str()));
        for (claim, field) in [("node", "name"), ("node", "uid"), ("pod", "name"), ("pod", "uid")] {
            own[claim][field].as_str().map(|value| add(&format!("{claim}-{field}"), value.into()));
        }
        Ok((user.into(), claims["aud"].items().iter().map(Json::to_str).collect()))
    }

    /// Such a token never expires, but is good only while its Secret holds it.
    fn account_of_secret(&self, claims: &Json, token: &str) -> Result<UserInfo, String> {
        let claim = |name: &str| claims[&format!("{SECRET_CLAIM}{name}")].to_str();
        let live =
            |kind, name| self.peek(kind, &Key::new(claim("namespace"), claim(name))).filter(|it| !it.is_deleting());
        let is_held = live(Kind::SECRET, "secret.name")
            .is_some_and(|it| it.body["data"]["token"].str() == STANDARD.encode(token));
        let account = live(Kind::SERVICE_ACCOUNT, "service-account.name")
            .filter(|it| is_held && it.uid == claim("service-account.uid"));
        let account = account.ok_or("Token has been invalidated")?;
        Ok(UserInfo { uid: account.uid.clone(), ..UserInfo::of_account(&account.key) })
    }
}
