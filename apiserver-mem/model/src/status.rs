//! How a request fails.

use std::fmt;
use std::ops::{Deref, DerefMut};

use crate::{Json, Kind, Permission, Resource, json};

pub type Result<T, E = Status> = std::result::Result<T, E>;

/// The `reason` of a `Status`, which is what clients act on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    BadRequest,
    Unauthorized,
    Forbidden,
    NotFound,
    MethodNotAllowed,
    NotAcceptable,
    Conflict,
    AlreadyExists,
    Expired,
    RequestEntityTooLarge,
    UnsupportedMediaType,
    Invalid,
    TooManyRequests,
    InternalError,
    ServiceUnavailable,
    Timeout,
    /// Kubernetes gives no reason for an error that it did not expect.
    Unknown,
}

/// Of two reasons with one code, the first is what the code alone means.
const CODES: [(Reason, u16); 16] = [
    (Reason::BadRequest, 400),
    (Reason::Unauthorized, 401),
    (Reason::Forbidden, 403),
    (Reason::NotFound, 404),
    (Reason::MethodNotAllowed, 405),
    (Reason::NotAcceptable, 406),
    (Reason::Conflict, 409),
    (Reason::AlreadyExists, 409),
    (Reason::Expired, 410),
    (Reason::RequestEntityTooLarge, 413),
    (Reason::UnsupportedMediaType, 415),
    (Reason::Invalid, 422),
    (Reason::TooManyRequests, 429),
    (Reason::InternalError, 500),
    (Reason::ServiceUnavailable, 503),
    (Reason::Timeout, 504),
];

/// One thing wrong with a request, usually with one field of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cause {
    pub reason: &'static str,
    pub field: String,
    pub message: String,
}

/// A failure, as Kubernetes' `Status` body tells it. It is boxed, so that the results of all that succeeds stay small.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Status(Box<StatusFields>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StatusFields {
    pub code: u16,
    pub reason: Reason,
    pub message: String,
    /// The `details` beside the causes, such as the name, group and kind of what failed.
    subject: Json,
    pub causes: Vec<Cause>,
    /// A webhook may give any reason, or none.
    given_reason: Option<Json>,
}

impl Cause {
    pub fn forbidden(field: impl Into<String>, why: &str) -> Cause {
        Cause { reason: "FieldValueForbidden", field: field.into(), message: format!("Forbidden: {why}") }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: {}", self.field, self.message)
    }
}

/// Errors as Kubernetes tells them together: one as it is, and several in brackets.
pub fn aggregate(errors: impl IntoIterator<Item = String>) -> Option<String> {
    let mut errors = Vec::from_iter(errors);
    if errors.len() > 1 { Some(format!("[{}]", errors.join(", "))) } else { errors.pop() }
}

/// Such as `deployments.apps`. The core group adds nothing.
fn qualified(name: &str, group: &str) -> String {
    if group.is_empty() { name.into() } else { format!("{name}.{group}") }
}

/// As `{:?}`, which takes long to find that a name has nothing to escape. Controllers meet conflicts all the time.
fn quoted(name: &str) -> String {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    if is_plain { ["\"", name, "\""].concat() } else { format!("{name:?}") }
}

impl Deref for Status {
    type Target = StatusFields;

    fn deref(&self) -> &StatusFields {
        &self.0
    }
}

impl DerefMut for Status {
    fn deref_mut(&mut self) -> &mut StatusFields {
        &mut self.0
    }
}

impl Status {
    pub fn new(reason: Reason, message: impl Into<String>) -> Status {
        let code = CODES.iter().find(|(known, _)| *known == reason).map_or(500, |(_, code)| *code);
        Status(Box::new(StatusFields {
            code,
            reason,
            message: message.into(),
            subject: Json::Null,
            causes: Vec::new(),
            given_reason: None,
        }))
    }

    /// For a failure of which only the HTTP code is known, such as a webhook's.
    pub fn from_code(code: u16, message: impl Into<String>) -> Status {
        let reason =
            CODES.iter().find(|(_, known)| *known == code).map_or(Reason::InternalError, |(reason, _)| *reason);
        let mut status = Status::new(reason, message);
        status.code = code;
        status
    }

    /// A webhook's denial, with the reason and the details of the Status that it has given.
    pub fn as_given(given: &Json, message: String) -> Status {
        // A webhook cannot make its denial look like a success.
        let code = u16::try_from(given["code"].int()).ok().filter(|code| (400..600).contains(code));
        let mut status = Status::from_code(code.unwrap_or(400), message);
        status.subject = given["details"].clone();
        status.given_reason = Some(Json::unless_zero(&given["reason"]));
        status
    }

    pub fn into_causes(self) -> Vec<Cause> {
        self.0.causes
    }

    pub fn is(&self, reason: Reason) -> bool {
        self.reason == reason
    }

    pub fn has_cause(&self, reason: &str) -> bool {
        self.causes.iter().any(|cause| cause.reason == reason)
    }

    /// Fills in the `details`, leaving out those that are empty.
    fn about(mut self, group: &str, kind: &str, name: &str) -> Status {
        let [group, kind, name] = [group, kind, name].map(Json::unless_zero);
        self.subject = json! { "group": group, "kind": kind, "name": name };
        self
    }

    /// The message has the object's name, such as `deployments.apps "web"`, between the other parts.
    fn of_resource(reason: Reason, resource: &Resource, name: &str, before: &str, after: [&str; 2]) -> Status {
        let group = resource.kind.group;
        let plural = &resource.plural;
        let dot = if group.is_empty() { "" } else { "." };
        let message = [before, plural, dot, group, " ", &quoted(name), after[0], after[1]].concat();
        Status::new(reason, message).about(group, plural, name)
    }

    /// Adds a cause.
    pub fn because(mut self, reason: &'static str, field: &str, message: String) -> Status {
        self.causes.push(Cause { reason, field: field.into(), message });
        self
    }

    pub fn bad_request(message: impl Into<String>) -> Status {
        Status::new(Reason::BadRequest, message)
    }

    /// Kubernetes repeats the text of such an error as its cause.
    pub fn internal_error(why: String) -> Status {
        Status::new(Reason::InternalError, format!("Internal error occurred: {why}")).because("", "", why)
    }

    /// For a URL that names no kind. A missing object of a known kind is [`Status::not_found`].
    pub fn no_such_resource() -> Status {
        Status::new(Reason::NotFound, "the server could not find the requested resource").about("", "", "")
    }

    pub fn method_not_allowed() -> Status {
        let message = "the server does not allow this method on the requested resource";
        Status::new(Reason::MethodNotAllowed, message).about("", "", "")
    }

    /// For a read at a resourceVersion that the server has not reached.
    pub fn too_new(wanted: u64, current: u64) -> Status {
        Status::new(Reason::Timeout, format!("Timeout: Too large resource version: {wanted}, current: {current}"))
            .because("ResourceVersionTooLarge", "", "Too large resource version".into())
            .retry_after(1)
    }

    /// Asks the client to wait before it tries again.
    pub fn retry_after(mut self, seconds: i32) -> Status {
        self.subject.set("retryAfterSeconds", seconds);
        self
    }

    pub fn not_found(resource: &Resource, name: &str) -> Status {
        Status::of_resource(Reason::NotFound, resource, name, "", [" not found", ""])
    }

    pub fn already_exists(resource: &Resource, name: &str, is_deleting: bool) -> Status {
        let prefix = if is_deleting { "object is being deleted: " } else { "" };
        Status::of_resource(Reason::AlreadyExists, resource, name, prefix, [" already exists", ""])
    }

    pub fn conflict(resource: &Resource, name: &str, why: &str) -> Status {
        Status::of_resource(Reason::Conflict, resource, name, "Operation cannot be fulfilled on ", [": ", why])
    }

    pub fn forbidden(resource: &Resource, name: &str, why: &str) -> Status {
        Status::of_resource(Reason::Forbidden, resource, name, "", [" is forbidden: ", why])
    }

    pub fn unauthorized() -> Status {
        Status::new(Reason::Unauthorized, "Unauthorized")
    }

    /// As [`Status::forbidden`], for what need not be a kind that is served.
    pub fn denied(permission: &Permission, why: &str) -> Status {
        let Permission { group, name, .. } = permission;
        let what = match (permission.plural(), name.as_str()) {
            ("", _) => String::new(),
            (plural, "") => format!("{} is ", qualified(plural, group)),
            (plural, name) => format!("{} {name:?} is ", qualified(plural, group)),
        };
        Status::new(Reason::Forbidden, format!("{what}forbidden: {why}")).about(group, permission.plural(), name)
    }

    /// The same failure with another reason, and the code of that.
    pub fn for_reason(mut self, reason: Reason) -> Status {
        self.code = Status::new(reason, "").code;
        self.reason = reason;
        self
    }

    /// Unlike the other failures, this one names the kind and not its plural.
    pub fn invalid(kind: Kind, name: &str, causes: Vec<Cause>) -> Status {
        let all = aggregate(causes.iter().map(Cause::to_string)).unwrap_or_else(|| "[]".into());
        let message = format!("{} {name:?} is invalid: {all}", qualified(kind.name, kind.group));
        let mut status = Status::new(Reason::Invalid, message).about(kind.group, kind.name, name);
        status.causes = causes;
        status
    }

    pub fn to_json(&self) -> Json {
        let cause = |cause: &Cause| {
            let field = Some(&*cause.field).filter(|field| !field.is_empty());
            let reason = Some(cause.reason).filter(|reason| !reason.is_empty());
            json! { "field": field, "message": &*cause.message, "reason": reason }
        };
        let causes = (!self.causes.is_empty()).then(|| Json::from_iter(self.causes.iter().map(cause)));
        let own_reason = || (!self.is(Reason::Unknown)).then(|| format!("{:?}", self.reason)).into();
        json! {
            "apiVersion": "v1",
            "code": i32::from(self.code),
            "details": causes.into_iter().fold(self.subject.clone(), |details, causes| details.with("causes", causes)),
            "kind": "Status",
            "message": &*self.message,
            "metadata": json! {},
            "reason": self.given_reason.clone().unwrap_or_else(own_reason),
            "status": "Failure",
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {:?}: {}", self.code, self.reason, self.message)
    }
}

impl std::error::Error for Status {}
