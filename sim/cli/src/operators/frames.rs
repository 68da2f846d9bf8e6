//! What goes over the link to a program in lockstep. `go/overlay/link.go` is the other end, and says what each kind of
//! frame holds.

use std::io::{self, Read};
use std::time::Duration;

use hyper::{Request, Response};
use towtank_apiserver::{CallOut, Destination, Time};

/// Each frame is a kind, an ID and some fields. Its numbers have the lowest byte first.
#[derive(Default)]
pub(super) struct Outbox(pub(super) Vec<u8>);

/// From the program.
pub(super) enum Frame {
    Idle {
        now: Time,
        next_timer: Option<Time>,
        has_output: bool,
    },
    /// There is none if it is no request that HTTP could carry.
    Request(u64, Option<Box<Request<Vec<u8>>>>),
    /// It no longer waits for a response, or reads its body.
    End(u64),
    /// To a call.
    Answer(u64, Result<Response<Vec<u8>>, String>),
    Refused(String),
}

impl Outbox {
    fn put<'a>(&mut self, kind: u8, id: u64, fields: impl IntoIterator<Item = &'a [u8]>) {
        let fields = Vec::from_iter(fields);
        self.0.push(kind);
        self.0.extend(id.to_le_bytes());
        self.0.extend((fields.len() as u32).to_le_bytes());
        for field in fields {
            self.0.extend((field.len() as u32).to_le_bytes());
            self.0.extend(field);
        }
    }

    pub(super) fn turn(&mut self, now: Time, limit: Time) {
        let [now, limit] = [now, limit].map(|time| time.unix_micros().to_le_bytes());
        self.put(b'T', 0, [&now[..], &limit]);
    }

    pub(super) fn response(&mut self, id: u64, response: &Response<Vec<u8>>, goes_on: bool) {
        let [status, goes_on] = [response.status().as_u16(), goes_on.into()].map(|it| u64::from(it).to_le_bytes());
        let headers = response.headers().iter().flat_map(|(name, value)| [name.as_str().as_bytes(), value.as_bytes()]);
        self.put(b'R', id, [&status[..], response.body(), &goes_on].into_iter().chain(headers));
    }

    pub(super) fn data(&mut self, id: u64, chunk: &[u8]) {
        self.put(b'D', id, [chunk]);
    }

    pub(super) fn end(&mut self, id: u64) {
        self.put(b'E', id, []);
    }

    pub(super) fn failure(&mut self, id: u64) {
        self.put(b'F', id, []);
    }

    pub(super) fn call(&mut self, id: u64, port: u16, CallOut { destination, review, .. }: &CallOut) {
        let Destination { host, path, .. } = destination;
        let (body, scheme) = (review.to_string(), destination.scheme());
        let port = u64::from(port).to_le_bytes();
        self.put(b'C', id, [&port[..], host.as_bytes(), path.as_bytes(), body.as_bytes(), scheme.as_bytes()]);
    }
}

fn array<const N: usize>(link: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    link.read_exact(&mut bytes).map(|()| bytes)
}

fn field(link: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; u32::from_le_bytes(array(link)?) as usize];
    link.read_exact(&mut bytes).map(|()| bytes)
}

impl Frame {
    pub(super) fn read(link: &mut impl Read) -> io::Result<Frame> {
        let [kind] = array(link)?;
        let id = u64::from_le_bytes(array(link)?);
        let count = u32::from_le_bytes(array(link)?);
        let fields = (0..count).map(|_| field(link)).collect::<io::Result<Vec<_>>>()?;
        let number = |field: &Vec<u8>| array(&mut &field[..]).map(u64::from_le_bytes);
        let time = |micros| Time::default() + Duration::from_micros(micros);
        let text = |field: &Vec<u8>| String::from_utf8_lossy(field).into_owned();
        Ok(match (kind, &fields[..]) {
            (b'I', [now, next_timer, has_output]) => Frame::Idle {
                now: time(number(now)?),
                next_timer: Some(number(next_timer)?).filter(|micros| *micros != 0).map(time),
                has_output: number(has_output)? != 0,
            },
            (b'Q', [method, url, body, headers @ ..]) => {
                let head = Request::builder().method(&method[..]).uri(&url[..]);
                let head = headers.chunks_exact(2).fold(head, |head, pair| head.header(&pair[0][..], &pair[1][..]));
                Frame::Request(id, head.body(body.clone()).ok().map(Box::new))
            }
            (b'E', []) => Frame::End(id),
            (b'R', [status, body, ..]) => {
                let response = Response::builder().status(number(status)? as u16).body(body.clone());
                Frame::Answer(id, response.map_err(|why| why.to_string()))
            }
            (b'F', [why]) => Frame::Answer(id, Err(text(why))),
            (b'X', [what]) => Frame::Refused(text(what)),
            _ => return Err(io::ErrorKind::InvalidData.into()),
        })
    }
}
