//! Kubernetes' protobuf encoding, read into the JSON that means the same.
//!
//! Go clients send built-in kinds in this encoding. The schema has the number of each field, so no generated code is
//! needed. It is only ever read: those clients take JSON in reply.

use base64::Engine;
use prost::encoding::{WireType, decode_key, decode_varint};

use crate::schema::{Alternative, SCHEMA, Shape};
use crate::{Json, Map, Time};

/// What every such body starts with.
const MAGIC: &[u8] = b"k8s\0";
/// Each level here is at most two in JSON, which may be 128 deep.
const DEEPEST: usize = 64;

type Result<T> = std::result::Result<T, String>;

/// The value of a field before its type is known. A string, a message and a double are all bytes.
#[derive(Clone, Copy)]
enum Wire<'a> {
    Number(u64),
    Bytes(&'a [u8]),
}

/// The fields of a message, in the order in which they came.
struct Message<'a>(Vec<(u32, Wire<'a>)>);

/// The body is an envelope, whose field 1 has the apiVersion and the kind, and whose field 2 has the object.
pub(super) fn read(bytes: &[u8], shape: &Shape) -> Result<Json> {
    let envelope = Message::parse(bytes.strip_prefix(MAGIC).ok_or("it does not start with k8s\\0")?)?;
    let kind = envelope.last(1).message()?;
    let object = value(envelope.last(2), shape, DEEPEST)?;
    Ok(object.with("apiVersion", kind.last(1).text()?).with("kind", kind.last(2).text()?))
}

impl<'a> Message<'a> {
    fn parse(mut bytes: &'a [u8]) -> Result<Message<'a>> {
        let mut fields = Vec::new();
        while !bytes.is_empty() {
            let (number, wire_type) = decode_key(&mut bytes).map_err(|error| error.to_string())?;
            let mut varint = || decode_varint(&mut bytes).map_err(|error| error.to_string());
            let length = match wire_type {
                WireType::Varint => {
                    fields.push((number, Wire::Number(varint()?)));
                    continue;
                }
                WireType::LengthDelimited => varint()? as usize,
                WireType::SixtyFourBit => 8,
                WireType::ThirtyTwoBit => 4,
                WireType::StartGroup | WireType::EndGroup => return Err("it has a group".into()),
            };
            fields.push((number, Wire::Bytes(bytes.split_off(..length).ok_or("it ends within a field")?)));
        }
        Ok(Message(fields))
    }

    /// Every value of a field, of which a list has one for each item.
    fn all(&self, number: u32) -> impl DoubleEndedIterator<Item = Wire<'a>> {
        self.0.iter().filter(move |(other, _)| *other == number).map(|(_, wire)| *wire)
    }

    /// An absent field reads as an empty one.
    fn last(&self, number: u32) -> Wire<'a> {
        self.all(number).next_back().unwrap_or(Wire::Bytes(&[]))
    }

    /// The values at a number such as `2.1`, which is field 1 of the message in field 2.
    fn find(&self, number: &str) -> Result<Vec<Wire<'a>>> {
        match number.split_once('.') {
            Some((outer, inner)) => self.last(outer.parse().unwrap_or(0)).message()?.find(inner),
            None => Ok(self.all(number.parse().unwrap_or(0)).collect()),
        }
    }
}

impl<'a> Wire<'a> {
    fn bytes(self) -> Result<&'a [u8]> {
        if let Wire::Bytes(bytes) = self { Ok(bytes) } else { Err("a number is where bytes belong".into()) }
    }

    fn number(self) -> Result<i64> {
        match self {
            Wire::Number(number) => Ok(number as i64),
            Wire::Bytes([]) => Ok(0),
            Wire::Bytes(_) => Err("bytes are where a number belongs".into()),
        }
    }

    fn text(self) -> Result<Json> {
        Ok((&*String::from_utf8_lossy(self.bytes()?)).into())
    }

    fn message(self) -> Result<Message<'a>> {
        Message::parse(self.bytes()?)
    }
}

/// One value of a shape. `levels` is how much deeper it may nest.
fn value(wire: Wire, shape: &Shape, levels: usize) -> Result<Json> {
    let levels = levels.checked_sub(1).ok_or_else(|| format!("it is nested more than {DEEPEST} levels deep"))?;
    Ok(match shape {
        Shape::Bool => (wire.number()? != 0).into(),
        Shape::Int32 => (wire.number()? as i32).into(),
        Shape::Int64 => wire.number()?.into(),
        Shape::Float => {
            let bits = wire.bytes()?.try_into().or(Err("a double is not 8 bytes long"))?;
            // JSON has no infinity and no NaN.
            Some(f64::from_le_bytes(bits)).filter(|number| number.is_finite()).map(Json::number).into()
        }
        Shape::String => wire.text()?,
        Shape::Bytes => base64::engine::general_purpose::STANDARD.encode(wire.bytes()?).into(),
        // Go writes a time that is not set as an empty message.
        Shape::Time | Shape::MicroTime if wire.bytes()?.is_empty() => Json::Null,
        _ => message(&wire.message()?, shape, levels)?,
    })
}

/// A value that is encoded as a message, as are several that JSON has as scalars.
fn message(message: &Message, shape: &Shape, levels: usize) -> Result<Json> {
    let list = |number, shape| message.all(number).map(|item| value(item, shape, levels)).collect::<Result<Json>>();
    Ok(match shape {
        Shape::Time | Shape::MicroTime => {
            // Field 1 has the seconds, and field 2 the nanoseconds.
            let fraction = std::time::Duration::from_nanos(message.last(2).number()?.try_into().unwrap_or(0));
            (Time::from_unix_seconds(message.last(1).number()?) + fraction).to_rfc3339_micros().into()
        }
        Shape::Quantity => message.last(1).text()?,
        // Field 1 says which of the two it is.
        Shape::IntOrString if message.last(1).number()? == 1 => message.last(3).text()?,
        Shape::IntOrString => (message.last(2).number()? as i32).into(),
        // A value of any type travels as the text of its JSON.
        Shape::Any if message.last(1).bytes()?.is_empty() => Json::Null,
        Shape::Any => serde_json::from_slice(message.last(1).bytes()?).map_err(|error| error.to_string())?,
        Shape::SchemaOr(alternative) => {
            let (schema, other) = if *alternative == Alternative::Bool { (2, 1) } else { (1, 2) };
            match (message.all(schema).next_back(), alternative) {
                (Some(schema), _) => value(schema, &SCHEMA, levels + 1)?,
                (None, Alternative::Bool) => value(message.last(other), &Shape::Bool, levels)?,
                (None, Alternative::Schemas) => list(other, &SCHEMA)?,
                (None, Alternative::Names) => list(other, &Shape::String)?,
            }
        }
        // A list that is the value of a map has a message around it.
        Shape::List(items) => list(1, items)?,
        Shape::Struct(id) => {
            let mut fields = Vec::new();
            for (name, described) in &id.get().fields {
                let found = field(&message.find(described.number)?, &described.shape, levels)?;
                fields.extend(Some((*name, found)).filter(|(_, found)| found.is_set()));
            }
            Map::from_iter(fields).into()
        }
        _ => Json::Null,
    })
}

/// The value of a field that came as `wires`.
fn field(wires: &[Wire], shape: &Shape, levels: usize) -> Result<Json> {
    match (shape, wires) {
        (_, []) => Ok(Json::Null),
        (Shape::List(items), _) if matches!(**items, Shape::Int32 | Shape::Int64) => {
            let numbers = wires.iter().map(|wire| unpack(*wire)).collect::<Result<Vec<_>>>()?;
            numbers.concat().into_iter().map(|number| value(Wire::Number(number), items, levels)).collect()
        }
        (Shape::List(items), _) => wires.iter().map(|item| value(*item, items, levels)).collect(),
        // A map is a list of messages, each with a key and a value.
        (Shape::Map(values), _) => {
            let entry = |wire: &Wire| {
                let entry = wire.message()?;
                Ok((entry.last(1).text()?.to_str(), value(entry.last(2), values, levels)?))
            };
            wires.iter().map(entry).collect::<Result<Map>>().map(Json::Map)
        }
        // In protobuf the last value of a field that is not a list wins.
        (_, [.., last]) => value(*last, shape, levels),
    }
}

/// The numbers of a list may come one by one or packed together.
fn unpack(wire: Wire) -> Result<Vec<u64>> {
    match wire {
        Wire::Number(number) => Ok(vec![number]),
        Wire::Bytes(mut bytes) => {
            let next = || (!bytes.is_empty()).then(|| decode_varint(&mut bytes).map_err(|error| error.to_string()));
            std::iter::from_fn(next).collect()
        }
    }
}
