//! The bytes of a request's body, as JSON.
//!
//! Kubernetes warns of a key that comes twice, or refuses it if asked to be strict. A parsed map no longer shows that,
//! so the text is read by a visitor that notes it.

use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};

use super::{JSON, protobuf};
use crate::schema::{Segment, Shape, path_text};
use crate::{Json, MOST_BODY_BYTES, Map, Reason, Result, Set, Status, Str};

pub(super) const YAML: &str = "application/yaml";
const PROTOBUF: &str = "application/vnd.kubernetes.protobuf";
/// As deep as JSON text is read.
const DEEPEST: usize = 128;
/// How many repeated keys are noted.
const MOST_REPEATS: usize = 100;

/// What a host answers as soon as it knows that a body is longer than [`MOST_BODY_BYTES`].
pub fn too_large() -> Status {
    Status::new(Reason::RequestEntityTooLarge, format!("Request entity too large: limit is {MOST_BODY_BYTES}"))
}

/// The refusal of a `Content-Type`.
pub(super) fn unsupported(accepted: &str) -> Status {
    let message =
        format!("the body of the request was in an unknown format - accepted media types include: {accepted}");
    Status::new(Reason::UnsupportedMediaType, message)
}

/// Protobuf can be read only for a built-in `shape`. The paths of keys that come twice are added to `repeated`.
pub(super) fn read(
    bytes: &[u8],
    content_type: &str,
    shape: Option<&Shape>,
    repeated: &mut Vec<String>,
) -> Result<Json> {
    if bytes.len() > MOST_BODY_BYTES {
        return Err(too_large());
    }
    let unreadable = |format: &str, why: String| Status::bad_request(format!("the body is not valid {format}: {why}"));
    let parsed = match (content_type, shape) {
        (JSON | "", _) => serde_json::from_slice(bytes).map_err(|error| unreadable("JSON", error.to_string())),
        // Most YAML that programs send is JSON, which is much quicker to read as such.
        (YAML, _) => serde_json::from_slice(bytes).or_else(|_| yaml(bytes)).map_err(|why| unreadable("YAML", why)),
        (PROTOBUF, Some(shape)) => return protobuf::read(bytes, shape).map_err(|why| unreadable("protobuf", why)),
        (_, Some(_)) => Err(unsupported(&format!("{JSON}, {YAML}, {PROTOBUF}"))),
        (_, None) => Err(unsupported(&format!("{JSON}, {YAML}"))),
    };
    let Document(json, paths) = parsed?;
    repeated.extend(paths);
    Ok(json)
}

/// As Kubernetes reads YAML, in which a file mode such as `0644` is octal.
fn yaml(bytes: &[u8]) -> Result<Document, String> {
    let options = serde_saphyr::options! {
        duplicate_keys: serde_saphyr::DuplicateKeyPolicy::LastWins,
        legacy_octal_numbers: true,
        with_snippet: false,
    };
    serde_saphyr::from_slice_with_options(bytes, options).map_err(|error| error.to_string())
}

/// A value, and the paths of its repeated keys.
struct Document(Json, Vec<String>);

impl<'de> serde::Deserialize<'de> for Document {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Document, D::Error> {
        let mut reader = Reader::default();
        Ok(Document(reader.deserialize(deserializer)?, reader.repeated))
    }
}

/// Builds a value, and knows where in it it is.
#[derive(Default)]
struct Reader {
    path: Vec<Segment>,
    repeated: Vec<String>,
    /// In YAML, aliases can make this more than the body has.
    text_bytes: usize,
}

impl Reader {
    /// A key or a string, counted against the limit on a body.
    fn text<E: Error>(&mut self, text: &str) -> Result<Str, E> {
        self.text_bytes += text.len();
        if self.text_bytes > MOST_BODY_BYTES {
            Err(E::custom("its aliases make it too large"))
        } else {
            Ok(text.into())
        }
    }
}

impl<'de> DeserializeSeed<'de> for &mut Reader {
    type Value = Json;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Json, D::Error> {
        if self.path.len() >= DEEPEST {
            return Err(Error::custom(format_args!("it is nested more than {DEEPEST} levels deep")));
        }
        deserializer.deserialize_any(self)
    }
}

macro_rules! scalars {
    ($($visit:ident($value:ident: $type:ty) => $json:expr,)*) => {
        $(fn $visit<E: Error>(self, $value: $type) -> Result<Json, E> {
            Ok($json)
        })*
    };
}

impl<'de> Visitor<'de> for &mut Reader {
    type Value = Json;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E: Error>(self) -> Result<Json, E> {
        Ok(Json::Null)
    }

    scalars! {
        visit_bool(value: bool) => value.into(),
        visit_i64(value: i64) => value.into(),
        visit_u64(value: u64) => i64::try_from(value).map_or(Json::Float(value as f64), Json::Int),
        visit_f64(value: f64) => Json::number(value),
    }

    fn visit_str<E: Error>(self, value: &str) -> Result<Json, E> {
        self.text(value).map(Json::Str)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Json, A::Error> {
        let mut items = Vec::new();
        loop {
            self.path.push(Segment::Index(items.len()));
            let item = access.next_element_seed(&mut *self)?;
            self.path.pop();
            let Some(item) = item else { return Ok(items.into()) };
            items.push(item);
        }
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Json, A::Error> {
        let mut entries = Vec::new();
        while let Some(key) = access.next_key::<String>()? {
            let key = self.text(&key)?;
            self.path.push(Segment::Key(key.clone()));
            entries.push((key, access.next_value_seed(&mut *self)?));
            self.path.pop();
        }
        let map = Map::from_iter(entries.iter().cloned());
        // Only a map that came out shorter has a repeat to look for.
        if map.len() < entries.len() {
            let mut seen = Set::default();
            let repeats = entries.iter().filter(|(key, _)| !seen.insert(key)).take(MOST_REPEATS - self.repeated.len());
            let path = |(key, _): &(Str, _)| path_text(&[&self.path[..], &[Segment::Key(key.clone())]].concat());
            self.repeated.extend(repeats.map(path));
        }
        Ok(map.into())
    }
}
